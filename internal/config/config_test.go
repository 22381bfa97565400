package config_test

import (
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/test/testenv"
)

const header = "apiVersion: garboard.dev/v1alpha1\nkind: Addons\n"

const full = header + `vars: {mtu: 1450, version: 1.10, debug: no}
varsFrom: [{name: ca, kind: ConfigMap, object: kube-system/root, field: 'data["ca.crt"]'}]
reserveIPs: [10.96.0.11, "fd00::a"]
addons:
- name: cni
  source: {git: {url: "git@example.com:org/cni.git", ref: v1, path: deploy}}
  replace: {__MTU__: "${vars.mtu}"}
  exclude: [{kind: Pod}]
  onConflict: yield
- name: dns
  source: {helm: {repo: "oci://example.com/charts", chart: dns, version: ^1}}
  dependsOn: [cni]
  values: {service: {clusterIP: "${cluster.dnsIP}"}}
  healthChecks: [{kind: Widget, ready: status.ok}]
  prune: false
`

func parse(t *testing.T, text string) *config.File {
	t.Helper()
	file, findings := config.Parse("garboard.yaml", []byte(text))
	if len(findings.Errors)+len(findings.Warnings) > 0 {
		t.Fatalf("%+v", findings)
	}
	return file
}

func TestVariablesAreTakenAsWritten(t *testing.T) {
	file := parse(t, full)
	if diff := cmp.Diff(map[string]v1alpha1.Value{"mtu": v1alpha1.Text("1450"), "version": v1alpha1.Text("1.10"), "debug": v1alpha1.Text("no")}, file.Vars); diff != "" {
		t.Error(diff)
	}
	if got := file.At("addons", "1", "values", "service").Line; got != 15 {
		t.Errorf("the values are on line %d, want 15", got)
	}
}

func TestAlternativesAreOnlyForSets(t *testing.T) {
	_, findings := config.Parse("garboard.yaml", []byte(header+"addons:\n- name: a\n  alternatives: [{source: {path: a}}]\n"))
	if got := findings.Errors; len(got) != 1 || got[0].Pos.Line != 5 || !strings.Contains(got[0].Message, "only for the add-ons of a set") {
		t.Errorf("got %v", got)
	}
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(full)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for name, text := range map[string]string{
		"BOM": "\ufeff" + full, "CRLF": strings.ReplaceAll(full, "\n", "\r\n"), "UTF-16": wide, "separators": "---\n" + full + "---\n",
	} {
		if diff := cmp.Diff(parse(t, full).Addons, parse(t, text).Addons); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestMistakes(t *testing.T) {
	addon := func(fields string) string { return header + "addons:\n- {name: a, " + fields + "}\n" }
	const path = "source: {path: a}, "
	for _, c := range [][2]string{
		{"", "the file is empty"},
		{header, "lists no add-on"},
		{"apiVersion: garboard.dev/v2\nkind: Addons\nnews: 1", ":1: this release of Garboard reads apiVersion garboard.dev/v1alpha1"},
		{addon(path + "namepsace: x"), `:4: the key "namepsace" is not known in addons[0]. Did you mean "namespace"?`},
		{addon(path + "namespace: Bad"), "is not a valid namespace"},
		{addon(path + "dependsOn: [a]"), "cycle: a -> a"},
		{addon(path + "dependsOn: b"), "must be a list"},
		{addon(path+"") + "- {name: a, source: {path: b}}", `:5: the name "a" is taken by the add-on on line 4`},
		{addon("source: {}"), "is missing or empty"},
		{addon(`source: {path: a, url: "https://example.com/a"}`), "has path and url"},
		{addon(`source: {url: "http://example.com/a"}`), "must start with https://"},
		{addon(`source: {url: "https://example.com/a", sha256: ""}`), "is not 64 hexadecimal digits"},
		{addon(`source: {url: "https://me:hunter2@example.com/a"}`), "holds a password"},
		{addon(`source: {url: "https://me@example.org:hunter2@example.com/a"}`), "holds a password"},
		{addon(`source: {git: {url: "me:hunter2@example.com:a"}}`), "holds a password"},
		{addon(`source: {git: {url: "ssh://me:hunter2@example.com/a"}}`), "holds a password"},
		{addon(`source: {git: {url: "git@example.com:a@b"}}`), "is not a valid address"},
		{addon(`source: {git: {url: "git@example.com:-a"}}`), "is not a valid address"},
		{addon(`source: {git: {url: "ssh://git@example.com"}}`), "names no repository"},
		{addon(`source: {git: {url: "https://example.com/a", path: ../up}}`), "leads out of the source"},
		{addon(path + "vars: {password:hunter2}"), "has no value"},
		{addon(path + "vars: {a/b: c}"), "a key of addons[0].vars is not a valid name for a variable"},
		{addon(path + "varsFrom: [{name: a, apiVersion: apps/, kind: K, object: a, field: b}]"), ":4: addons[0].varsFrom[0].apiVersion is malformed"},
		{addon(path + "varsFrom: [{name: a, kind: K, object: ../a, field: b}]"), ":4: addons[0].varsFrom[0].object does not name an object"},
		{addon(path + "varsFrom: [{name: a, kind: K, object: a/b%2Fc, field: b}]"), "does not name an object"},
		{addon(path + "varsFrom: [{name: a, kind: K, object: a, field: 'b, c'}]"), "is not one path"},
		{addon(path + "varsFrom: [{name: a, kind: Secret, object: a/b, field: stringData.c}]"), ":4: addons[0].varsFrom[0].field names stringData"},
		{addon(path + "patches: [{}]"), "needs exactly one of patch and path"},
		{addon(path + "replace: {'': a}"), "a placeholder in replace is empty"},
		{addon(path + "exclude: [{}]"), "would leave everything out"},
		{addon(path+"") + "reserveIPs: [10.96.0.0/24]", "is not an IP address"},
	} {
		file, findings := config.Parse("garboard.yaml", []byte(c[0]))
		if got := findings.Errors.Error(); file != nil || len(findings.Errors) != 1 || !strings.Contains(got, c[1]) || strings.Contains(got, "hunter2") {
			t.Errorf("%s\ngot %q, want %q", c[0], got, c[1])
		}
	}
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(testenv.Root(t, "schema", "garboard.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	example, err := os.ReadFile(testenv.Root(t, "examples", "openstack", "garboard.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		full: true, staged: true, string(example): true,
		strings.Replace(full, "prune:", "purne:", 1):                      false,
		strings.Replace(full, "yield", "merge", 1):                        false,
		strings.Replace(full, "source: {git", "source: {path: a, git", 1): false,
	} {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		file, _ := config.Parse("garboard.yaml", []byte(text))
		if err := schema.Validate(value); (err == nil) != valid || (file != nil) != valid {
			t.Errorf("%s\nschema: %v; parsed: %t; want valid: %t", text, err, file != nil, valid)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(full))
	f.Add([]byte(staged))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, findings := config.Parse("garboard.yaml", data); (file == nil) == (len(findings.Errors) == 0) {
			t.Errorf("a file: %t, and errors: %v", file != nil, findings.Errors)
		}
	})
}
