package e2e_test

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

func TestParseDuplicateObject(t *testing.T) {
	s := sharedCase(t, "parse-duplicate-object")
	s.writesNothing(s.apply("v1.yaml"), 1).says("v1.yaml:13: ConfigMap parse-duplicate-object/c is also defined at", "v1.yaml:6")
	s.apply(docs(namespace, configMap("c", "k: v"), configMap("c", "k: 'v'"))).exits(0).says("2 created")
}

func TestParseEncodings(t *testing.T) {
	s := sharedCase(t, "parse-encodings")
	for _, file := range []string{"bom", "bom-before-separator", "bom-midstream", "cr-only", "crlf", "utf16be", "utf16le"} {
		objects := s.apply(file+".yaml", "--prune=false", "-o", "json").exits(0).objects()
		created := strings.Count(s.kubectl("get", "configmaps", "-o", "name"), objects[2].Name[:len(objects[2].Name)-1])
		want(t, "ConfigMaps of "+file, created, 2)
		s.wantField("configmaps/"+objects[2].Name, "data k", "é one\ntwo\n")
		s.garboard("delete", "--yes", s.name).exits(0)
	}
	s.writesNothing(s.apply("latin1.yaml"), 1).says("latin1.yaml:20", "UTF-8")
}

func TestParseMergeKeys(t *testing.T) {
	s := sharedCase(t, "parse-merge-keys")
	s.writesNothing(s.apply("v3.yaml"), 1).says("v3.yaml:13")
	s.writesNothing(s.apply("v4.yaml"), 1).says("v4.yaml:19")
	s.garboard("apply", s.path("v1.yaml"), s.path("v2.yaml")).exits(0)
	s.wantField("configmaps/c", "data", `{"team":"net","tier":"override"}`)
	s.wantField("configmaps/c2", "data", `{"team":"net","tier":"override"}`)
}

func TestParsePartialApply(t *testing.T) {
	s := sharedCase(t, "parse-partial-apply")
	s.apply(docs(namespace, configMap("a", ""), configMap("b", ""))).exits(0)
	s.writesNothing(s.apply("v1.yaml"), 1).says("v1.yaml:13:")
}

func TestParseSubstitution(t *testing.T) {
	s := sharedCase(t, "parse-substitution")
	s.apply("v1.yaml").exits(0)
	s.wantField("configmaps/script", "data run.sh", "dir=${WORK_DIR}\necho \"${1:-none}\" $$ $dir/cache $(POD_NAME) {{ .Labels.job }}\n")

	source := docs(namespace, configMap("script", `mtu: "${vars.mtu} $${vars.mtu}"`))
	s.writesNothing(s.apply(source), 1).says("inline-1.yaml:6", "${vars.mtu}")
	s.writesNothing(s.apply(configMap("script", `k: "${cluster.nonsense}"`)), 1).says("nonsense")
	s.apply(source, "--var", "mtu=1450").exits(0)
	s.wantField("configmaps/script", "data", `{"mtu":"1450 ${vars.mtu}"}`)
}

func TestParseYAML11Scalars(t *testing.T) {
	s := sharedCase(t, "parse-yaml11-scalars")
	s.garboard("apply", s.path("crd.yaml"), s.path("v1.yaml")).exits(0).says("Warning: testdata/parse-yaml11-scalars/v1.yaml:21", "v1.yaml:23")
	s.wantField("widgets.NS.example.com/w", "spec", `{"big":9007199254740993,"clock":"12:30","country":false,"day":"2020-01-02",`+
		`"huge":18446744073709552000,"mode":420,"newOctal":420,"sha":12000,"true":"key","under":1000,"version":1.1,"zip":89}`)

	s.writesNothing(s.apply("v2.yaml"), 1).says(`v2.yaml:11: ConfigMap parse-yaml11-scalars/bool-label: label "enabled" is not a string`)
	s.garboard("apply", s.path("v3.yaml"), s.path("v4.yaml")).exits(0).says("v3.yaml:11", "v4.yaml:11")
	s.wantField("configmaps/null-label", "metadata labels", `{"garboard.dev/managed":"true","team":"net","unset":""}`)
	s.wantField("configmaps/keys", "data", `{"8":"b","false":"c","true":"a"}`)
	s.wantField("deployments/app", "spec template spec hostNetwork", "true")
	s.wantField("deployments/app", "spec template spec volumes 0 secret defaultMode", "256")
}

func TestSizeLimits(t *testing.T) {
	s := sharedCase(t, "size-limits")
	sized := func(n int) string { return strings.Replace(s.read("v1.yaml"), "PAYLOAD", strings.Repeat("x", n), 1) }
	record := func() int { return len(s.field("configmaps/records-NS/garboard.NS", "data")) }
	s.apply(sized(1)).exits(0)
	s.apply(sized(2)).exits(0)
	small := record()
	s.apply(sized(300000)).exits(0)
	want(t, "the stored length", len(s.field("configmaps/big", "data k")), 300000)
	want(t, "the record's size", record(), small)
	s.apply(sized(1048577)).exits(1).says("Too long")
	s.apply(sized(4 << 20)).exits(1).says("larger than the cluster can store")
}

func TestSecretErrorLeak(t *testing.T) {
	s := sharedCase(t, "secret-error-leak")
	canaries := []string{"CANARY", "73915024", "1234", base64.StdEncoding.EncodeToString([]byte("CANARY"))}
	s.apply("v2.yaml").exits(0).neverSays(canaries...)
	for file, line := range map[string]string{"v1": "11", "v3": "11", "v4": "1", "v5": "12", "v6": "11"} {
		for _, format := range []string{"text", "json"} {
			s.writesNothing(s.apply(file+".yaml", "-o", format), 1).says(file + ".yaml:" + line + ":").neverSays(canaries...)
		}
	}
	command(t, "render", s.path("v2.yaml")).exits(0).says("password: (hidden)").neverSays(canaries...)

	// Neither the record nor the digest may depend on a value.
	stored := func() string {
		record := s.field("configmaps/records-NS/garboard.NS", "data")
		return regexp.MustCompile(`"(number|revision|time|pid)\\":\d+`).ReplaceAllString(record, "") + s.field("secrets/s", "metadata annotations")
	}
	s.write("secret.yaml", strings.Replace(s.read("v2.yaml"), "ONE", "OLD", 1))
	s.apply(s.dir + "/secret.yaml").exits(0)
	before := stored()
	s.edit("secret.yaml", "OLD", "NEW")
	s.apply(s.dir + "/secret.yaml").exits(0).says("1 updated")
	want(t, "what is stored about the Secret", stored(), before)

	// A webhook quotes the object back.
	ca := s.Serve(t, s.name, "hook", admit(func(r *admissionv1.AdmissionRequest) string { return "refusing " + string(r.Object.Raw) }))
	s.as("policy", docs(service("hook", "ports: [{port: 443}]"), webhook("", "secrets", ca)))
	s.awaitRefusal(manifest("v1", "Secret", "probe", ""))
	s.apply("v2.yaml", "-o", "json").exits(1).says("check.secret-error-leak.example.com", "denied it").neverSays(canaries...)
	s.diff("v2.yaml").exits(2).neverSays(canaries...)
}

func TestAllErrorsComeTogetherBeforeAnyRequest(t *testing.T) {
	s := shared(t)
	s.write("addon/a.yaml", namespace, configMap("typed", "port: 80"), "kind: [broken\n")
	s.write("addon/b.YML", workload("Deployment", "app", ", replicas: '3'", ""), configMap(annotated("c", "prun", "false"), ""))
	r := s.apply(s.dir + "/addon")
	want(t, "requests", len(s.requests(func() { r.exits(1) })), 0)
	r.says("a.yaml:6: ConfigMap", "data.port must be a string", "a.yaml:8", "b.YML:5", "spec.replicas must be a whole number", "unknown annotation garboard.dev/prun")
}

func TestManifestsExportedFromAClusterApply(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace, configMap("owner", "")))
	owned := "owned, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: " + string(s.uid("configmaps/owner")) + "}]"
	s.kubectl("apply", "-f", s.path(docs(workload("Deployment", "app", "", ""), job("once", "job:1", ""), configMap(owned, "k: v"),
		manifest("v1", "Secret", "s", "stringData: {password: CANARY}"))))
	refs := []string{"deployment/app", "job/once", "configmap/owned", "secret/s"}
	exported := s.kubectl(append([]string{"get", "-o", "yaml", "--show-managed-fields"}, refs...)...)
	s.kubectl(append([]string{"delete", "configmap/owner", "--ignore-not-found"}, refs...)...)

	s.apply(exported).exits(0).says("4 created", "not sending what a cluster wrote into it: metadata.uid", "metadata.ownerReferences").neverSays("CANARY")
	s.wantField("configmaps/owned", "metadata ownerReferences", "null")
	want(t, "a copy of the manifest", strings.Contains(s.field("secrets/s", "metadata"), "last-applied"), false)
	s.writesNothing(s.apply(exported), 0)
}

func TestStandardInput(t *testing.T) {
	s := shared(t)
	r := s.garboard("apply", "--name", "From a Pipe", "-n", s.name, "-")
	r.cmd.Stdin = strings.NewReader(`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}},
		{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "` + s.name + `"}}]}`)
	r.exits(0).says("From a Pipe  2 created")
	s.wantField("configmaps/a", "metadata managedFields 0 manager", "garboard/From a Pipe")
	s.garboard("delete", "--yes", "From a Pipe").exits(0).says("1 pruned")
}

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	for args, text := range map[string]string{
		"apply":                          "name a file or folder",
		"apply -":                        "needs --name",
		"apply --name x a b":             "--name names a single add-on",
		"apply a/manifests b/manifests":  "would both be add-on manifests",
		"apply --wait=soon a":            "applied, ready",
		"apply --reserve-ip 10.96.0 a":   "not an IPv4 or IPv6 address",
		"apply --timeout 0 a":            "--timeout must be above zero",
		"apply --on-conflict=overrule a": "take, yield, fail",
		"aply":                           "Did you mean",
		"delete x":                       "pass --yes",
	} {
		command(t, strings.Fields(args)...).exits(2).says(text)
	}
	command(t, "apply", "testdata/size-limits").exits(1).says("no cluster is configured")
	command(t, "apply", "testdata/missing").exits(1).says("testdata/missing")
}

func TestTextFromTheClusterStaysText(t *testing.T) {
	s := shared(t)
	ca := s.Serve(t, s.name, "hook", admit(func(*admissionv1.AdmissionRequest) string { return "no\x1b[2J\nall 9 created\u202e" }))
	s.as("policy", docs(namespace, service("hook", "ports: [{port: 443}]"), webhook("", "configmaps", ca)))
	s.awaitRefusal(configMap("probe", ""))
	s.apply(configMap("a", "")).exits(1).says(`no\x1b[2J\nall 9 created\u202e`).neverSays("\x1b", "\u202e")
}
