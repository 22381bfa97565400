package importer_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/cli"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/test/remote"
)

// repository is a checkout, which is the working folder. It is imported into out/.
type repository struct {
	t     *testing.T
	notes []importer.Note
}

// echoChart prints its values and its release into a ConfigMap, and has a Deployment to patch.
func echoChart(prefix string) remote.Tree {
	return remote.Tree{
		prefix + "values.yaml": "base: chart",
		prefix + "templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ .Release.Name }}'}\n" +
			"data: {echo: {{ printf \"%s/%s %s\" .Release.Namespace .Release.Name (toJson .Values | replace \"\\\"\" \"\") | quote }}, big: '{{ .Values.big }}'}\n---\n" +
			"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: '{{ .Release.Name }}'}\nspec: {template: {spec: {containers: [{name: app, image: 'app:1'}]}}}",
	}
}

func checkout(t *testing.T, files remote.Tree) *repository {
	t.Helper()
	t.Chdir(t.TempDir())
	files.Write(t, ".")
	echoChart("charts/echo/").Write(t, ".")
	remote.Tree{"charts/echo/Chart.yaml": "{apiVersion: v2, name: echo, version: 1.0.0}"}.Write(t, ".")
	return &repository{t: t}
}

func (r *repository) run(args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = cli.Main(r.t.Context(), args, cli.Streams{In: strings.NewReader(""), Out: &out, Err: &errs})
	return out.String(), errs.String(), status
}

// imports wants an exit status, and keeps the notes.
func (r *repository) imports(status int, args ...string) *repository {
	r.t.Helper()
	stdout, stderr, got := r.run(append(append([]string{"import"}, args...), "--into", "out", "-o", "json")...)
	var result struct{ Notes []importer.Note }
	if err := json.Unmarshal([]byte(stdout), &result); err != nil || got != status {
		r.t.Fatalf("exit status %d, want %d (%v)\n%s%s", got, status, err, stdout, stderr)
	}
	r.notes = result.Notes
	return r
}

func (r *repository) refuses(text string, args ...string) {
	r.t.Helper()
	_, stderr, status := r.run(append(append([]string{"import"}, args...), "--into", "out")...)
	if _, err := os.Stat("out"); status != 1 || err == nil || !strings.Contains(stderr, text) {
		r.t.Errorf("exit status %d with %q, want 1 with %q and nothing written", status, stderr, text)
	}
}

func wantAll(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "!"); negated == strings.Contains(got, absent) {
			t.Errorf("%s: want %q in\n%s", what, part, got)
		}
	}
}

// notesOf wants texts in the notes, which read "level file:line message". One that starts with ! must be absent.
func (r *repository) notesOf(parts ...string) *repository {
	r.t.Helper()
	var lines []string
	for _, note := range r.notes {
		lines = append(lines, fmt.Sprint(note.Level, " ", note.Pos, " ", note.Message))
	}
	wantAll(r.t, "the notes", strings.Join(lines, "\n"), parts...)
	return r
}

func (r *repository) wrote(name string, parts ...string) *repository {
	r.t.Helper()
	data, err := os.ReadFile("out/" + name)
	if err != nil {
		r.t.Fatal(err)
	}
	wantAll(r.t, name, string(data), parts...)
	return r
}

// renders wants texts in the objects of the import, as JSON on one line.
func (r *repository) renders(parts ...string) *repository {
	r.t.Helper()
	stdout, stderr, status := r.run("render", "--offline", "-o", "json", "out")
	var compact bytes.Buffer
	if status != 0 || stderr != "" || json.Compact(&compact, []byte(stdout)) != nil {
		list, _ := os.ReadFile("out/garboard.yaml")
		r.t.Fatalf("exit status %d\n%s\n%s", status, stderr, list)
	}
	wantAll(r.t, "the objects", compact.String(), parts...)
	return r
}

func docs(documents ...string) string { return strings.Join(documents, "\n---\n") + "\n" }

func configMap(name, data string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {" + data + "}}"
}

func TestNothingIsOverwritten(t *testing.T) {
	r := checkout(t, remote.Tree{"build.yaml": built("- {name: a, chart: charts/echo, values: [{x: 1}]}"), "out/values/a.yaml": "ours"})
	_, stderr, status := r.run("import", "helmfile", "build.yaml", "--into", "out")
	if _, err := os.Stat("out/garboard.yaml"); status != 1 || err == nil || !strings.Contains(stderr, "out/values/a.yaml: this is in the way") {
		t.Errorf("exit status %d, %q", status, stderr)
	}
	r.wrote("values/a.yaml", "ours")
}

func TestSecretsInTheClearAreNamedAndNotShown(t *testing.T) {
	r := checkout(t, remote.Tree{"build.yaml": built(`- name: a
  chart: charts/echo
  values:
  - a: {password: hunter2}
    b: {existingSecret: db, tokenFile: /var/token, password: "", createSecret: true, imagePullSecret: pull}
    c: [{name: API_TOKEN, value: hunter3}, {name: MODE, value: fast}]
    d: postgres://app:hunter4@db/app
    e: "[smtp]\npassword = hunter5"
- {name: b, chart: charts/echo, values: [{size: 1}], secrets: [{anything: hunter6}]}`)})
	stdout, _, _ := r.run("import", "helmfile", "build.yaml", "--into", "out")
	const file = "    out/values/a.yaml:"
	wantAll(t, "the output", stdout, "Written in the clear:", file+"2\n"+file+"11\n"+file+"14\n"+file+"15\n\n", "decrypted secrets. Encrypt it with SOPS before you commit it.\n    out/values/b+2.yaml\n", "!hunter")
	r.wrote("garboard-import.txt", file+"2", "!hunter")
	for name, private := range map[string]bool{"a.yaml": true, "b.yaml": false, "b+2.yaml": true} {
		if info, err := os.Stat("out/values/" + name); err != nil || (info.Mode().Perm() == 0o600) != private {
			t.Errorf("%s: %v, %v", name, info.Mode(), err)
		}
	}
}
