package revision

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/test/remote"
)

func fromConfigMap(name string) v1alpha1.Source {
	return v1alpha1.Source{ConfigMap: &v1alpha1.Reference{Name: name}}
}

func setOf(addons ...v1alpha1.Addon) *addonset.Set {
	return addonset.Of(&v1alpha1.AddonSet{Spec: v1alpha1.AddonSetSpec{Addons: addons}})
}

func take(t *testing.T, sources Sources, addons ...v1alpha1.Addon) Taken {
	t.Helper()
	file, problems := Validate(setOf(addons...), "set", nil)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return sources.Take(t.Context(), setOf(addons...), file, nil)
}

func addonOf(t *testing.T, text string) (a v1alpha1.Addon) {
	t.Helper()
	must(t, yaml.UnmarshalStrict([]byte(text), &a))
	return a
}

// echoing has ConfigMaps that each hold an object of their own name.
func echoing(names ...string) Sources {
	text := map[string]string{}
	for _, name := range names {
		text[name] = named(name)
	}
	return Sources{Reader: configMaps{text: text}}
}

// gives names what a cluster gets of a stored revision, or says why it gets nothing.
func gives(t *testing.T, sources Sources, s *Snapshot, m member.Member, version string) string {
	t.Helper()
	packed, err := s.encode()
	must(t, err)
	s, err = decode(packed)
	must(t, err)
	opened, problems := sources.Open(t.Context(), setOf(), s, t.TempDir())
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	settings := Settings("kube-system")
	settings.Overrides.Facts = map[string]string{"version": version}
	input := addon.NewLoader(opened.On(EntryOf(m)).Sources, settings).Offline(t.Context())
	if !input.Loaded("app") {
		return fmt.Sprint("nothing, with ", len(input.Errors("app")), " errors")
	}
	return input.Manifests[0].Source.GetName()
}

func TestClusterGetsTheFirstAlternativeThatMatches(t *testing.T) {
	a := addonOf(t, `{name: app, alternatives: [
		{clusterSelector: {matchExpressions: [{key: edge, operator: Exists}]}, kubernetesVersion: ">=1.32", source: {configMap: {name: edge}}},
		{kubernetesVersion: "1.31", source: {configMap: {name: minor}}},
		{clusterSelector: {matchLabels: {cni: other}}, source: {configMap: {name: other}}},
		{kubernetesVersion: ">=v1.29.3 <=1.30", source: {configMap: {name: range}}}]}`)
	sources := echoing("edge", "minor", "other", "range", "default")
	bare := take(t, sources, a).Over(nil)
	a.Source = fromConfigMap("default")
	withDefault := take(t, sources, a).Over(nil)
	for _, c := range []struct {
		labels        map[string]string
		version, want string
	}{
		{nil, "v1.31.2-eks-7f9249a", "minor"},
		{nil, "v1.31.0-rc.1", "minor"},
		{nil, "v1.30.14+k3s1", "range"},
		{nil, "v1.29.3-gke.1000", "range"},
		{nil, "v1.29.2", "default"},
		{nil, "v1.32.0", "default"},
		{map[string]string{"edge": ""}, "v1.32.0", "edge"},
		{map[string]string{"edge": ""}, "v1.31.0", "minor"},
		{map[string]string{"cni": "other"}, "v1.31.0", "minor"},
		{map[string]string{"cni": "other"}, "v1.30.0", "other"},
	} {
		m := member.Member{Labels: c.labels}
		if got := gives(t, echoing(), withDefault, m, c.version); got != c.want {
			t.Errorf("%v at %s gets %s, want %s", c.labels, c.version, got, c.want)
		}
		if got, want := gives(t, echoing(), bare, m, c.version), strings.Replace(c.want, "default", "nothing, with 0 errors", 1); got != want {
			t.Errorf("without a default, %v at %s gets %s, want %s", c.labels, c.version, got, want)
		}
	}
}

func TestEachRemoteAlternativeIsPinned(t *testing.T) {
	charts := remote.NewHelm(t)
	remote.Setenv(t, charts.Env(""))
	push := func(version string) {
		charts.PushChart("app", version, remote.Tree{"templates/a.yaml": named("v{{ .Chart.Version }}")})
	}
	push("1.0.0")
	push("2.0.0")
	chart := func(version string) string {
		return fmt.Sprintf("{helm: {repo: %q, chart: app, version: %q}, secretRef: {name: ca}}", charts.URL, version)
	}
	a := addonOf(t, `{name: app, vars: {old: ^1}, source: `+chart("^2")+`, alternatives: [{kubernetesVersion: "1.31", source: `+chart("${vars.old}")+"}]}")
	sources := Sources{Reader: keys{data: map[string][]byte{"ca.crt": charts.CA()}}, AllowedHosts: []string{charts.Host}}
	pinned := take(t, sources, a).Over(nil)
	push("1.1.0")
	if got := gives(t, sources, pinned, member.Member{}, "v1.31.0") + " " + gives(t, sources, pinned, member.Member{}, "v1.32.0"); got != "v1.0.0 v2.0.0" {
		t.Errorf("the clusters get %s", got)
	}
}

func TestAlternativeThatDoesNotLoadKeepsItsAddonAsItWas(t *testing.T) {
	a := addonOf(t, `{name: app, source: {configMap: {name: a}}, alternatives: [{kubernetesVersion: "1.31", source: {configMap: {name: b}}}]}`)
	other := v1alpha1.Addon{Name: "other", Source: fromConfigMap("a")}
	good := take(t, echoing("a", "b"), a, other).Over(nil)
	taken := take(t, Sources{Reader: configMaps{text: map[string]string{"a": named("changed"), "b": "kind: ["}}}, a, other)
	next := taken.Over(good)
	if got := fmt.Sprint(taken.Unloaded(), next.Changed(good), next.Partial); got != "[app] [other] true" || !strings.Contains(taken.Problems.Error(), "configmap/b") {
		t.Errorf("got %s, with %v", got, taken.Problems)
	}
	if got := fmt.Sprint(References(setOf(a))); got != "[{ConfigMap b} {ConfigMap a}]" {
		t.Errorf("the set follows %s", got)
	}
}

func TestRollbackKeepsEachAlternativesOwnSecrets(t *testing.T) {
	content := func(image, password string) string {
		return named(image) + "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: " + password + "}}"
	}
	team := func(name, source string) string {
		return fmt.Sprintf("{clusterSelector: {matchLabels: {team: %s}}, source: {configMap: {name: %s}}},", name, source)
	}
	good := take(t, Sources{Reader: configMaps{text: map[string]string{"a": content("one", "a1"), "b": content("one", "b1"), "c": content("one", "c1")}}},
		addonOf(t, "{name: app, alternatives: ["+team("a", "a")+team("b", "b")+team("c", "c")+"]}")).Over(nil)
	bad := take(t, Sources{Reader: configMaps{text: map[string]string{"a": content("two", "a2"), "b-next": content("two", "b2"), "d": content("two", "d2")}}},
		addonOf(t, "{name: app, alternatives: ["+team("b", "b-next")+team("a", "a")+team("d", "d")+"]}")).Over(good)
	for i, form := range bad.Back(good).Addons[0].forms() {
		if got, want := string(form.Files["all"]), content("one", []string{"a2", "b2", "c1"}[i]); got != want {
			t.Errorf("alternative %d has\n%s\nwant\n%s", i, got, want)
		}
	}
}

func TestFaultyAlternativesAreRefused(t *testing.T) {
	const source = "source: {configMap: {name: a}}"
	for alternative, want := range map[string]string{
		source:                                               "alternatives[0] has no condition",
		`kubernetesVersion: "1.31"`:                          "alternatives[0].source must not be a path, or empty",
		`kubernetesVersion: latest, ` + source:               "kubernetesVersion is not a version or a range",
		`kubernetesVersion: "1.31.2+k3s1", ` + source:        "kubernetesVersion has a suffix",
		`clusterSelector: {}, ` + source:                     "clusterSelector is empty",
		`clusterSelector: {matchLabels: {a: "*"}},` + source: "clusterSelector is not valid",
		`kubernetesVersion: "1.31", source: {secret: {name: "${cluster.labels.x}"}}`: "under the add-on's alternatives",
		`kubernetesVersion: "1.31", source: {secret: {name: "${vars.live}"}}`:        "would come from the cluster",
	} {
		a := addonOf(t, `{name: app, varsFrom: [{name: live, kind: ConfigMap, object: a/b, field: data.x}], alternatives: [{`+alternative+"}]}")
		_, problems := Validate(setOf(a), "set", nil)
		if len(problems) != 1 || !strings.Contains(problems[0].Message+problems[0].Hint, want) {
			t.Errorf("%s: got %v, want %q", alternative, problems, want)
		}
	}
}
