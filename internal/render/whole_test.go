package render_test

import (
	"strings"
	"testing"

	"garboard.dev/garboard/test/remote"
)

func TestNoObjectIsDroppedSilently(t *testing.T) {
	const (
		blockList = "apiVersion: x/v1\nkind: BlockList\nmetadata: {name: b}\n"
		second    = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}`
		asList    = "app/a.yaml:5: Kustomize takes BlockList b for a list"
		unread    = "Kustomize does not read as far as ConfigMap b"
	)
	built := func(text string) remote.Tree { return kustomized("resources: [a.yaml]", "a.yaml", text) }
	for name, c := range map[string]struct {
		files remote.Tree
		want  string
	}{
		"in a chart":              {charted("", blockList+"items: []"), `"items":[],"kind":"BlockList"`},
		"hook on a List":          {charted("", "{kind: List, metadata: {annotations: {helm.sh/hook: test}}, items: ["+second+"]}"), `"helm.sh/hook":"test"`},
		"hook on a List of text":  {charted("", "{kind: List, metadata: {annotations: {helm.sh/hook: test}}, items: [a]}"), "expected an object, but found text"},
		"empty items":             {built(configMap + "---\n" + blockList + "items: []"), asList},
		"items that are text":     {built(configMap + "---\n" + blockList + "items: [a]"), asList},
		"no items":                {built(blockList), `"kind":"BlockList"`},
		"real List":               {built("{apiVersion: v1, kind: List, items: [" + second + "]}"), `"name":"b"`},
		"JSON in a row":           {built(strings.Replace(second, `"b"`, `"a"`, 1) + "\n" + second), "app/a.yaml:2: " + unread},
		"after an end marker":     {built(configMap + "...\n" + second), "app/a.yaml:5: " + unread},
		"CR line endings":         {built(strings.ReplaceAll(configMap+"---\n"+second, "\n", "\r")), "app/a.yaml:5: " + unread},
		"deleted by a patch":      {kustomized("{resources: [a.yaml], patches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, $patch: delete}'}]}", "a.yaml", configMap+"---\n"+second), `"name":"b"}}` + "\n\n"},
		"only a generator's text": {kustomized("configMapGenerator: [{name: a, files: [a.yaml]}]", "a.yaml", blockList+"items: []"), `"kind":"ConfigMap"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			if got := rendered(t, "", c.files); !strings.Contains(got, c.want) {
				t.Errorf("got\n%s\nwant %s", got, c.want)
			}
		})
	}
}

func TestLocalEntriesThatLookRemote(t *testing.T) {
	const applied, refused = `"kind":"ConfigMap"`, "names a remote base"
	for entry, c := range map[string]struct {
		files remote.Tree
		want  string
	}{
		"app@v2":                      {remote.Tree{"app/app@v2/kustomization.yaml": "resources: [a.yaml]", "app/app@v2/a.yaml": configMap}, applied},
		"app@v2/base/a.yaml":          {remote.Tree{"app/app@v2/base/a.yaml": configMap}, applied},
		"app@missing.yaml":            {remote.Tree{}, "no such file"},
		"git@127.0.0.1/org/bad.yaml":  {remote.Tree{"app/git@127.0.0.1/org/bad.yaml": "a: [b"}, "bad.yaml:1"},
		"git@127.0.0.1/org/repo":      {remote.Tree{"app/git@127.0.0.1/org/repo/kustomization.yaml": "resources: []"}, refused},
		"git@127.0.0.1:org/repo":      {remote.Tree{}, refused},
		"git@127.0.0.1/org/none.yaml": {remote.Tree{}, refused},
	} {
		t.Chdir(t.TempDir())
		c.files["app/kustomization.yaml"] = "resources: ['" + entry + "']"
		if got := rendered(t, "", c.files); !strings.Contains(got, c.want) {
			t.Errorf("%s: got\n%s\nwant %s", entry, got, c.want)
		}
	}
}

func TestObjectsKeepTheirFilesWhenAnnotationsAreCopied(t *testing.T) {
	t.Chdir(t.TempDir())
	got := rendered(t, "exclude: [{file: b.yaml}]", remote.Tree{
		"app/kustomization.yaml": "{resources: [a.yaml, b.yaml], replacements: [{source: {name: b, fieldPath: metadata.annotations}, " +
			"targets: [{select: {name: a}, fieldPaths: [data], options: {create: true}}]}]}",
		"app/a.yaml": configMap,
		"app/b.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: b, annotations: {team: x}}}",
	})
	if !strings.Contains(got, `"data":{"team":"x"}`) || !strings.Contains(got, "skipped b: it is excluded") {
		t.Errorf("got\n%s", got)
	}
}
