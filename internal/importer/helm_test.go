package importer_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/importer/helm"
)

func storedRelease(name string, revision int, status, more string) helm.Stored {
	text := fmt.Sprintf(`{"name": %q, "namespace": "ns", "version": %d, "info": {"status": %q}, "chart": {"metadata": {"name": "app", "version": "1.0.%[2]d"},
		"files": [{"name": "../escape", "data": ""}]}%[4]s}`, name, revision, status, more)
	return helm.Stored{Place: fmt.Sprint(name, ".v", revision), Data: []byte(base64.StdEncoding.EncodeToString([]byte(text)))}
}

func TestHelmTakesTheDeployedRevision(t *testing.T) {
	secret := `kind: Secret\napiVersion: v1\nmetadata: {name: s}\nstringData: {k: odd-value}`
	out := helm.Import(t.Context(), &importer.Checkout{}, []helm.Stored{
		storedRelease("web", 3, "failed", `, "config": {"v": "bad"}`),
		storedRelease("web", 2, "deployed", `, "config": {"v": "odd-value", "set": 2000000, "file": 3000000}, "manifest": "a: 2000000 3e+06\n---\n`+secret+`"`),
		storedRelease("umbrella", 1, "deployed", `, "manifest": "# Source: app/charts/db/templates/a.yaml\n`+secret+`"`),
		storedRelease("gone", 1, "uninstalled", ""), {Place: "damaged", Data: []byte("H4sI")},
	}, helm.Places{}).Output("/out", "")
	var files []string
	for _, file := range out.Files {
		files = append(files, file.Name+":\n"+string(file.Data))
	}
	wantAll(t, "the files", strings.Join(files, "\n"), "values/web.yaml:\nfile: 3000000\nset: ${vars.integer:int:-2000000} # An integer, as from --set", "undefined.\nv: odd-value\n", "version: 1.0.2",
		"sources/umbrella/secrets.frozen.yaml:\n- apiVersion: v1\n  data:\n    k: \"\"", "!k: odd-value", "!escape", "!gone")
	(&repository{t: t, notes: out.Notes}).notesOf("hand web.v3 the last revision of ns/web is failed, and revision 2 is imported", "secret /out/values/web.yaml:3",
		"hand umbrella.v1 chart app 1.0.1 is in none of the places", "dropped gone.v1", "hand damaged this is not a release")
}
