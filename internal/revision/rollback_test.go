package revision

import (
	"fmt"
	"strings"
	"testing"

	"garboard.dev/garboard/api/v1alpha1"
)

// stated reads "NAME=IMAGE" or "NAME=IMAGE/PASSWORD" for each add-on. The password is in a Secret in the same file.
func stated(addons string) Taken {
	t := Taken{broken: map[string]bool{}}
	for addon := range strings.FieldsSeq(addons) {
		name, content, _ := strings.Cut(addon, "=")
		image, password, _ := strings.Cut(content, "/")
		text := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {image: <%s>}}\n", image)
		if password != "" {
			text += fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {password: <%s>}}", password)
		}
		t.all.Addons = append(t.all.Addons, Pinned{Addon: v1alpha1.Addon{Name: name}, Content: Content{Files: map[string][]byte{"a": []byte(text)}}})
	}
	return t
}

// spelled is the inverse of stated, with the add-ons that are rolled back in brackets.
func spelled(s *Snapshot) string {
	var addons []string
	for _, p := range s.Addons {
		var values []string
		for _, part := range strings.Split(string(p.Files["a"]), "<")[1:] {
			value, _, _ := strings.Cut(part, ">")
			values = append(values, value)
		}
		addons = append(addons, p.Name+"="+strings.Join(values, "/"))
	}
	return fmt.Sprint(strings.Join(addons, " "), " ", s.RolledBack())
}

func TestRollbackConcernsOnlyWhatChanged(t *testing.T) {
	for name, c := range map[string]struct{ good, bad, back, next, want string }{
		"a rotation beside it":     {"cni=1 creds=1/a", "cni=2 creds=1/b", "cni=1 creds=1/b [cni]", "cni=2 creds=1/c", "cni=1 creds=1/c [cni]"},
		"a rotation within it":     {"cni=1/a", "cni=2/b", "cni=1/b [cni]", "cni=2/c", "cni=1/c [cni]"},
		"nothing but a rotation":   {"creds=1/a", "creds=1/b", "creds=1/a [creds]", "creds=1/c", "creds=1/c []"},
		"another add-on changes":   {"cni=1 dns=1", "cni=2 dns=1", "cni=1 dns=1 [cni]", "cni=2 dns=2", "cni=1 dns=2 [cni]"},
		"a fix":                    {"cni=1 dns=1", "cni=2 dns=2", "cni=1 dns=1 [cni dns]", "cni=3 dns=2", "cni=3 dns=1 [dns]"},
		"the source is taken back": {"cni=1", "cni=2", "cni=1 [cni]", "cni=1", "cni=1 []"},
		"an add-on was added":      {"cni=1", "cni=1 new=1", "cni=1 [new]", "cni=2 new=1", "cni=2 [new]"},
		"a rename, then a fix":     {"cni=1", "net=2", "cni=1 [net cni]", "net=3", "net=3 []"},
		"a rename stays back":      {"cni=1 dns=1", "net=2 dns=1", "dns=1 cni=1 [net cni]", "net=2 dns=2", "dns=2 cni=1 [net cni]"},
		"an add-on was dropped":    {"cni=1 old=1", "cni=1", "cni=1 old=1 [old]", "cni=2", "cni=2 old=1 [old]"},
	} {
		good := stated(c.good).Over(nil)
		bad := stated(c.bad).Over(good)
		back := bad.Back(good)
		next := stated(c.next).Over(back)
		if spelled(back) != c.back || spelled(next) != c.want || !next.Supersedes(back) {
			t.Errorf("%s: went back to %q and on to %q, want %q and %q", name, spelled(back), spelled(next), c.back, c.want)
		}
		if again := stated(c.bad).Over(back); again.Supersedes(back) {
			t.Errorf("%s: the same sources make another revision, %q", name, spelled(again))
		}
		if forward := back.Back(bad); len(forward.Changed(bad))+len(forward.Rejected) > 0 {
			t.Errorf("%s: the way back to the bad revision leads to %q", name, spelled(forward))
		}
	}
}

func TestLostAddonStaysOutUntilItChanges(t *testing.T) {
	arrival := stated("cni=2 creds=1/a").Over(nil).Without([]string{"cni"})
	rotated := stated("cni=2 creds=1/b").Over(arrival)
	fixed := stated("cni=3 creds=1/b").Over(rotated)
	if spelled(rotated) != "creds=1/b [cni]" || !rotated.Partial || spelled(fixed) != "cni=3 creds=1/b []" || fixed.Partial {
		t.Errorf("got %q and then %q", spelled(rotated), spelled(fixed))
	}
}
