package manifest_test

import (
	"os"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/test/testenv"
)

func sharedCase(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(testenv.Shared(t, "cases", name+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestSharedCasesThatLoad(t *testing.T) {
	for name := range strings.FieldsSeq("bom bom-before-separator bom-midstream cr-only crlf utf16be utf16le") {
		objects := parseClean(t, sharedCase(t, "parse-encodings/"+name))
		wantEqual(t, len(objects), 3)
		wantEqual(t, object.String(objects[2].Object, "data", "k"), "é one\ntwo\n")
	}
	for _, name := range []string{"v1", "v2"} {
		objects := parseClean(t, sharedCase(t, "parse-merge-keys/"+name))
		wantEqual(t, objects[1].Object["data"], map[string]any{"team": "net", "tier": "override"})
	}
	for _, name := range []string{"v2", "v3"} {
		wantObjects(t, parseClean(t, sharedCase(t, "prune-empty-source/"+name)), "")
	}
	payload := strings.Repeat("x", 1048577)
	objects := parseClean(t, strings.Replace(sharedCase(t, "size-limits/v1"), "PAYLOAD", payload, 1))
	wantEqual(t, len(object.String(objects[1].Object, "data", "k")), len(payload))
}

func TestSharedCasesThatWarn(t *testing.T) {
	for name, warnings := range map[string][]string{
		"v1": {`21: spec.on is read as "true"`, "23: spec.huge has too many digits"},
		"v4": {`11: data.y is read as "true"`, `11: data.010 is read as "8"`, `11: data.off is read as "false"`},
	} {
		text := sharedCase(t, "parse-yaml11-scalars/"+name)
		want, err := kubectlRead([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		objects, findings := parse(t, text)
		wantEqual(t, contentsOf(objects), want)
		wantProblems(t, findings.Warnings, warnings...)
	}
}

func TestSharedCasesThatFail(t *testing.T) {
	for name, want := range map[string]string{
		"parse-encodings/latin1": "20: not valid UTF-8",
		"parse-merge-keys/v3":    "13: repeats the one on line 12",
		"parse-merge-keys/v4":    "19: no anchor",
		"parse-partial-apply/v1": "13: not closed",
		"secret-error-leak/v4":   "1: kind is missing",
		"secret-error-leak/v5":   "12: no anchor",
	} {
		_, findings := parse(t, sharedCase(t, name))
		wantProblems(t, findings.Errors, want)
		if strings.Contains(findings.Errors.Error(), "CANARY") {
			t.Errorf("%s leaks: %v", name, findings.Errors)
		}
	}
}
