package sops_test

import (
	"context"
	"strings"
	"testing"
	"unicode/utf16"

	"garboard.dev/garboard/internal/sops"
	"garboard.dev/garboard/test/sealed"
)

const secret = "apiVersion: v1\nkind: Secret\nmetadata:\n    name: db\nstringData:\n    password: hunter2\n"

// holding has a Secret's data, and no way to any server.
func holding(data map[string]string) *sops.Keys { return reaching(data, nil) }

func decrypted(t testing.TB, keys *sops.Keys, name, text string) string {
	t.Helper()
	plain, err := keys.Decrypt(context.Background(), name, []byte(text), func(text string) string { return strings.ReplaceAll(strings.ToUpper(text), "7", "8") })
	if err != nil {
		return err.Error()
	}
	if (plain.Salt == "") != (string(plain.Data) == text) {
		t.Errorf("the salt is %q for\n%s", plain.Salt, plain.Data)
	}
	return string(plain.Data)
}

func TestFormatsAsPeopleSaveThem(t *testing.T) {
	key := sealed.NewAge(t)
	keys := holding(map[string]string{"age.agekey": "# created: today\r\n" + sealed.NewAge(t).Identity + "\r\n" + key.Identity + "\r\n"})
	hidden := strings.Replace(secret, "hunter2", "HUNTER2", 1)
	for _, c := range []struct{ name, pattern, plain, want string }{
		{"a.yaml", sealed.SecretData, secret, hidden},
		{"a.yaml", "", secret + "---\n" + secret, hidden + "---\n" + hidden},
		{"a.yaml", "", "kind: a\nport: 7000\nratio: 0.7\nused: true\nblank: \"\"\n", "kind: A\nport: 8000\nratio: 0.8\nused: true\nblank: \"\"\n"},
		{"a.json", "", `{"data": "a"}`, "{\n\t\"data\": \"A\"\n}\n"},
		{"a.env", "", "#note\nkey=a b\n", "#note\nkey=A B\n"},
		{"a.ini", "", "[s]\nkey = a\n", "[s]\nkey = A\n"},
		{"tls.key", "", "a\r\nb", "A\r\nB"},
	} {
		clean := key.Encrypt(t, c.name, c.pattern, c.plain)
		wide := "\xff\xfe"
		for _, unit := range utf16.Encode([]rune(clean)) {
			wide += string([]byte{byte(unit), byte(unit >> 8)})
		}
		for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), wide, strings.TrimSuffix(clean, "\n")} {
			if got := decrypted(t, keys, c.name, text); got != c.want {
				t.Errorf("%s gave %q, want %q, from\n%q", c.name, got, c.want, text)
			}
		}
	}
}

func TestOnlyWhatIsEncryptedAndSoundIsOpened(t *testing.T) {
	key := sealed.NewAge(t)
	keys := holding(map[string]string{"key": key.Identity})
	one, other := key.Encrypt(t, "a.yaml", sealed.SecretData, secret), key.Encrypt(t, "a.yaml", "", "b: c\n")
	forOperator := key.Encrypt(t, "a.yaml", "^spec$", "kind: SopsSecret\nspec: {a: b}\n")
	quoting := "data:\n  a: |\n    " + strings.ReplaceAll(one, "\n", "\n    ")
	stranger := sealed.NewAge(t)
	for name, c := range map[string][2]string{
		"joined files":        {"---\na: b\n---\n" + one + "--- # next\n" + other + "---\n", "---\na: b\n---\n" + strings.Replace(secret, "hunter2", "HUNTER2", 1) + "--- # next\nb: C\n---\n"},
		"for an operator":     {forOperator, forOperator},
		"a file within one":   {quoting, quoting},
		"an edit":             {strings.Replace(one, "name: db", "name: other", 1), "a.yaml:1: this is encrypted with SOPS, and was changed without it"},
		"a value put in":      {strings.Replace(one, "stringData:\n", "stringData:\n    more: hunter2\n", 1), "was changed without it"},
		"a merge conflict":    {"<<<<<<< hunter2\n" + one, "but damaged"},
		"somebody else's key": {"a: b\n---\n" + stranger.Encrypt(t, "a.yaml", "", secret), "none of its keys is at hand: " + stranger.ToString() + ". "},
	} {
		got := decrypted(t, keys, "a.yaml", c[0])
		if !strings.Contains(got, c[1]) || strings.Contains(got, "hunter2") {
			t.Errorf("%s gave\n%s", name, got)
		}
	}
}

func FuzzDecrypt(f *testing.F) {
	key := sealed.NewAge(f)
	for name, text := range map[string]string{"a.yaml": secret, "a.json": `{"a": ["hunter2"]}`, "a.env": "a=hunter2", "a.ini": "[s]\na = hunter2", "a": "hunter2"} {
		f.Add([]byte(key.Encrypt(f, name, "", text)))
	}
	keys := holding(map[string]string{"key": key.Identity})
	f.Fuzz(func(t *testing.T, data []byte) {
		plain, err := keys.Decrypt(t.Context(), "a", data, func(string) string { return "x" })
		shown := string(plain.Data)
		if err != nil {
			shown = err.Error()
		}
		if strings.Contains(shown, "hunter2") && !strings.Contains(string(data), "hunter2") {
			t.Errorf("a value did not go through the function for secrets: %s", shown)
		}
	})
}
