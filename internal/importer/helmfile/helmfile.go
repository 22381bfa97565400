// Package helmfile imports the output of `helmfile build`.
package helmfile

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// Input is the output of `helmfile build`.
type Input struct {
	Name string
	Data []byte
	// Dir is what paths are relative to, unless the output names a helmfile that exists.
	Dir string
	// Repositories are those of `helm repo add`, which a helmfile need not list.
	Repositories map[string]string
}

type reader struct {
	*importer.Import
	ctx      context.Context
	checkout *importer.Checkout
	// repositories are shared by all states, as helmfile adds them to Helm's.
	repositories map[string]string
	releases     []release
}

// state is the output for one helmfile.
type state struct {
	importer.Fields
	dir string
}

type release struct {
	addon *importer.Addon
	needs []importer.Fields
}

const buildHint = "Give it the output of `helmfile build --embed-values`."

// Import reads local files that the input names, and fetches the values files that are addresses.
func Import(ctx context.Context, checkout *importer.Checkout, in Input) (*importer.Import, diag.Problems) {
	states, problems := parse(in)
	if len(problems) > 0 {
		return nil, problems
	}
	r := &reader{Import: &importer.Import{ByContext: true}, ctx: ctx, checkout: checkout, repositories: map[string]string{}}
	maps.Copy(r.repositories, in.Repositories)
	for _, s := range states {
		r.addRepositories(s)
	}
	for _, s := range states {
		r.addRepositories(s) // A state's own name for a repository comes first.
		for _, item := range s.Items("releases") {
			r.convert(s, item)
		}
		s.Skip("filepath", "helmBinary", "kustomizeBinary", "values", "environments", "bases", "helmfiles", "commonLabels", "templates", "renderedvalues", "defaultInherit", "lockFilePath")
		s.Skip("missingFileHandler", "missingFileHandlerConfig")
		r.Rest(s.Fields, reasons())
	}
	r.link()
	return r.Import, nil
}

var (
	documentStart = regexp.MustCompile(`(?m)^---[ \t]*$`)
	sourceComment = regexp.MustCompile(`(?m)^#\s+Source: (.+)$`)
)

func parse(in Input) (states []state, _ diag.Problems) {
	text, problems := manifest.DecodeText(in.Name, in.Data)
	problems = append(problems, manifest.CheckLimits(in.Name, in.Data)...)
	if len(problems) > 0 {
		return nil, problems
	}
	linesBefore := 0
	for _, document := range documentStart.Split(text, -1) {
		o, problems := parseDocument(in.Name, document, linesBefore)
		if len(problems) > 0 {
			return nil, problems
		}
		linesBefore += strings.Count(document, "\n")
		if o == nil {
			continue
		}
		s := state{Fields: importer.Read(o), dir: in.Dir}
		// A helmfile itself still has templates, environments and bases to work out.
		if !s.Has("filepath") {
			return nil, diag.Problems{{Pos: o.Pos, Message: "this is not the output of `helmfile build`", Hint: buildHint}}
		}
		if m := sourceComment.FindStringSubmatch(document); m != nil && filepath.IsAbs(m[1]) && source.IsFile(m[1]) {
			s.dir = filepath.Dir(m[1])
		}
		states = append(states, s)
	}
	if len(states) == 0 {
		return nil, diag.Problems{{Pos: diag.Position{File: in.Name}, Message: "the input is empty", Hint: buildHint}}
	}
	return states, nil
}

// parseDocument returns nil for an empty one.
func parseDocument(name, document string, linesBefore int) (*object.Object, diag.Problems) {
	var o *object.Object
	settings, problems := manifest.ParseSettings(name, []byte(document))
	if settings != nil {
		o = &object.Object{Locate: func(path ...string) int { return linesBefore + settings.Root.Line(path...) }}
		o.Pos = diag.Position{File: name, Line: o.Locate()}
		o.Object, _ = settings.Root.Value().(map[string]any)
		problems = settings.Findings().Errors
	}
	for i := range problems {
		problems[i].Pos.Line += linesBefore
	}
	return o, problems
}

func reasons() importer.Reasons {
	both := func(keys string) (all string) {
		for key := range strings.FieldsSeq(keys) {
			all += " helmDefaults." + key + " releases." + key
		}
		return all
	}
	return importer.Reasons{}.
		Because("Garboard has its own rules for waiting and for failures", both("wait waitRetries waitForJobs timeout atomic rollbackOnFailure cleanupOnFail historyMax cascade deleteWait deleteTimeout "+
			"trackMode trackTimeout trackLogs trackFailedLogs trackKinds skipKinds trackResources trackFailOnError helmStuckGrace kubedogQPS kubedogBurst")).
		Because("Garboard applies on the server, and replaces an object only if it is annotated so", both("force forceConflicts recreatePods updateStrategy serverSide takeOwnership adopt")).
		Because("it concerns only how helmfile runs Helm", both("skipDeps skipRefresh diffArgs suppressDiff suppressOutputLineRegex disableValidation disableValidationOnInstall disableOpenAPIValidation "+
			"disableAutoDetectedKubeVersionForDiff syncReleaseLabels unitTests description forceGoGetter")).
		Because("Garboard checks no signature, and `garboard lock` pins the digest", both("verify keyring")+" repositories.verify repositories.keyring").
		Because("Garboard uses the cluster's version and APIs", "apiVersions kubeVersion releases.apiVersions releases.kubeVersion").
		Because("no login is copied, as Garboard uses those of your Docker and Helm", "repositories.username repositories.password repositories.passCredentials repositories.registryConfig "+
			"repositories.managed repositories.caFile repositories.certFile repositories.keyFile")
}

func (r *reader) addRepositories(s state) {
	for _, item := range s.Items("repositories") {
		address := item.String("url")
		if item.Bool("oci") {
			address = "oci://" + strings.TrimPrefix(address, "oci://")
		}
		r.repositories[item.String("name")] = address
	}
}

func (r *reader) convert(s state, f importer.Fields) {
	a := &importer.Addon{Pos: f.Pos(), IsChart: true}
	a.Destination = cmp.Or(f.String("kubeContext"), s.String("kubeContext"), s.String("helmDefaults", "kubeContext"))
	a.Name = f.String("name")
	a.ReleaseName = a.Name
	a.Namespace = cmp.Or(s.String("namespace"), f.String("namespace"))
	s.Get("helmDefaults").Skip("kubeContext", "createNamespace")
	f.Skip("namespace", "labels", "createNamespace", "inherit", "valuesTemplate", "setTemplate", "setStringTemplate", "installedTemplate", "waitTemplate", "verifyTemplate", "conditionTemplate")
	if f.IsFalse("installed") || !holds(f.String("condition"), s) {
		a.Enabled = v1alpha1.Off
	}
	f.Bool("installed")
	needs := f.Items("needs")
	f.Skip("needs")
	if !r.setSource(a, s, f) {
		f.Value()
		return
	}
	if a.IsChart {
		r.addValues(a, s, f)
	}
	r.addPatches(a, s, f)
	if s.Bool("helmDefaults", "skipCRDs") {
		a.Exclude = append(a.Exclude, importer.CRDsFolder())
	}
	for _, holder := range []importer.Fields{f, s.Fields} {
		for _, hook := range holder.Items("hooks") {
			hook.Value()
			r.Hand(hook.Pos(), "Garboard runs no commands. Run this hook in your pipeline, or make what it applies an add-on.")
		}
	}
	r.releases = append(r.releases, release{r.Add(a), needs})
}

// holds evaluates a release's condition against the environment's values.
func holds(condition string, s state) bool {
	if condition == "" || strings.EqualFold(condition, "true") {
		return true
	}
	return object.Bool(s.Map("renderedvalues"), strings.Split(condition, ".")...)
}

// link reads needs as helmfile writes them: [CONTEXT/][NAMESPACE/]NAME.
func (r *reader) link() {
	for _, rel := range r.releases {
		for _, need := range rel.needs {
			i := slices.IndexFunc(r.releases, func(other release) bool {
				full := other.addon.Namespace + "/" + other.addon.Name
				return need.String() == strings.TrimPrefix(other.addon.Destination+"/"+full, "/") || need.String() == strings.TrimPrefix(full, "/") ||
					need.String() == other.addon.Name && other.addon.Namespace == rel.addon.Namespace
			})
			if i < 0 {
				r.Hand(need.Pos(), "needs names %.200s, which is not in what was imported. See that it is installed first.", need.String())
				continue
			}
			importer.Need([]*importer.Addon{rel.addon}, []*importer.Addon{r.releases[i].addon})
		}
	}
}

var gitPath = regexp.MustCompile(`^((?:\w+://)?[^/]+/.+?)(?:@|//)/?(.*)$`)

// setSource reports whether the chart is one that Garboard can fetch.
func (r *reader) setSource(a *importer.Addon, s state, f importer.Fields) bool {
	chart, version := cmp.Or(s.String("chart"), f.String("chart"), f.String("directory")), f.String("version")
	f.Skip("chart", "chartPath")
	if version == "" && (f.Bool("devel") || s.Bool("helmDefaults", "devel")) {
		version = ">0.0.0-0"
	}
	repo, name, _ := strings.Cut(chart, "/")
	local := s.path(chart)
	_, notLocal := os.Stat(local)
	switch {
	case strings.HasPrefix(chart, "oci://"):
		a.Source.Helm = ociChart(chart, version)
	case strings.HasPrefix(chart, "https://"):
		a.Source.URL = chart
	case strings.HasPrefix(chart, "git::"):
		a.Source.Git = gitSource(chart)
	case strings.HasPrefix(r.repositories[repo], "oci://"):
		a.Source.Helm = ociChart(strings.TrimRight(r.repositories[repo], "/")+"/"+name, version)
	case r.repositories[repo] != "" && name != "":
		a.Source.Helm = &v1alpha1.HelmSource{Repo: r.repositories[repo], Chart: name, Version: version}
	case chart != "" && notLocal == nil:
		a.Source.Path = local
		if !source.IsFile(local) && !source.IsFile(filepath.Join(local, source.ChartFile)) {
			a.IsChart = false
			a.ReleaseName = ""
		}
	default:
		r.Hand(f.Pos("chart"), "the chart of %s is neither on this disk nor in a known repository, so it is left out. Import where helmfile ran.", a.Name)
		return false
	}
	if a.Source.Helm != nil && a.Source.Helm.Version == "" {
		r.Hand(f.Pos("chart"), "%s states no version, so the first apply would upgrade it to the newest. Write the version that `helm list` shows.", a.Name)
	}
	return true
}

func ociChart(address, version string) *v1alpha1.HelmSource {
	repo, name := path.Split(address)
	name, digest, pinned := strings.Cut(name, "@")
	name, tag, _ := strings.Cut(name, ":")
	version = cmp.Or(version, tag)
	if pinned {
		version += "@" + digest
	}
	return &v1alpha1.HelmSource{Repo: strings.TrimRight(repo, "/"), Chart: name, Version: version}
}

// gitSource reads git::ADDRESS@PATH?ref=REF, or the same with // before the path.
func gitSource(chart string) *v1alpha1.GitSource {
	address, query, _ := strings.Cut(strings.TrimPrefix(chart, "git::"), "?")
	parameters, _ := url.ParseQuery(query) // A malformed one names no ref.
	git := &v1alpha1.GitSource{URL: address, Ref: parameters.Get("ref")}
	if m := gitPath.FindStringSubmatch(address); m != nil {
		git.URL, git.Path = m[1], m[2]
	}
	return git
}

func (s state) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.dir, name)
}
