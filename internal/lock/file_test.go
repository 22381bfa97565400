package lock_test

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/lock"
)

func sample(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/garboard.lock")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestALockReadsTheSameAsPeopleSaveIt(t *testing.T) {
	text := sample(t)
	for name, saved := range map[string]string{"as written": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "a byte order mark": "\ufeff" + text} {
		pins, problems := lock.Parse(lock.FileName, []byte(saved))
		if len(problems) > 0 || string(pins.Encode()) != text {
			t.Errorf("%s: %v\n%s", name, problems, pins.Encode())
		}
	}
}

func TestADamagedLockIsRefused(t *testing.T) {
	text := sample(t)
	edit := func(old, edited string) string { return strings.Replace(text, old, edited, 1) }
	for want, damaged := range map[string]string{
		"garboard.lock: the file is empty":                "",
		"may be cut short":                                strings.TrimSuffix(text, "version: 1\n"),
		"garboard.lock:3: the file has a merge conflict":  edit("  cni:", "<<<<<<< HEAD\n  cni:"),
		"a newer Garboard wrote this lock, in format 2":   edit("\nversion: 1", "\nmirrors: []\nversion: 2"),
		`garboard.lock:6: the key "wants" is not known`:   edit("wanted: main", "wants: main"),
		"garboard.lock:7: digest is missing or malformed": edit("digest: 1111", "digest: 111"),
		"digest is not the one that the source states":    edit("wanted: main", "wanted: "+strings.Repeat("a", 40)),
		"version is not in the range":                     edit(`version: 1.46.2`, `version: 2.0.0`),
		"type is none of":                                 edit("type: git", "type: svn"),
		"files is missing or malformed":                   edit("files: sha256:", "files: ../"),
		"this source is pinned twice":                     edit("  dns:\n", text[strings.Index(text, "  - type: git"):strings.Index(text, "  dns:")]+"  dns:\n"),
	} {
		if pins, problems := lock.Parse(lock.FileName, []byte(damaged)); pins != nil || !strings.Contains(problems.Error(), want) {
			t.Errorf("got %q, want %q", problems.Error(), want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample(f)))
	f.Add([]byte("addons: {a: [&p {type: git}, *p]}\nversion: 1\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		pins, problems := lock.Parse(lock.FileName, data)
		if (pins == nil) == (len(problems) == 0) {
			t.Fatalf("pins %v, with problems %v", pins, problems)
		}
		if pins == nil {
			return
		}
		again, problems := lock.Parse(lock.FileName, pins.Encode())
		if len(problems) > 0 || !reflect.DeepEqual(again.Encode(), pins.Encode()) {
			t.Fatalf("it does not read back (%v):\n%s", problems, pins.Encode())
		}
		for _, change := range lock.Changes(nil, pins) {
			_ = change.String()
		}
	})
}
