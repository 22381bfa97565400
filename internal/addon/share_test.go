package addon

import (
	"reflect"
	"testing"

	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/plan"
)

// onTwoClusters loads one source twice, and returns the manifests by name.
func onTwoClusters(t *testing.T, first *attempt) (clusters [2]map[string]*plan.Manifest) {
	t.Helper()
	for i := range clusters {
		l := newAttempt(t.Context(), first.asGiven, first.settings, target{reader: discover.New(nil, nil, discover.Overrides{})}).load()
		if !l.input.Loaded("app") {
			t.Fatal(l.input.Unloaded)
		}
		clusters[i] = map[string]*plan.Manifest{}
		for _, m := range l.input.Stated("app") {
			clusters[i][m.Source.GetName()] = m
		}
	}
	return clusters
}

func TestClustersShareObjectsButNothingSecretOrGenerated(t *testing.T) {
	clusters := onTwoClusters(t, offlineChart(t, `{{ $p := randAlpha 20 }}
{apiVersion: v1, kind: Secret, metadata: {name: generated}, stringData: {password: {{ $p }} }}
---
{apiVersion: v1, kind: Secret, metadata: {name: fixed}, stringData: {password: same}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {password: {{ $p }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {k: v}}`))
	for name, want := range map[string]struct{ equal, shared bool }{"generated": {}, "copy": {}, "fixed": {equal: true}, "plain": {true, true}} {
		a, b := clusters[0][name], clusters[1][name]
		if equal, shared := reflect.DeepEqual(a.Content()["data"], b.Content()["data"]), a.Source == b.Source; equal != want.equal || shared != want.shared {
			t.Errorf("%s: equal is %t, and shared is %t", name, equal, shared)
		}
	}
}

func TestRunIsSharedOnlyWithinASourceThatHasNoSecret(t *testing.T) {
	const template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	for name, c := range map[string]struct {
		prepare func(*attempt)
		shared  bool
	}{
		"no secret":         {func(*attempt) {}, true},
		"a secret variable": {func(a *attempt) { a.secret(false)("hunter22") }, false},
		"a decrypted file":  {func(a *attempt) { a.salts["salt"] = true }, false},
		"a Secret's files":  {func(a *attempt) { a.Secret = "uid" }, false},
	} {
		first := offlineChart(t, template)
		c.prepare(first)
		first.load()
		second := newAttempt(t.Context(), first.asGiven, first.settings, first.target)
		second.load()
		// Another set has a Source of its own, even for the same files.
		other := first.asGiven
		other.Charts, other.pool = nil, nil
		tenant := newAttempt(t.Context(), other, first.settings, first.target)
		tenant.load()
		if shared := second.runs[0] == first.runs[0]; shared != c.shared || tenant.runs[0] == first.runs[0] {
			t.Errorf("%s: shared with its set is %t, and with another %t", name, shared, tenant.runs[0] == first.runs[0])
		}
	}
}
