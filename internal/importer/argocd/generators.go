package argocd

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gobwas/glob"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
)

// parameters are what a generator gives for one Application.
type parameters = map[string]any

// generation is the state of expanding one ApplicationSet.
type generation struct {
	*reader
	*importer.Import
	templates
}

// generate returns the Applications of a set whose generators need no cluster and no service.
func (r *reader) generate(set *application) (apps []*object.Object) {
	spec := importer.Read(set.Object).Get("spec")
	g := &generation{reader: r, Import: &set.found, templates: templates{isGo: spec.Bool("goTemplate"), options: spec.Strings("goTemplateOptions")}}
	template, patch := spec.Map("template"), spec.String("templatePatch")
	for _, generator := range spec.Items("generators") {
		all, own := g.run(generator)
		for _, p := range all {
			content, err := g.application(loader.MergeMaps(template, own), patch, p)
			if err != nil {
				g.Hand(spec.Pos("template"), "the template of ApplicationSet %s fails, so an Application is missing. Import the output of `kubectl get applications -A -o yaml`.", set.GetName())
				continue
			}
			app := &object.Object{Pos: spec.Pos("template"), Locate: func(path ...string) int { return spec.Get("template").Pos(path...).Line }}
			app.Object = content
			app.SetAPIVersion(group + "/v1alpha1")
			app.SetKind("Application")
			apps = append(apps, app)
		}
	}
	if len(apps) > 0 {
		g.Drop(set.Pos, "an ApplicationSet is imported as the Applications that it makes today")
	}
	g.Rest(spec, importer.Reasons{}.Because("it concerns only how the set keeps its Applications", "syncPolicy strategy preservedFields ignoreApplicationDifferences applyNestedSelectors"))
	return apps
}

// run returns a generator's parameters, and its own changes to the template.
func (g *generation) run(generator importer.Fields) (all []parameters, template map[string]any) {
	content := generator.Map()
	kinds := slices.DeleteFunc(slices.Sorted(maps.Keys(content)), func(key string) bool { return key == "selector" })
	if len(kinds) != 1 {
		g.Hand(generator.Pos(), "this generator is not of exactly one kind, and is left out.")
		return nil, nil
	}
	f := generator.Get(kinds[0])
	switch kinds[0] {
	case "list":
		all = g.list(f)
	case "git":
		all = g.git(f)
	case "matrix":
		all = g.matrix(f)
	case "merge":
		all = g.merge(f)
	case "clusters":
		all = g.clusters(f)
	default:
		g.reportLive(f)
	}
	if selector, stated := object.LabelSelector(generator.Map("selector")); generator.Has("selector") && stated {
		all = slices.DeleteFunc(all, func(p parameters) bool { return !selector.Matches(labels.Set(flatten(p))) })
	}
	return all, f.Map("template")
}

func (g *generation) reportLive(f importer.Fields) {
	g.Hand(f.Pos(), "this generator asks a cluster or a service, so its Applications are missing. Import the output of `kubectl get applications -A -o yaml`.")
}

func (g *generation) list(f importer.Fields) (all []parameters) {
	for _, item := range f.Items("elements") {
		all = append(all, item.Map())
	}
	var more []parameters
	if yaml.Unmarshal([]byte(f.String("elementsYaml")), &more) != nil {
		g.Hand(f.Pos("elementsYaml"), "elementsYaml is not a list of mappings, so its Applications are missing.")
	}
	return append(all, more...)
}

// clusters knows only the one that Argo CD runs in, which has no labels unless a Secret gives it some.
func (g *generation) clusters(f importer.Fields) []parameters {
	if len(f.Map("selector")) > 0 {
		g.reportLive(f)
		return nil
	}
	g.Drop(f.Pos(), "of this generator's clusters, only the one that Argo CD runs in is imported")
	return []parameters{g.withValues(parameters{"name": hereName, "nameNormalized": hereName, "server": hereServer, "project": ""}, f)}
}

func (g *generation) withValues(p parameters, f importer.Fields) parameters {
	if f.Has("values") {
		values, err := g.fill(f.Map("values"), p)
		if err != nil {
			g.Hand(f.Pos("values"), "a template in these values fails, so they are not carried over.")
		}
		p["values"] = values
	}
	return p
}

// matrix lets the second generator use the parameters of the first.
func (g *generation) matrix(f importer.Fields) (all []parameters) {
	pair := f.Items("generators")
	if len(pair) != 2 {
		g.Hand(f.Pos(), "a matrix needs two generators, so its Applications are missing.")
		return nil
	}
	firsts, _ := g.run(pair[0])
	for _, first := range firsts {
		second := &object.Object{Pos: pair[1].Pos()}
		var err error
		second.Object, err = g.fill(pair[1].Map(), first)
		if err != nil {
			second.Object = pair[1].Map() // What fails now uses the generator's own parameters.
		}
		seconds, _ := g.run(importer.Read(second))
		for _, p := range seconds[:min(len(seconds), mostApplications-len(all))] {
			all = append(all, loader.MergeMaps(p, first))
		}
	}
	return all
}

func (g *generation) merge(f importer.Fields) (all []parameters) {
	keys := f.Strings("mergeKeys")
	for i, generator := range f.Items("generators") {
		overrides, _ := g.run(generator)
		if i == 0 {
			all = overrides
			continue
		}
		for j, base := range all {
			for _, over := range overrides {
				if !slices.ContainsFunc(keys, func(key string) bool { return flatten(base)[key] != flatten(over)[key] }) {
					all[j] = loader.MergeMaps(base, over)
				}
			}
		}
	}
	return all
}

func (g *generation) git(f importer.Fields) (all []parameters) {
	address, wantsFiles := f.String("repoURL"), f.Has("files")
	rules := slices.Concat(f.Items("directories"), f.Items("files"))
	for _, rule := range rules {
		fixed, _, _ := strings.Cut(rule.String("path"), "*")
		g.checkout.Recognise(&g.result, f.Pos("repoURL"), address, path.Dir(fixed))
	}
	folder := g.checkout.Git(g.ctx, address, f.String("revision"), "")
	if folder.Unseen != nil {
		g.Report(f.Pos(), "this generator's Applications are missing: ", *folder.Unseen)
		return nil
	}
	for _, name := range entries(folder.Root, wantsFiles) {
		if !selected(rules, name, wantsFiles) {
			continue
		}
		contents := []parameters{{}}
		if wantsFiles {
			contents = g.parametersIn(folder, name)
		}
		for _, p := range contents {
			all = append(all, g.withValues(loader.MergeMaps(p, g.pathParameters(name, wantsFiles, f.String("pathParamPrefix"))), f))
		}
	}
	return all
}

// entries lists the files of a repository, or its folders that are not hidden.
func entries(root string, files bool) (names []string) {
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && (entry.Name() == ".git" || !files && strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case entry.IsDir() != files:
			names = append(names, name)
		}
		return nil
	})
	return names
}

// selected lets a * match across folders for a file, as git's patterns do.
func selected(rules []importer.Fields, name string, isFile bool) (taken bool) {
	for _, rule := range rules {
		matches, _ := path.Match(rule.String("path"), name) // A malformed pattern matches nothing.
		if pattern, err := glob.Compile(rule.String("path")); isFile && err == nil {
			matches = pattern.Match(name)
		}
		if matches && rule.Bool("exclude") {
			return false
		}
		taken = taken || matches
	}
	return taken
}

func (g *generation) parametersIn(folder importer.Folder, name string) []parameters {
	file := filepath.Join(folder.Root, name)
	data, problem := folder.Read(g.ctx, file)
	settings, problems := manifest.ParseSettings(folder.Name(file), data)
	if problem != nil {
		problems = append(problems, *problem)
	}
	g.Report(diag.Position{File: folder.Name(file)}, "this file's Application is missing: ", problems...)
	if len(problems) > 0 {
		return nil
	}
	if settings == nil {
		return []parameters{{}}
	}
	content := map[string]any{"items": settings.Root.Value()}
	if one := object.Map(content, "items"); one != nil {
		return []parameters{one}
	}
	return object.Maps(content, "items")
}

var notInDNSName = regexp.MustCompile(`[^a-z0-9.-]`)

func normalize(name string) string {
	name = notInDNSName.ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(name[:min(len(name), 253)], "-.")
}

func (g *generation) pathParameters(name string, isFile bool, prefix string) parameters {
	own := parameters{}
	if isFile {
		own["filename"] = path.Base(name)
		own["filenameNormalized"] = normalize(path.Base(name))
		name = path.Dir(name)
	}
	own["basename"] = path.Base(name)
	own["basenameNormalized"] = normalize(path.Base(name))
	p := parameters{"path": own}
	if g.isGo {
		own["path"] = name
		own["segments"] = strings.Split(name, "/")
	} else {
		p = parameters{"path": name}
		for key, value := range own {
			p["path."+key] = value
		}
		for i, segment := range strings.Split(name, "/") {
			p["path["+strconv.Itoa(i)+"]"] = segment
		}
	}
	if prefix != "" {
		return parameters{prefix: p}
	}
	return p
}
