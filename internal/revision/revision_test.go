package revision

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/addonset"
)

// configMaps has no Secret, so a source with a login is never fetched.
type configMaps struct {
	client.Reader
	text map[string]string
}

func (c configMaps) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	configMap, ok := into.(*corev1.ConfigMap)
	if !ok {
		return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
	}
	configMap.Data = map[string]string{"all": c.text[key.Name]}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func zipped(t *testing.T, text []byte) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, err := zipper.Write(text)
	must(t, errors.Join(err, zipper.Close()))
	return packed.Bytes()
}

// rendered names the objects that a snapshot's first two add-ons give.
func rendered(t *testing.T, s *Snapshot) string {
	opened, problems := Sources{Reader: configMaps{}}.Open(t.Context(), addonset.Of(&v1alpha1.AddonSet{}), s, t.TempDir())
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	var names []string
	for _, m := range addon.NewLoader(opened.Sources[:2], Settings("kube-system")).Early(t.Context()).Manifests {
		names = append(names, m.Addon+":"+m.Source.GetName())
	}
	return fmt.Sprint(names)
}

// Clusters hold revisions in this format, so the file must never change. It sets every field that a set may.
func TestFormat1Opens(t *testing.T) {
	text, err := os.ReadFile("testdata/format-1.json")
	must(t, err)
	s, err := decode(zipped(t, text))
	must(t, err)
	again, err := json.Marshal(s)
	var stored, read any
	must(t, errors.Join(err, json.Unmarshal(text, &stored), json.Unmarshal(again, &read)))
	if diff := cmp.Diff(stored, read); diff != "" {
		t.Errorf("the snapshot is not what was stored (-stored +read):\n%s", diff)
	}
	if got := rendered(t, s); got != "[plain:new kept:old]" {
		t.Errorf("it renders %s", got)
	}
}

func TestWhatCannotBeReadWholeIsRefused(t *testing.T) {
	for text, want := range map[string]error{
		`{"version": 2, "addons": "another shape"}`:              ErrNewer,
		`{"version": 1, "later": true}`:                          ErrNewer,
		`{"version": 1, "addons": [{"addon": {"later": true}}]}`: ErrNewer,
		`{"version": 1, "addons": "another shape"}`:              ErrLost,
		`{"later": true}`:                                        ErrLost,
	} {
		if _, err := decode(zipped(t, []byte(text))); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}

func TestAddonThatLosesASharedVariableStaysAsItWas(t *testing.T) {
	sources := Sources{Reader: configMaps{text: map[string]string{
		"a": `{apiVersion: v1, kind: ConfigMap, metadata: {name: "${vars.tier}-${vars.zone}"}}`,
		"b": `{apiVersion: v1, kind: ConfigMap, metadata: {name: "${vars.tier}"}}`,
	}}}
	set := addonset.Of(&v1alpha1.AddonSet{})
	for _, name := range []string{"a", "b"} {
		set.Spec.Addons = append(set.Spec.Addons, v1alpha1.Addon{Name: name, Source: v1alpha1.Source{ConfigMap: &v1alpha1.Reference{Name: name}}})
	}
	var last *Snapshot
	for i, look := range []struct {
		vars map[string]string
		want string
	}{
		{map[string]string{"tier": "old", "zone": "x"}, "0 problems, partial false, changes [a b], renders [a:old-x b:old]"},
		{map[string]string{"tier": "new"}, "1 problems, partial true, changes [b], renders [b:new a:old-x]"},
		{map[string]string{"tier": "new"}, "1 problems, partial true, changes [], renders [b:new a:old-x]"},
		{map[string]string{"tier": "new", "zone": "y"}, "0 problems, partial false, changes [a b], renders [a:new-y b:new]"},
	} {
		set.Spec.Vars = map[string]v1alpha1.Value{}
		for name, text := range look.vars {
			set.Spec.Vars[name] = v1alpha1.Text(text)
		}
		file, _ := Validate(set, "set", nil)
		taken := sources.Take(t.Context(), set, file, last)
		next := taken.Over(last)
		if got := fmt.Sprintf("%d problems, partial %t, changes %v, renders %s", len(taken.Problems), next.Partial, next.Changed(last), rendered(t, next)); got != look.want {
			t.Fatalf("look %d: got %q, want %q", i, got, look.want)
		}
		last = next
	}
}
