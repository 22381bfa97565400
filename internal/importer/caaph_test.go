package importer_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/internal/variables"
	"garboard.dev/garboard/test/remote"
)

// proxy has a selector, a repository and a chart. Spec is more fields, one to a line.
func proxy(name, spec string) string {
	return "apiVersion: addons.cluster.x-k8s.io/v1alpha1\nkind: HelmChartProxy\nmetadata:\n  name: " + name +
		"\nspec:\n  clusterSelector: {matchLabels: {a: b}}\n  repoURL: https://charts.example.com\n  chartName: web\n  " + strings.ReplaceAll(spec, "\n", "\n  ")
}

func (r *repository) sets() string {
	r.t.Helper()
	data, err := os.ReadFile("out/addonsets.yaml")
	if err != nil {
		r.t.Fatal(err)
	}
	return string(data)
}

const sampleCluster = `
Cluster:
  metadata: {name: east, labels: {example.com/tier: gold}}
  spec:
    clusterNetwork: {pods: {cidrBlocks: [10.0.0.0/16, "fd00::/48"]}}
    topology: {variables: [{name: mtu, value: 1400}, {name: flag, value: true}]}
ControlPlane: {spec: {version: v1.34.0, replicas: 3}}
InfraCluster: {spec: {subnets: [{name: a, gateway: {id: g}}, {name: b}]}}`

func TestImportedTemplateGivesTheSameValues(t *testing.T) {
	var sample map[string]any
	if err := yaml.Unmarshal([]byte(sampleCluster), &sample); err != nil {
		t.Fatal(err)
	}
	objects := map[string]any{facts.ClusterObject: sample["Cluster"], facts.ControlPlane: sample["ControlPlane"], facts.Infrastructure: sample["InfraCluster"]}
	values := facts.Values{Fact: func(question string) (string, error) {
		ask, name := facts.CutAsk(question)
		return ask.Answer(variables.Within(objects, name)), nil
	}}
	for _, text := range []string{
		"name: {{ .Cluster.metadata.name }}  \nranges: {{ .Cluster.spec.clusterNetwork.pods.cidrBlocks | join \",\" }}\n",
		"pools:{{range $i, $r := .Cluster.spec.clusterNetwork.pods.cidrBlocks }}\n- {i: {{ $i }}, r: '{{ $r }}', of: {{ $.Cluster.metadata.name }}}{{end}}",
		"\n  a: {{ index .Cluster.metadata.labels \"example.com/tier\" }}\n  b: {{ hasKey .Cluster.metadata.annotations \"x\" }}\n\n",
		"{{- if and .Cluster.spec.endpoint.host .Cluster.spec.endpoint.port }}\nhost: x\n{{- end }}\nn: {{ .ControlPlane.spec.replicas }}",
		"{{ range .Cluster.spec.topology.variables }}{{ if eq .name \"mtu\" }}mtu: {{ sub .value 50 }}{{ end }}{{ end }}",
		"{{ range .InfraCluster.spec.subnets }}\n{{ .name }}: {{ if .gateway }}{{ .gateway.id }}{{ else }}none{{ end }}{{ end }}",
		"{{ $root := . }}{{ with .ControlPlane.spec }}v: {{ semverCompare \">=1.30\" .version }} {{ $root.Cluster.metadata.name }}{{ end }}",
		"{{ define \"n\" }}{{ .Cluster.metadata.name | upper }}{{ end }}a: {{ template \"n\" . }}\nb: {{ (index . \"ControlPlane\").spec.version }} {{ hasKey . \"InfraCluster\" }}",
		`a: {{ index . "Cluster" "metadata" "name" }}`,
		"a: .Cluster {{ \"}} .Cluster\" }} {{/* it's .Values */}}{{ (semver .ControlPlane.spec.version).Minor }}\nb: ${vars.x} ${cluster.name} $HOME\tc",
	} {
		var original strings.Builder
		if err := template.Must(template.New("").Funcs(sprig.TxtFuncMap()).Parse(text)).Execute(&original, sample); err != nil {
			t.Fatal(err)
		}
		wanted, _ := yaml.YAMLToJSON([]byte(original.String())) // A fault shows below.
		r := checkout(t, remote.Tree{
			"in.yaml": proxy("a", fmt.Sprintf("releaseName: a\nvaluesTemplate: %q", text)), "c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
			"c/templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {{ toJson .Values }}}",
		}).imports(0, "caaph", "in.yaml")
		var set v1alpha1.AddonSet
		if err := yaml.UnmarshalStrict([]byte(r.sets()), &set); err != nil {
			t.Fatal(err, r.sets())
		}
		out, findings := render.Render(t.Context(), render.Spec{Addon: set.Spec.Addons[0], Path: "c"}, render.Env{Values: values})
		if len(findings.Errors) > 0 {
			t.Errorf("%v in\n%s", findings.Errors, r.sets())
			continue
		}
		if got, _ := json.Marshal(out.Objects[0].Object["data"]); string(got) != string(wanted) {
			t.Errorf("got %s, want %s, from\n%s", got, wanted, r.sets())
		}
	}
}

func TestCAAPHSettings(t *testing.T) {
	const named = "releaseName: r\n"
	release := func(proxy, cluster, name string) string {
		return fmt.Sprintf("\n---\n{apiVersion: addons.cluster.x-k8s.io/v1alpha1, kind: HelmReleaseProxy, metadata: {name: %s, labels: "+
			"{helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name: %s}}, spec: {releaseName: %[1]s, clusterRef: {name: %[3]s}}}", name, proxy, cluster)
	}
	for name, c := range map[string]struct {
		input      string
		status     int
		sets, note string
	}{
		"plain":               {proxy("a", named+"version: 1.2.3\nnamespace: edge\noptions: {wait: true, timeout: 5m}"), 0, `version: "1.2.3"|namespace: edge|releaseName: r|adopt: true|!postHooksWait|!suspend`, "dropped in.yaml:12 options.timeout"},
		"no wait":             {proxy("a", named+"options: {skipCRDs: true}"), 0, "postHooksWait: false|crds/", "deletionPolicy: Delete"},
		"once":                {proxy("a", named+"reconcileStrategy: InstallOnce"), 0, "createOnly: true|!adopt", "createOnly changes no object"},
		"every cluster":       {strings.Replace(proxy("a", named), "{a: b}", "{}", 1), 0, "operator: DoesNotExist", ""},
		"misspelt selector":   {strings.Replace(proxy("a", named), "matchLabels", "matchLabel", 1), 3, "suspend: true", "hand in.yaml:6 clusterSelector has an unknown key"},
		"version as a number": {proxy("a", named+"version: 1.10"), 3, "suspend: true", "version is not text"},
		"made-up names":       {proxy("a", "") + release("a", "east", "web-1") + release("b", "west", "web-2"), 0, "releases: {east: web-1}|${vars.releases.${cluster.name}:-web}", ""},
		"names not given":     {proxy("a", "") + "\nstatus: {matchingClusters: [{name: east}]}", 3, "suspend: true", "a second time"},
		"perhaps installed":   {proxy("a", ""), 3, "releaseName: web|!suspend", "If it has installed the chart somewhere"},
		"one chart twice":     {docs(proxy("${N}-a", ""), proxy("${N}-b", "")), 0, "!releaseName", ""},
		"clusterctl":          {docs("a: {b: ${X}}", proxy("${N}-a", "version: ${V:=1.0}\nvaluesTemplate: |\n  a: \"${I:-\"\"}\" ")), 0, `name: "${N}-a"|"${V:=1.0}"|a: "${I:-""}" ` + "\n", ""},
		"random":              {proxy("a", named+"valuesTemplate: 'a: {{ randAlphaNum 8 }}'"), 3, "suspend: true", "randAlphaNum"},
		"unknown object":      {proxy("a", named+"valuesTemplate: 'a: {{ .Machines }}'"), 3, "suspend: true", "names .Machines"},
		"an older field":      {proxy("a", named+"valuesTemplate: '{{ if .Cluster.spec.topology.class }}a: b{{ end }}'"), 3, "suspend: true", "reads .topology.class"},
		"no hooks":            {proxy("a", named+"options: {disableHooks: true}"), 3, "suspend: true", "a set runs a chart's hooks"},
		"unknown setting":     {proxy("a", named+"tlsConfig: {insecureSkipTLSVerify: true}"), 3, "", "tlsConfig.insecureSkipTLSVerify is not carried over"},
		"login":               {proxy("a", named+"credentials: {secret: {name: s}, key: config.json}\ntlsConfig: {caSecret: {name: s}}"), 0, "secretRef: {name: s}", ""},
		"two Secrets":         {proxy("a", named+"credentials: {secret: {name: s, namespace: x}, key: k}\ntlsConfig: {caSecret: {name: ca}}"), 3, "", "Copy ca.crt into s|only its own namespace|.dockerconfigjson"},
		"password":            {proxy("a", named+"valuesTemplate: 'password: hunter22'"), 0, "", "secret out/addonsets.yaml:|!hunter22"},
		"long name":           {proxy(strings.Repeat("n", 70), named), 0, "name: " + strings.Repeat("n", 46) + "-", ""},
		"stated twice":        {docs(proxy("a", named), proxy("a", named), proxy("a", "releaseName: other")), 3, "!other|!---", "in.yaml:1 states another proxy of this name"},
		"left out": {
			docs(proxy("a", named), strings.Replace(proxy("b", named), "https", "http", 1), strings.Replace(proxy("c", named), "chartName", "x", 1)), 3, "!---", "b is left out|If it is a patch",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := checkout(t, remote.Tree{"in.yaml": c.input}).imports(c.status, "caaph", "in.yaml").notesOf(strings.Split(c.note, "|")...)
			wantAll(t, "the sets", r.sets(), strings.Split(c.sets, "|")...)
		})
	}
}

func TestCAAPHInputIsChecked(t *testing.T) {
	r := checkout(t, remote.Tree{"bad/a.yaml": proxy("a", "version: [1"), "none/kustomization.yaml": "patches:\n- target:\n    kind: HelmChartProxy"})
	r.refuses("bad/a.yaml:", "caaph", "bad")
	r.refuses("holds no HelmChartProxy", "caaph", "none")
	r.refuses("holds no HelmChartProxy", "caaph", "-")
	for _, slip := range [][2]string{{"HelmChartProxy", "HelmchartProxy"}, {"HelmChartProxy", "HelmProxy"}, {"addons.", "addon."}} {
		remote.Tree{"slip.yaml": docs(proxy("a", ""), strings.Replace(proxy("b", ""), slip[0], slip[1], 1))}.Write(t, ".")
		r.refuses("this is no HelmChartProxy", "caaph", "slip.yaml")
	}
	r.refuses("absent", "caaph", "absent")
}
