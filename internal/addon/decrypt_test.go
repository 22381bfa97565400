package addon_test

import (
	"fmt"
	"strings"
	"testing"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/internal/sops"
	"garboard.dev/garboard/test/remote"
	"garboard.dev/garboard/test/sealed"
)

func TestNamesMayBeChosenByAnEncryptedValueButNotMadeOfOne(t *testing.T) {
	key := sealed.NewAge(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SOPS_AGE_KEY", key.Identity)
	values := key.Encrypt(t, "v.yaml", "", "{mode: replication, host: db.example.org}")
	const when = `{{ if eq .Values.mode "replication" }}%s{{ else }}single{{ end }}`
	for name, refused := range map[string]bool{
		fmt.Sprintf(when, "primary"):            false,
		fmt.Sprintf(when, "{{ .Values.host }}"): true,
		`{{ .Values.host | replace "." "-" }}`:  true,
		`{{ .Values.host | sha256sum }}`:        true,
	} {
		dir := t.TempDir()
		remote.Tree{
			"v.yaml": values, "chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
			"chart/templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: x-" + name + "\ndata: {host: {{ .Values.host }}}",
		}.Write(t, dir)
		source := addon.Source{Spec: render.Spec{Path: dir + "/chart", BaseDir: dir}, Keys: sops.Local()}
		source.Name, source.ValuesFiles = "app", []v1alpha1.File{{Path: "v.yaml"}}
		input := addon.NewLoader([]addon.Source{source}, addon.Settings{}).Offline(t.Context())
		shown := input.Errors("app").Error()
		for _, m := range input.Manifests {
			shown += fmt.Sprint(m.Public)
		}
		if strings.Contains(shown, "Names cannot be masked") != refused || refused == input.Loaded("app") || strings.Contains(shown, "example") {
			t.Errorf("%s: %s", name, shown)
		}
	}
}
