package addon

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/test/remote"
)

// offlineChart is an attempt at a chart with one template.
func offlineChart(t *testing.T, template string) *attempt {
	t.Helper()
	var s Source
	s.Name, s.Path = "app", t.TempDir()
	remote.Tree{"Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n", "templates/a.yaml": template}.Write(t, s.Path)
	return newAttempt(t.Context(), s, Settings{Namespace: "default", InventoryNamespace: "kube-system"}, target{reader: discover.New(nil, nil, discover.Overrides{})})
}

func TestPasswordIsMaskedAndGuardedUnderARandomName(t *testing.T) {
	l := offlineChart(t, `{{ $p := randAlpha 20 }}{{ $n := randAlpha 9 | lower }}
{apiVersion: v1, kind: Secret, metadata: {name: {{ $n }} }, stringData: {password: {{ $p }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $n }} }, data: {password: {{ $p }}, plain: text}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ $n }} }}`).load()
	if !l.input.Loaded("app") {
		t.Fatal(l.input.Unloaded)
	}
	guarded := func(g generated.Guard) bool { return g.Object.Is(object.Secret) && g.Name() == "password" }
	if guards := l.input.Sources["app"].Guards; !slices.ContainsFunc(guards, guarded) {
		t.Errorf("the password is not among the guards %v", guards)
	}
	p, _ := l.input.Order(plan.Offline)
	var got []string
	for _, s := range p.Steps {
		if s.Barrier == "" && s.Role == plan.Stated {
			got = append(got, fmt.Sprint(s.ID.Kind, " ", object.Map(s.Shown(), "data"), " masked:", s.Public != nil))
		}
	}
	for _, want := range []string{
		"Secret map[password:(hidden)] masked:false",
		"ConfigMap map[password:(hidden) plain:text] masked:true",
		"ServiceAccount map[] masked:false",
	} {
		if !strings.Contains(strings.Join(got, "\n"), want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDecoysLeaveAnUnreadStoreAlone(t *testing.T) {
	a := offlineChart(t, "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {p: {{ randAlpha 9 }} }}")
	if decoys, _ := a.renderDecoys(a.env(false)); len(decoys) != 1 || a.storeSecret() != nil {
		t.Errorf("got the decoys %v and the store %v", decoys, a.generatedData())
	}
}

func TestNoDecoyKeyIsApplied(t *testing.T) {
	l := offlineChart(t, `{{ $ca := genCA "ca" 9 }}{{ $leaf := genSignedCert "leaf" nil nil 9 $ca }}
{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {ca: {{ b64enc $ca.Key }}, leaf: {{ b64enc $leaf.Key }} }}`).load()
	keys := decoded(object.Map(l.input.Stated("app")[0].Content(), "data"))
	for _, name := range []string{"ca", "leaf"} {
		block, _ := pem.Decode([]byte(keys[name]))
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err != nil || key.N.BitLen() != 2048 {
			t.Errorf("the key %s does not have 2048 bits; error: %v", name, err)
		}
	}
}
