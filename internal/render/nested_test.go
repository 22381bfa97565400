package render_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/test/remote"
)

// gathered renders the folder app with what it names, and returns each object with its place, or the errors.
func gathered(t *testing.T, files remote.Tree) string {
	t.Helper()
	t.Chdir(t.TempDir())
	files.Write(t, ".")
	spec := render.Spec{Path: "app"}
	spec.Name = "app"
	nested, problems := render.Gather(t.Context(), spec, &fetch.Fetcher{})
	if len(problems) > 0 {
		return problems.Error()
	}
	spec.Nested = nested
	out, findings := render.Render(t.Context(), spec, render.Env{Values: facts.Values{Fact: facts.Map[string](nil), Var: facts.Map(map[string]any{"n": "3"})}})
	var lines []string
	for _, o := range out.Objects {
		data, err := json.Marshal(o.Object["data"])
		must(t, err)
		lines = append(lines, fmt.Sprint(o.Pos, " ", o.ID().Ref(), " ", string(data)))
	}
	return strings.Join(append(lines, findings.Errors.Error()), "\n")
}

func TestWhatASourceNamesIsFetched(t *testing.T) {
	repo, files, charts, registry := remote.NewGit(t), remote.NewFiles(t), remote.NewHelm(t), remote.NewRegistry(t)
	remote.Setenv(t, repo.Env(""))
	private := t.TempDir()
	remote.Tree{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": configMap}.Write(t, private)
	climb := strings.Repeat("../", 30) + private[1:]
	repo.Commit(remote.Tree{
		"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap, "overlay/kustomization.yaml": "{namePrefix: p-, resources: [../base]}",
		"loop/kustomization.yaml":  "resources: ['" + repo.Repo + "//loop']",
		"climb/kustomization.yaml": "resources: [" + climb + "]", "peek/kustomization.yaml": "configMapGenerator: [{name: a, files: [" + filepath.Join(climb, "a.yaml") + "]}]",
		"pry/kustomization.yaml": fmt.Sprintf("helmCharts: [{name: db, repo: %q, valuesFile: %s/a.yaml}]", charts.URL, private),
	})
	repo.Run("tag", "v1")
	chart := remote.Tree{"values.yaml": "size: 1", "templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Chart.Name }}-{{ .Chart.Version }}"}, data: {size: "{{ .Values.size }}"}}`}
	charts.PushChart("db", "1.0.0", chart)
	charts.PushChart("db", "1.1.0", chart)
	registry.PushChart("cache", "2.0.0", chart)
	kustomized := func(format string, args ...any) remote.Tree {
		return remote.Tree{"app/kustomization.yaml": fmt.Sprintf(format, args...), "shared/a.yaml": configMap, "shared/app.env": "k=v"}
	}
	const parent = "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: "
	needing := func(format string, args ...any) remote.Tree {
		return remote.Tree{"app/Chart.yaml": parent + fmt.Sprintf(format, args...), "app/values.yaml": "{db: {size: 2}, use: false}"}
	}
	with := func(files remote.Tree, name, content string) remote.Tree {
		files[name] = content
		return files
	}
	for name, c := range map[string]struct {
		files remote.Tree
		want  string
	}{
		"a remote base":           {kustomized("resources: ['%s//overlay?ref=v1']", repo.Repo), repo.Repo + "@v1/base/a.yaml:1 p-a"},
		"two folders of a branch": {kustomized("resources: ['%[1]s/overlay', '%[1]s/base']", repo.Repo), ":1 a null\n" + repo.Repo + "/base/a.yaml:1 p-a"},
		"a remote file":           {kustomized("resources: [%q]", files.Put("a.yaml", []byte(configMap))), files.URL + "/a.yaml:1 a"},
		"one with no extension":   {kustomized("resources: [%q]", files.Put("org/install", []byte(configMap))), ":1 a null"},
		"a page, not a file":      {kustomized("resources: [%q]", files.Put("org/login", []byte("<html>"))), "kustomization.yaml:1: the kustomization names a remote base or file: fetching"},
		"a generator's file":      {kustomized("configMapGenerator: [{name: g, files: [%[1]q, 'k=%[1]s']}]", files.Put("x.conf", []byte("x"))), `{"k":"x","x.conf":"x"}`},
		"a missing ref":           {kustomized("\nresources: ['%s//base?ref=v9']", repo.Repo), `app/kustomization.yaml:2: the kustomization names a remote base or file: fetching ` + repo.Repo + `: the repository has no branch or tag "v9"`},
		"a local repository":      {kustomized("resources: ['file://%s//base']", repo.Dir), "not a valid https:// address"},
		"a cycle":                 {kustomized("resources: ['%s//loop']", repo.Repo), "the kustomization cannot be built"},
		"a base that climbs out":  {kustomized("resources: ['%s//climb']", repo.Repo), "it leads outside the source"},
		"a file that climbs out":  {kustomized("resources: ['%s//peek']", repo.Repo), "it leads outside the source"},
		"values that climb out":   {kustomized("resources: ['%s//pry']", repo.Repo), "it leads outside the source"},
		"a file beside":           {kustomized("resources: [../shared/a.yaml]"), "shared/a.yaml:1 a"},
		"an env file beside":      {kustomized("configMapGenerator: [{name: g, envs: [../shared/app.env]}]"), `{"k":"v"}`},
		"a plugin's address":      {kustomized("transformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: %q}']", files.URL+"/a.yaml"), "in a place where it is not fetched"},

		"an inflated chart":     {kustomized("helmCharts: [{name: db, repo: %q, version: 1.0.0, valuesInline: {size: '${vars.n}'}}]", charts.URL), charts.URL + `/db/templates/a.yaml db-1.0.0 {"size":"3"}`},
		"an escape in values":   {kustomized("helmCharts: [{name: db, repo: %q, valuesInline: {size: '$${vars.n}'}}]", charts.URL), `db-1.1.0 {"size":"${vars.n}"}`},
		"no chart home":         {kustomized("helmCharts: [{name: db}]"), "app/kustomization.yaml:1: helmCharts: the chart db has no repo"},
		"a dependency":          {needing("[{name: db, version: ^1, repository: %q}]", charts.URL), `db-1.1.0 {"size":"2"}`},
		"one in a registry":     {needing("[{name: cache, version: 2.x, repository: %q}]", registry.Repo), `cache-2.0.0 {"size":"1"}`},
		"one that is off":       {with(needing("[{name: db, version: ^1, repository: %q, condition: use}]", charts.URL), "app/templates/a.yaml", configMap), "app/templates/a.yaml a null\n"},
		"two aliases":           {needing("[{name: db, version: 1.0.0, repository: %[1]q, alias: old}, {name: db, version: 1.1.0, repository: %[1]q, alias: young}]", charts.URL), "old-1.0.0"},
		"Chart.lock":            {with(needing("[{name: db, version: ^1, repository: '@ours'}]"), "app/Chart.lock", fmt.Sprintf("dependencies: [{name: db, version: 1.0.0, repository: %q}]", charts.URL)), "db-1.0.0"},
		"an outdated lock":      {with(needing("[{name: db, version: ^1.1, repository: %q}]", charts.URL), "app/Chart.lock", fmt.Sprintf("dependencies: [{name: db, version: 1.0.0, repository: %q}]", charts.URL)), "db-1.1.0"},
		"an unknown repository": {needing("[{name: db, version: ^1, repository: '@ours'}]"), "app/Chart.yaml: the dependency db: fetching chart db from @ours: no Helm repository has that name"},
		"a folder beside": {with(needing("[{name: lib, version: 1.0.0, repository: 'file://../lib'}]"), "lib/Chart.yaml",
			fmt.Sprintf("{apiVersion: v2, name: lib, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, repository: %q}]}", charts.URL)), "db-1.0.0"},
		"its own folder": {needing("[{name: app, version: 1.0.0, repository: 'file://.'}]"), "leads back to itself"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := gathered(t, c.files); !strings.Contains(got, c.want) || (name == "one that is off" && strings.Contains(got, "db-")) {
				t.Errorf("got\n%s\nwant %s", got, c.want)
			}
		})
	}
}
