package revision

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/test/remote"
)

// keys is the content of every ConfigMap and Secret.
type keys struct {
	client.Reader
	data map[string][]byte
}

func (k keys) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	switch into := into.(type) {
	case *corev1.ConfigMap:
		into.BinaryData = k.data
	case *corev1.Secret:
		into.Data = k.data
	}
	return nil
}

func named(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: '" + name + "'}}"
}

func TestStoredRevisionRendersItsChartAsAnArchive(t *testing.T) {
	charts := remote.NewHelm(t)
	remote.Setenv(t, charts.Env(""))
	digest := charts.PushChart("app", "1.0.0", remote.Tree{".helmignore": "config/", "templates/config/a.yaml": named("{{ .Values.name }}"), "prod.yaml": "name: prod"})
	snapshot, err := decode(zipped(t, fmt.Appendf(nil, `{"version": 1, "addons": [{"addon": {"name": "app", "valuesFiles": ["prod.yaml"],
		"source": {"helm": {"repo": %q, "chart": "app", "version": "1.0.0@%s"}, "secretRef": {"name": "ca"}}}}]}`, charts.URL, digest)))
	must(t, err)
	sources := Sources{Reader: keys{data: map[string][]byte{"ca.crt": charts.CA()}}, AllowedHosts: []string{charts.Host}}
	opened, problems := sources.Open(t.Context(), addonset.Of(&v1alpha1.AddonSet{}), snapshot, t.TempDir())
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	got, findings := render.Render(t.Context(), opened.Sources[0].Spec, render.Env{})
	if len(got.Objects) != 1 || got.Objects[0].GetName() != "prod" {
		t.Errorf("got %d objects and %v, want the ConfigMap prod", len(got.Objects), findings)
	}
}

func TestNoKeyIsIgnoredBesideAChart(t *testing.T) {
	chart := remote.Tree{"templates/a.yaml": named("a")}.Chart(t, "app", "1.0.0")
	set := addonset.Of(&v1alpha1.AddonSet{})
	set.Spec.Addons = []v1alpha1.Addon{{
		Name: "app", Source: v1alpha1.Source{ConfigMap: &v1alpha1.Reference{Name: "app"}}, Patches: []v1alpha1.Patch{{Path: "patch.yaml"}},
	}}
	file, _ := Validate(set, "set", nil)
	for key, c := range map[string]struct{ content, want string }{
		"README":     {"Notes", ""},
		"extra.yaml": {named("b"), "the key extra.yaml would be ignored beside the chart app.tgz"},
		"other.tgz":  {string(chart), "the key app.tgz would be ignored beside the chart other.tgz"},
	} {
		data := map[string][]byte{"app.tgz": chart, "patch.yaml": []byte(named("a")), key: []byte(c.content)}
		got := Sources{Reader: keys{data: data}}.Take(t.Context(), set, file, nil).Problems.Error()
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", key, got, c.want)
		}
	}
}
