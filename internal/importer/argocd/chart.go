package argocd

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/importer"
)

func (c *conversion) addChart(a *importer.Addon, from importer.Fields, folder importer.Folder) {
	helm := from.Get("helm")
	a.IsChart = true
	a.Source = folder.Source
	a.ReleaseName = cmp.Or(helm.String("releaseName"), c.app.GetName())
	if namespace := helm.String("namespace"); namespace != "" && namespace != a.Namespace {
		c.Hand(helm.Pos("namespace"), "the chart is rendered for this namespace, which is now also where objects go that name none. Check `garboard diff --adopt`.")
		a.Namespace = namespace
	}
	if helm.Bool("skipCrds") {
		a.Exclude = append(a.Exclude, importer.CRDsFolder())
	}
	chart := chartFolder{Folder: folder, conversion: c}
	c.addValues(a, helm, &chart)

	// Other published charts are not searched: they make no Applications, and have Helm's hooks.
	published := folder.Source.Helm != nil
	if published && folder.Source.Helm.Chart != makerChart {
		c.Add(a)
		return
	}
	built := importer.Built{Unreached: true}
	if files := chart.fetched(); files.Unseen == nil {
		built = c.checkout.Render(c.ctx, files, v1alpha1.Addon{Name: a.Name, ReleaseName: a.ReleaseName, Namespace: a.Namespace}, a.Merged(c.ctx))
	} else {
		built.Problems = append(built.Problems, *files.Unseen)
	}
	c.reportUnbuilt(a, from, chart.Folder, built)
	if c.addObjects(a, built.Objects) || len(built.Problems) > 0 {
		a.Exclude = append(a.Exclude, importer.Excludes(built.Objects, isKept)...)
		c.Add(a)
	}
}

// reportUnbuilt needs a hand if the source is broken, or may hold Applications, which must not be applied as they are.
func (c *conversion) reportUnbuilt(a *importer.Addon, from importer.Fields, folder importer.Folder, built importer.Built) {
	if len(built.Problems) == 0 {
		return
	}
	makesOthers := folder.Source.Helm != nil || folder.Path != "" && makesApplications(c.ctx, folder.Path)
	switch {
	case makesOthers:
		a.Enabled = v1alpha1.Off
		c.Report(from.Pos(), "the Applications in "+c.app.GetName()+" are missing, and its add-on is disabled: ", built.Problems[0])
	case built.Unreached && folder.IsLocal():
		c.Drop(from.Pos(), "a chart or base that this source names could not be fetched, so it was not searched for Argo CD's hooks and annotations")
	case built.Unreached:
		c.Report(from.Pos(), "the source could not be searched for Applications and hooks: ", built.Problems[0])
	default:
		c.Report(from.Pos(), c.app.GetName()+" cannot be rendered: ", built.Problems...)
	}
}

// chartFolder fetches a published chart when its files are first needed.
type chartFolder struct {
	importer.Folder
	conversion *conversion
}

func (f *chartFolder) fetched() importer.Folder {
	if f.Path == "" && f.Unseen == nil {
		f.Folder = f.conversion.checkout.Fetch(f.conversion.ctx, f.Source)
	}
	return f.Folder
}

func (c *conversion) addValues(a *importer.Addon, helm importer.Fields, chart *chartFolder) {
	optional := helm.Bool("ignoreMissingValueFiles")
	for _, item := range helm.Items("valueFiles") {
		name := c.expand(item.String())
		if filepath.Clean(name) == "values.yaml" && len(a.Layers) == 0 {
			continue // The chart gets its own anyway.
		}
		if folder, file, known := c.fileOf(a, item, name, chart); known {
			c.addFiles(a, item, folder, file, optional)
		}
	}
	if text := helm.String("values"); helm.Has("valuesObject") {
		a.AddValues(helm.Map("valuesObject"))
	} else if strings.TrimSpace(text) != "" {
		a.Layers = append(a.Layers, importer.Layer{Text: []byte(text)})
	}
	for _, item := range helm.Items("parameters") {
		if value, isBool := item.Get("value").Value().(bool); isBool {
			c.SetValue(c.ctx, a, item.Pos(), item.String("name"), value)
		} else if _, isFloat := item.Value("value").(float64); isFloat {
			c.Disable(a, item.Pos("value"), "the value of a parameter must be text, and is not carried over. Put it in a values file.")
		} else {
			c.Set(c.ctx, a, item.Pos(), item.String("name")+"="+escapeCommas(c.expand(item.String("value"))), item.Bool("forceString"))
		}
	}
	for _, item := range helm.Items("fileParameters") {
		c.setFile(a, item, chart)
	}
}

// addFiles takes a pattern too.
func (c *conversion) addFiles(a *importer.Addon, item importer.Fields, folder importer.Folder, file string, optional bool) {
	matches, _ := filepath.Glob(file) // A malformed pattern is a missing file.
	if len(matches) == 0 {
		matches = []string{file}
	}
	for _, match := range matches {
		c.AddFile(c.ctx, a, item.Pos(), folder, match, optional)
	}
}

func (c *conversion) setFile(a *importer.Addon, item importer.Fields, chart *chartFolder) {
	name := item.String("name")
	folder, file, known := c.fileOf(a, item, item.String("path"), chart)
	if !known {
		return
	}
	data, problem := folder.Read(c.ctx, file)
	if problem != nil {
		c.Disable(a, item.Pos(), "the file is not carried over: %s", problem)
		return
	}
	c.SetValue(c.ctx, a, item.Pos(), name, string(data))
	c.Drop(item.Pos(), "this file's text is copied into the values, and will not follow the file")
}

// fileOf finds a values file: in the chart, in its repository, in another source or at an address.
func (c *conversion) fileOf(a *importer.Addon, item importer.Fields, name string, chart *chartFolder) (folder importer.Folder, file string, known bool) {
	first, rest, _ := strings.Cut(name, "/")
	scheme, local, hasScheme := strings.Cut(name, "://")
	switch other, isRef := c.refs[first]; {
	case isRef:
		c.checkout.Recognise(&c.result, other.Pos("repoURL"), other.String("repoURL"), rest)
		folder = c.checkout.Git(c.ctx, other.String("repoURL"), other.String("targetRevision"), "")
		return folder, importer.Within(folder.Root, rest), true
	case hasScheme && scheme == "secrets":
		// helm-secrets decrypts with SOPS, as Garboard does.
		return c.fileOf(a, item, local, chart)
	case hasScheme && scheme == "https":
		folder = c.checkout.Fetch(c.ctx, v1alpha1.Source{URL: name})
		return folder, folder.Path, true
	case hasScheme || strings.HasPrefix(name, "$"):
		c.Disable(a, item.Pos(), "this values file is not in a source of the Application, and is not carried over. Add it to valuesFiles.")
		return folder, "", false
	case first == "":
		folder = chart.fetched()
		return folder, importer.Within(folder.Root, rest), true
	}
	folder = chart.fetched()
	return folder, filepath.Join(folder.Path, name), true
}

var buildVariable = regexp.MustCompile(`\$\$|\$\{?(ARGOCD_\w+)\}?`)

// expand fills in the variables of Argo CD's build environment that are known without a sync.
func (c *conversion) expand(text string) string {
	return buildVariable.ReplaceAllStringFunc(text, func(use string) string {
		switch strings.Trim(use, "${}") {
		case "":
			return "$"
		case "ARGOCD_APP_NAME":
			return c.app.GetName()
		case "ARGOCD_APP_NAMESPACE":
			return c.spec.String("destination", "namespace")
		}
		c.Hand(c.spec.Pos(), "%s has a value only during a sync. Put a variable of your own in its place.", use)
		return use
	})
}

var bareComma = regexp.MustCompile(`(^|[^\\]),`)

// escapeCommas keeps a comma from starting another value, unless the value is a list in braces.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	for bareComma.MatchString(value) {
		value = bareComma.ReplaceAllString(value, `$1\,`)
	}
	return value
}
