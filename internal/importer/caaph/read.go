package caaph

import (
	"regexp"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
)

const (
	apiVersion = "addons.cluster.x-k8s.io/v1alpha1"

	chartProxy   object.Kind = "HelmChartProxy.addons.cluster.x-k8s.io"
	releaseProxy object.Kind = "HelmReleaseProxy.addons.cluster.x-k8s.io"
)

var (
	separator = regexp.MustCompile(`(?m)^---`)
	// mention goes by the kind or the version, so that a slip in one of them is seen.
	mention = regexp.MustCompile(`(?i)\bkind["']?\s*:\s*["']?Helm(?:Chart|Release)Proxy|\bapiVersion["']?\s*:\s*["']?` + regexp.QuoteMeta(apiVersion))
)

// Read returns the proxies in a file.
func Read(file manifest.File) (proxies []*object.Object, _ diag.Problems) {
	text, problems := manifest.DecodeText(file.Name, file.Data)
	if len(problems) > 0 || !mention.MatchString(text) {
		return nil, problems
	}
	// The rest of a clusterctl template may be valid only once its variables are filled in. It keeps its lines.
	documents := separator.Split(text, -1)
	for i, document := range documents {
		if !mention.MatchString(document) {
			documents[i] = strings.Repeat("\n", strings.Count(document, "\n"))
		}
	}
	objects, findings := manifest.Parse(file.Name, []byte(strings.Join(documents, "---")))
	for _, o := range objects {
		switch kind := strings.ToLower(o.GetKind()); {
		case o.GetAPIVersion() == apiVersion && (o.ID().Is(chartProxy) || o.ID().Is(releaseProxy)):
			proxies = append(proxies, o)
		case o.GetAPIVersion() == apiVersion || kind == "helmchartproxy" || kind == "helmreleaseproxy":
			findings.Fail(o.Pos, "this is no HelmChartProxy or HelmReleaseProxy of "+apiVersion, "Correct apiVersion and kind, or upgrade Garboard.")
		}
	}
	return proxies, findings.Errors
}

// variable is one of clusterctl's. It stays as it is, so that the output is a template too.
var variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*(?:[:=-][^{}]*)?\}`)
