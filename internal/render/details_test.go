package render_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/internal/variables"
	"garboard.dev/garboard/test/remote"
)

const details = `{
"object": {"metadata": {"labels": {"a.b/c": "dotted"}}, "spec": {"ranges": ["v4", "v6"], "port": 6443}},
"variables": {"key": "word", "on": true, "off": false, "net": {"id": "n-1"},
  "ref": "${vars.password}", "half": "$", "rest": "{vars.password}", "spelt": "\"\\x24{vars.password}\"",
  "flux": "${password} $$", "action": "{{ .vars.password }}", "name": "x:-${vars.password}"}}`

// withDetails renders the folder app. It returns the data of its first object or else the errors, and what was asked of the cluster.
func withDetails(t *testing.T, options string, files remote.Tree) (result, asked string) {
	t.Helper()
	t.Chdir(t.TempDir())
	files.Write(t, ".")
	spec := render.Spec{Path: "app", BaseDir: "."}
	spec.Name = "app"
	must(t, yaml.UnmarshalStrict([]byte(options), &spec.Addon))
	all, _ := facts.DecodeDetail(details).(map[string]any)
	var questions []string
	fact := func(question string) (string, error) {
		questions = append(questions, question)
		ask, name := facts.CutAsk(question)
		value := variables.Within(all, name)
		switch {
		case name == "podCIDR":
			return "10.0.0.0/8,fd00::/48", nil
		case value == nil && ask == facts.Required:
			return "", new(diag.Needs(diag.Waiting, diag.ValueMissing, name))
		}
		return ask.Answer(value), nil
	}
	out, findings := render.Render(t.Context(), spec, render.Env{Values: facts.Values{Fact: fact, Var: facts.Map(map[string]any{"password": "hunter2", "m.word": "picked"})}})
	asked = strings.Join(slices.Compact(questions), " ")
	if len(findings.Errors) > 0 {
		return findings.Errors[0].Message, asked
	}
	text, err := json.Marshal(out.Objects[0].Object["data"])
	must(t, err)
	return string(text), asked
}

func TestOnlyTheDetailsInUseAreRead(t *testing.T) {
	for text, want := range map[string][2]string{
		`${cluster.object.spec.port:int}`:                                                {`6443`, "object.spec.port"},
		`${cluster.object.spec.ranges}`:                                                  {`["v4","v6"]`, "object.spec.ranges"},
		`${cluster.object.metadata.labels.a.b/c}`:                                        {`"dotted"`, "object.metadata.labels.a.b/c"},
		`${cluster.variables.none:-small}`:                                               {`"small"`, "?variables.none"},
		`${cluster.podCIDRs}`:                                                            {`["10.0.0.0/8","fd00::/48"]`, "podCIDR"},
		`${cluster.podCIDRs.1} ${cluster.podCIDRs.2:-none}`:                              {`"fd00::/48 none"`, "podCIDR"},
		`${vars.m.${cluster.variables.key}} ${vars.m.${cluster.variables.net.id}:-none}`: {`"picked none"`, "variables.key variables.net.id"},
		`{{ last .cluster.podCIDRs }}`:                                                   {`"fd00::/48"`, "podCIDR"},
		`{{ add .cluster.object.spec.port 1 }}`:                                          {`6444`, "object.spec.port"},
		`{{ .cluster.object.spec.ranges | join "," }}`:                                   {`"v4,v6"`, "object.spec.ranges"},
		`{{ index .cluster.object.spec.ranges 1 }}`:                                      {`"v6"`, "object.spec.ranges.1"},
		`{{ index .cluster.object.metadata.labels "a.b/c" }}`:                            {`"dotted"`, "object.metadata.labels.a.b/c"},
		`{{ $c := .cluster.object }}{{ $c.spec.port }}`:                                  {`6443`, "object.spec.port"},
		`{{ with .cluster.variables.net }}{{ .id }}{{ end }}`:                            {`"n-1"`, "!variables.net variables.net.id"},
		`{{ with .cluster.variables.net }}{{ toJson . }}{{ end }}`:                       {`{"id":"n-1"}`, "!variables.net variables.net"},
		`{{ if .cluster.variables.off }}a{{ else }}b{{ end }}`:                           {`"b"`, "!variables.off"},
		`{{ if and .cluster.variables.on .cluster.variables.x }}a{{ end }}z`:             {`"z"`, "?variables.on ?variables.x"},
		`{{ .cluster.variables.x | default "d" }}`:                                       {`"d"`, "?variables.x"},
		`{{ hasKey .cluster.object.metadata.annotations "k" }}`:                          {`false`, "?object.metadata.annotations"},
	} {
		got, asked := withDetails(t, "template: true", remote.Tree{"app/a.yaml": configMap + "data: " + text})
		if got != want[0] || asked != want[1] {
			t.Errorf("%s gives %s and asks %q, want %s and %q", text, got, asked, want[0], want[1])
		}
	}
}

func TestDetailThatIsNotSetIsWaitedFor(t *testing.T) {
	for _, text := range []string{
		`${cluster.variables.x}`, `{{ .cluster.variables.x }}`, `{{ .cluster.variables.x | quote }}`, `{{ range .cluster.variables.x }}{{ end }}`,
		`{{ or .cluster.variables.off .cluster.variables.x }}`, `{{ $x := .cluster.variables.x }}{{ $x }}`, `{{ index .cluster.variables "x" }}`,
	} {
		if got, _ := withDetails(t, "template: true", remote.Tree{"app/a.yaml": configMap + "data: " + text}); !strings.HasPrefix(got, "needs variables.x") {
			t.Errorf("%s gives %s", text, got)
		}
	}
}

func TestTextFromAClusterIsNotExpandedAgain(t *testing.T) {
	const printsValue = configMap + "data: {{ toJson .Values.v }}"
	for text, want := range map[string]string{
		`${cluster.variables.ref}`:                                   `"${vars.password}"`,
		`${cluster.variables.action}`:                                `"{{ .vars.password }}"`,
		`{{ .cluster.variables.ref }}`:                               `"${vars.password}"`,
		`{{ .cluster.variables.ref | b64enc | b64dec }}`:             `"${vars.password}"`,
		`{{ .cluster.variables.half }}{{ .cluster.variables.rest }}`: `"${vars.password}"`,
		`{{ .cluster.variables.flux }}`:                              `"${password} $$"`,
		`{{ .cluster.variables.half }}${vars.password}`:              `"$hunter2"`,
		`{{ .cluster.variables.x | default "${vars.password}" }}`:    `"hunter2"`,
		`{{ "a" }} $${vars.password}`:                                `"a ${vars.password}"`,
	} {
		inline, err := json.Marshal(text)
		must(t, err)
		for way, c := range map[string]struct {
			options string
			files   remote.Tree
		}{
			"a manifest":    {"", remote.Tree{"app/a.yaml": configMap + "data: " + text}},
			"a values file": {"valuesFiles: [v.yaml]", remote.Tree{"app/Chart.yaml": chart, "app/templates/a.yaml": printsValue, "v.yaml": "v: " + text}},
			"values":        {"values: {v: " + string(inline) + "}", remote.Tree{"app/Chart.yaml": chart, "app/templates/a.yaml": printsValue}},
		} {
			if got, _ := withDetails(t, "template: true\nenvsubst: true\n"+c.options, c.files); got != want {
				t.Errorf("in %s, %s gives %s, want %s", way, text, got, want)
			}
		}
	}
	for text, want := range map[string]string{
		`{{ .cluster.variables.spelt }}`:            `"${vars.password}"`,
		`{"{{ .cluster.variables.ref }}": a}`:       `{"${vars.password}":"a"}`,
		`{{ index .vars .cluster.variables.name }}`: `${vars.x:-${vars.password}} is not defined`,
	} {
		if got, _ := withDetails(t, "template: true", remote.Tree{"app/a.yaml": configMap + "data: " + text}); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}
