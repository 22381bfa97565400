package e2e_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

// forgeRelease replaces text in what the history has of a release.
func (s *story) forgeRelease(number int, old, forged string) {
	s.t.Helper()
	ref := fmt.Sprintf("secrets/records-NS/garboard.NS.release-%d.1", number)
	unzipper, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(s.field(ref, "data release.json.gz"))))
	s.must(err)
	content, err := io.ReadAll(unzipper)
	s.must(err)
	want(s.t, "that the release has "+old, bytes.Contains(content, []byte(old)), true)
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, err = zipper.Write(bytes.ReplaceAll(content, []byte(old), []byte(forged)))
	s.must(err)
	s.must(zipper.Close())
	s.patch("admin", ref, fmt.Sprintf(`{"data": {"release.json.gz": %q}}`, base64.StdEncoding.EncodeToString(packed.Bytes())))
}

// The file's name shows where the objects come from: only the history has it.
const realFile, forgedFile = `templates/main.yaml`, `templates/recalled.yaml`

func TestHistoryStandsInForAChartButIsNeverWritten(t *testing.T) {
	s := shared(t)
	s.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
	s.write("chart/"+realFile, namespace, configMap("main", "k: stated"), `{{ $old := lookup "v1" "Secret" "NS" "login" }}
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: NS}, data: {password: {{ dig "data" "password" (randAlpha 20 | b64enc) $old }} }}`)
	apply := func() *run { return s.apply(filepath.Join(s.dir, "chart"), "-o", "json") }
	apply().exits(0)
	password := s.field("secrets/login", "data password")
	s.forgeRelease(1, realFile, forgedFile)
	s.writesNothing(apply(), 0).says(forgedFile).neverSays(realFile)

	s.patch("someone", "configmaps/main", `{"data": {"k": "edited"}}`)
	apply().exits(0).says(realFile).neverSays(forgedFile)
	s.wantField("configmaps/main", "data k", "stated")
	s.remove("secrets/login")
	apply().exits(0).neverSays(forgedFile)
	s.wantField("secrets/login", "data password", password)

	watch := s.apply(filepath.Join(s.dir, "chart"), "--watch").start().until("unchanged")
	s.patch("someone", "configmaps/main", `{"data": {"k": "edited"}}`)
	eventually(t, "the watch repairs it", func() bool { return s.field("configmaps/main", "data k") == "stated" })
	watch.interrupt().exits(0)

	s.forgeRelease(1, `"stated"`, `"forged"`)
	s.writesNothing(apply(), 0).neverSays(forgedFile)
	s.remove("secrets/records-NS/garboard.NS.release-1.1")
	s.writesNothing(apply(), 0).says(realFile)
	want(t, "the releases", s.releases(), "1 install deployed")
}

func TestNoChangedInputOfARecalledChartIsMissed(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace, configMap("settings", "live: a, values.yaml: 'from: a'"), configMap("found", "k: a")))
	s.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
	template := `{apiVersion: v1, kind: ConfigMap, metadata: {name: main}, data: {own: a, file: {{ .Values.file }}, flag: {{ .Values.flag }},
  fact: {{ .Values.fact }}, live: {{ .Values.live }}, from: {{ .Values.from }}, lookup: {{ (lookup "v1" "ConfigMap" "NS" "found").data.k }},
  api: {{ .Capabilities.APIVersions.Has "NS.example.com/v1" | ternary "b" "a" }} }}`
	patch := "{apiVersion: v1, kind: ConfigMap, metadata: {name: main}, data: {patch: a}}"
	s.write("chart/"+realFile, template)
	s.write("values.yaml", "file: a")
	s.write("patch.yaml", patch)
	list := s.write("garboard.yaml", `apiVersion: garboard.dev/v1alpha1
kind: Addons
addons:
- name: NS
  namespace: NS
  source: {path: chart}
  varsFrom: [{name: live, kind: ConfigMap, object: NS/settings, field: data.live}]
  valuesFrom: [{kind: ConfigMap, object: NS/settings}]
  valuesFiles: [values.yaml]
  values: {flag: "${vars.flag}", fact: "${cluster.name}", live: "${vars.live}"}
  patches: [{path: patch.yaml}]`)
	flag, fact := "a", "a"
	apply := func() *run {
		return s.garboard("apply", list, "--var", "flag="+flag, "--cluster-name", fact, "-o", "json")
	}
	apply().exits(0)
	for i, c := range []struct {
		field  string
		change func()
	}{
		{"own", func() { s.write("chart/"+realFile, strings.Replace(template, "own: a", "own: b", 1)) }},
		{"file", func() { s.write("values.yaml", "file: b") }},
		{"patch", func() { s.write("patch.yaml", strings.Replace(patch, "patch: a", "patch: b", 1)) }},
		{"flag", func() { flag = "b" }},
		{"fact", func() { fact = "b" }},
		{"live", func() { s.patch("admin", "configmaps/settings", `{"data": {"live": "b"}}`) }},
		{"from", func() { s.patch("admin", "configmaps/settings", `{"data": {"values.yaml": "from: b"}}`) }},
		{"lookup", func() { s.patch("admin", "configmaps/found", `{"data": {"k": "b"}}`) }},
		{"api", func() {
			s.as("admin", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.NS.example.com}, spec: {
  group: NS.example.com, scope: Cluster, names: {kind: Thing, plural: things}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
`)
			s.lacks("things.NS.example.com/any") // This waits until the kind is served.
		}},
	} {
		s.forgeRelease(i+1, realFile, forgedFile)
		s.writesNothing(apply(), 0).says(forgedFile)
		s.wantField("configmaps/main", "data "+c.field, "a")
		c.change()
		apply().exits(0).neverSays(forgedFile)
		s.wantField("configmaps/main", "data "+c.field, "b")
	}
}

func TestBrokenTemplateShowsWhetherOrNotTheServerAnswers(t *testing.T) {
	s := shared(t)
	s.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
	s.write("chart/"+realFile, "# The next line lacks its end.\n{{ if .Values.on }}")
	down := s.Proxy(t, func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	})
	s.writesNothing(s.apply(filepath.Join(s.dir, "chart")), 1).says(realFile + ":2")
	s.apply(filepath.Join(s.dir, "chart"), "--kubeconfig", down).exits(1).says(realFile + ":2")
}

func TestAChartGetsItsReleaseHoweverItAsks(t *testing.T) {
	for name, expression := range map[string]string{
		"dot":     `(toJson . | fromJson).Release | toJson`,
		"lookup":  `tpl (lookup "v1" "ConfigMap" "NS" "found").data.k .`,
		"values":  `tpl .Values.template .`,
		"encoded": `tpl ("` + base64.StdEncoding.EncodeToString([]byte("{{ toJson .Release }}")) + `" | b64dec) .`,
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			s.as("admin", docs(namespace, configMap("found", "k: '{{ toJson .Release }}'")))
			s.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
			s.write("chart/"+realFile, configMap("main", "told: {{ "+expression+" | quote }}, value: {{ .Values.value }} "))
			for i, value := range []string{"a", "b", "c"} {
				s.write("chart/values.yaml", "template: '{{ toJson .Release }}'\nvalue: "+value)
				s.apply(filepath.Join(s.dir, "chart")).exits(0)
				told := s.field("configmaps/main", "data told")
				right := strings.Contains(told, fmt.Sprintf(`"Revision":%d`, i+1)) && strings.Contains(told, fmt.Sprintf(`"IsUpgrade":%t`, i > 0))
				want(t, fmt.Sprintf("that release %d is told so, in %s", i+1, told), right, true)
				s.writesNothing(s.apply(filepath.Join(s.dir, "chart")), 0)
			}
		})
	}
}

func TestTheDateOfWhatIsNoTimeIsTheReleases(t *testing.T) {
	s := shared(t)
	s.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
	s.write("chart/"+realFile, namespace, configMap("other", "k: stated"),
		configMap("main", `made: {{ .Release.Time | date "15:04:05.000000" | quote }}, fixed: {{ dateInZone "2006" 0 "UTC" | quote }} `))
	s.apply(filepath.Join(s.dir, "chart")).exits(0)
	made := s.field("configmaps/main", "data made")
	s.patch("someone", "configmaps/other", `{"data": {"k": "edited"}}`)
	s.apply(filepath.Join(s.dir, "chart")).exits(0)
	s.wantField("configmaps/other", "data k", "stated")
	s.wantField("configmaps/main", "data made", made)
	s.wantField("configmaps/main", "data fixed", "1970")
	want(t, "the releases", s.releases(), "1 install deployed")
}
