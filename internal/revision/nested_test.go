package revision

import (
	"fmt"
	"strings"
	"testing"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/test/remote"
)

func TestARevisionPinsWhatItsSourceNames(t *testing.T) {
	own, other := remote.NewGit(t), remote.NewGit(t)
	remote.Setenv(t, own.Env(""))
	own.RequireLogin()
	kustomization := fmt.Sprintf("resources: ['%s//base?ref=main']", other.Repo)
	own.Commit(remote.Tree{"kustomization.yaml": kustomization})
	data := keys{data: map[string][]byte{"ca.crt": own.CA(), "username": []byte(remote.User), "password": []byte(remote.Password), "kustomization.yaml": []byte(kustomization)}}
	login := &v1alpha1.Reference{Name: "login"}
	for _, from := range []v1alpha1.Source{{Git: &v1alpha1.GitSource{URL: own.Repo}, SecretRef: login}, {ConfigMap: login, SecretRef: login}} {
		other.Commit(remote.Tree{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": named("first")})
		set := addonset.Of(&v1alpha1.AddonSet{})
		set.Spec.Addons = []v1alpha1.Addon{{Name: "app", Source: from}}
		file, _ := Validate(set, "set", nil)
		sources := Sources{Reader: data, AllowedHosts: []string{own.Host}}
		if got := sources.Take(t.Context(), set, file, nil).Problems.Error(); !strings.Contains(got, `"`+other.Host+`" is not allowed`) {
			t.Errorf("got %q, want the base's host refused", got)
		}

		sources.AllowedHosts = append(sources.AllowedHosts, other.Host)
		first := sources.Take(t.Context(), set, file, nil).Over(nil)
		other.Commit(remote.Tree{"base/a.yaml": named("second")})
		if !sources.Take(t.Context(), set, file, first).Over(first).Supersedes(first) {
			t.Error("a base that has moved makes no revision")
		}
		packed, err := first.encode()
		must(t, err)
		stored, err := decode(packed)
		must(t, err)
		t.Setenv("GARBOARD_CACHE", t.TempDir())
		opened, problems := sources.Open(t.Context(), set, stored, t.TempDir())
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		got, findings := render.Render(t.Context(), opened.Sources[0].Spec, render.Env{})
		if len(got.Objects) != 1 || got.Objects[0].GetName() != "first" {
			t.Errorf("got %d objects and %v, want the ConfigMap first", len(got.Objects), findings)
		}
	}
	for _, request := range other.Requests() {
		if request.Header.Get("Authorization") != "" {
			t.Fatal("the login went to the base's host")
		}
	}
}
