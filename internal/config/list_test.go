package config_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/test/remote"
)

const staged = header + `vars: {tier: small, monitoring: "false", versions: {dns: 1.10}}
environments:
  prod: {context: big, vars: {monitoring: "true", versions: {dns: 2.0}}, varsFiles: [{path: prod.env, optional: true}]}
  staging:
include: [{path: local, optional: true}]
addons:
- name: dns
  source: {helm: {repo: "https://example.com", chart: dns, version: "${vars.versions.dns}"}}
  valuesFiles: [values.yaml, {path: "${vars.tier}.yaml", optional: true}]
- name: monitoring
  enabled: ${vars.monitoring:bool}
  source: {path: "${vars.tier}"}
`

func summary(list *config.List) string {
	parts := []string{list.Environment + "@" + list.Context}
	for _, e := range list.Entries {
		switch {
		case e.Disabled:
			parts = append(parts, "no "+e.Name)
		case e.Source.Helm != nil:
			parts = append(parts, e.Name+" "+e.Source.Helm.Version)
		default:
			parts = append(parts, e.Name+" "+e.Dir()+"/"+e.Source.Path)
		}
	}
	return strings.Join(parts, ", ")
}

func TestLoad(t *testing.T) {
	one := func(fields string) remote.Tree {
		return remote.Tree{"garboard.yaml": header + "addons:\n- {name: a, " + fields + "}\n"}
	}
	including := func(inner string) remote.Tree {
		return remote.Tree{"garboard.yaml": staged, "local/garboard.yaml": header + inner}
	}
	for name, c := range map[string]struct {
		files             remote.Tree
		environment, want string
	}{
		"no environment":       {remote.Tree{"garboard.yaml": staged}, "", "default@, dns 1.10, no monitoring"},
		"one that is empty":    {remote.Tree{"garboard.yaml": staged}, "staging", "staging@, dns 1.10, no monitoring"},
		"one with a file":      {remote.Tree{"garboard.yaml": staged, "prod.env": "tier=large"}, "prod", "prod@big, dns 2.0, monitoring ./large"},
		"one that is misspelt": {remote.Tree{"garboard.yaml": staged}, "prdo", `garboard.yaml:4: there is no environment "prdo". Did you mean "prod"?`},
		"a broken file":        {remote.Tree{"garboard.yaml": staged, "prod.env": "tier"}, "prod", "prod.env:1: the line is not NAME=VALUE"},
		"the includer's variables win": {
			including("vars: {tier: own, x: inner}\naddons: [{name: b, dependsOn: [dns], source: {path: '${vars.tier}-${vars.x}'}}]"), "", "default@, b local/small-inner, dns",
		},
		"an included environment":  {including("environments: {edge: {context: far}}"), "edge", "edge@far, dns 1.10"},
		"a name in two files":      {including("addons: [{name: dns, source: {path: a}}]"), "", `garboard.yaml:9: the name "dns" is taken by the add-on at local/garboard.yaml:3`},
		"an unknown dependency":    {including("addons: [{name: b, dependsOn: [dsn], source: {path: a}}]"), "", `local/garboard.yaml:3: dependsOn names "dsn"`},
		"a list within itself":     {including("include: [..]"), "", "local/garboard.yaml:3: garboard.yaml is part of this list already"},
		"a list that is missing":   {including("include: [gone.yaml]"), "", "local/garboard.yaml:3: local/gone.yaml: no such file"},
		"an empty version":         {one(`vars: {v: ""}, source: {git: {url: "https://example.com/a", ref: "${vars.v}"}}`), "", ":4: addons[0].source.git.ref is empty once"},
		"an address that is wrong": {one(`vars: {v: "http://a"}, source: {url: "${vars.v}"}`), "", "must start with https://"},
		"a source from a cluster":  {one(`varsFrom: [{kind: Secret, object: a/b}], source: {path: "${vars.v}"}`), "", "is needed before the cluster is asked"},
		"a switch that is neither": {one(`vars: {v: maybe}, enabled: "${vars.v}", source: {path: a}`), "", ":4: enabled is neither true nor false"},
		"a switch in YAML 1.1":     {one(`enabled: no, source: {path: "${vars.undefined}"}`), "", "@, no a"},
		"a mistyped option":        {one(`valuesFiles: [{path: a, optinal: true}], source: {path: a}`), "", `Did you mean "optional"?`},
		"labels with no namespace": {one(`namespaceLabels: {a: b}, source: {path: a}`), "", "namespaceLabels needs a namespace"},
		"a source from a Secret": {
			remote.Tree{"garboard.yaml": header + "varsFiles: [s.yaml]\naddons: [{name: a, source: {path: '${vars.v}'}}]", "s.yaml": "{apiVersion: v1, kind: Secret, metadata: {}, stringData: {v: a}}"},
			"", "${vars.v} is secret",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			c.files.Write(t, ".")
			list, findings := config.Load(t.Context(), "garboard.yaml", config.Options{Environment: c.environment})
			got := findings.Errors.Error()
			if list != nil {
				got = summary(list)
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestLoadEveryCoversWhatAnyClusterMayGet(t *testing.T) {
	t.Chdir(t.TempDir())
	remote.Tree{"garboard.yaml": header + `environments: {a: {vars: {v: one}}, b: {vars: {v: two}}}
addons:
- {name: gpu, enabled: "${cluster.labels.gpu:bool:-false}", source: {path: "${vars.v}"}}
`}.Write(t, ".")
	lists, problems := config.LoadEvery(t.Context(), "garboard.yaml", config.Options{})
	if len(lists) != 2 || len(problems) > 0 || summary(lists[0])+"; "+summary(lists[1]) != "a@, gpu ./one; b@, gpu ./two" {
		t.Errorf("%d lists: %v", len(lists), problems)
	}
}

func TestSet(t *testing.T) {
	const addons = `, environments: {prod: {vars: {v: "2"}}}, addons: [{name: a, source: {helm: {repo: "https://example.com", chart: a, version: "${vars.v}"}}}]}`
	for text, want := range map[string]string{
		`{vars: {v: "1"}` + addons:                                       "version 1",
		`{vars: {v: "1"}, environment: prod` + addons:                    "version 2",
		`{vars: {v: "1"}, environment: prdo` + addons:                    `Did you mean "prod"?`,
		`{vars: {v: "1"}, environment: "${cluster.labels.env}"` + addons: "a cluster may only choose among the sources that its set lists",
		`{vars: {v: 1.10}` + addons:                                      "vars.v is not text, a list or a map. Put it in quotes",
		`{addons: [{name: a, enabled: 3, valuesFiles: [3]}]}`:            "must be true, false or a reference",
	} {
		var spec v1alpha1.AddonSetSpec
		if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		file, problems := config.OfSet(spec, "set", nil)
		got := problems.Error()
		if len(problems) == 0 {
			got = fmt.Sprint("version ", file.Addons.Addons[0].Source.Helm.Version)
		}
		if !strings.Contains(got, want) || len(problems) == 0 && spec.Addons[0].Source.Helm.Version != "${vars.v}" {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
