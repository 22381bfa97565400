// Package argocd imports Applications, with those that an ApplicationSet or another Application makes.
package argocd

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

const (
	group      = "argoproj.io"
	markPrefix = "argocd.argoproj.io/"
	// makerChart is the published chart whose job is to make Applications.
	makerChart = "argocd-apps"
	// mostApplications ends an app of apps that makes new ones without end.
	mostApplications = 5000
)

// application is an Application or an ApplicationSet, as it has been read.
type application struct {
	*object.Object
	// found holds its own add-ons and notes, which count only if it is part of the result.
	found    importer.Import
	children []*application
}

type reader struct {
	ctx      context.Context
	checkout *importer.Checkout
	// read is by kind, name and spec.
	read map[string]*application
	// rendered holds the local folders that an Application has as its source.
	rendered map[string]bool
	result   importer.Import
	taken    map[string]*application
}

// Import takes the absolute path of a file or a folder that holds Applications, or of a chart or a kustomization that makes them.
func Import(ctx context.Context, checkout *importer.Checkout, path string) (*importer.Import, diag.Problems) {
	r := &reader{ctx: ctx, checkout: checkout, read: map[string]*application{}, rendered: map[string]bool{}, taken: map[string]*application{}}
	objects, charts, problems := r.scan(path)
	if len(problems) > 0 {
		return nil, problems
	}
	top := r.readAll(objects, &r.result)
	for _, chart := range charts {
		if !r.rendered[chart] {
			built := checkout.Render(ctx, importer.Folder{Path: chart}, v1alpha1.Addon{Name: filepath.Base(chart), Namespace: "argocd"}, nil)
			r.result.Report(diag.Position{File: chart}, "this chart may make Applications, but cannot be rendered: ", built.Problems...)
			top = append(top, r.readAll(built.Objects, &r.result)...)
		}
	}
	if len(top) == 0 && len(r.result.Notes) == 0 {
		return nil, diag.Problems{{Pos: diag.Position{File: path}, Message: "there is no Application or ApplicationSet here",
			Hint: "Name the folder that holds them, or a file with the output of `kubectl get applications -A -o yaml`."}}
	}
	r.takeAll(r.roots(top))
	return &r.result, nil
}

// scan returns the objects of the files that mention Argo CD, and the charts whose templates do.
func (r *reader) scan(path string) (objects []*object.Object, charts []string, _ diag.Problems) {
	isChart := func(folder string) bool { return source.IsFile(filepath.Join(folder, source.ChartFile)) }
	if source.KustomizationIn(path) != "" && path != r.checkout.Root {
		built := r.checkout.Render(r.ctx, importer.Folder{Path: path}, v1alpha1.Addon{}, nil)
		return built.Objects, nil, built.Problems
	}
	if isChart(path) {
		return nil, []string{path}, nil
	}
	for _, file := range importer.Walk(path, []string{".yaml", ".yml", ".json"}, isChart) {
		if isChart(file) {
			if makesApplications(r.ctx, file) {
				charts = append(charts, file)
			}
			continue
		}
		found, problems := importer.ReadObjects(r.ctx, file, group)
		if file == path && len(problems) > 0 {
			return nil, nil, problems
		}
		if len(problems) > 0 && mentionsApplication(r.ctx, file) {
			r.result.Report(diag.Position{File: file}, "an Application here may be missing: ", problems[0])
		}
		objects = append(objects, found...)
	}
	return objects, charts, nil
}

var applicationLine = regexp.MustCompile(`(?m)^(?:- )?\s{0,2}"?kind"?: *["']?Application(?:Set)?\b`)

func mentionsApplication(ctx context.Context, file string) bool {
	data, problems := source.ReadFile(ctx, file)
	text, undecodable := manifest.DecodeText(file, data)
	return len(problems)+len(undecodable) > 0 || applicationLine.MatchString(text) && strings.Contains(text, group)
}

func makesApplications(ctx context.Context, folder string) bool {
	if chart, _ := source.ReadFile(ctx, filepath.Join(folder, source.ChartFile)); strings.Contains(string(chart), makerChart) {
		return true
	}
	files := importer.Walk(folder, []string{".yaml", ".yml", ".tpl"}, func(string) bool { return false })
	return slices.ContainsFunc(files, func(file string) bool { return mentionsApplication(ctx, file) })
}

func isArgo(o *object.Object) bool {
	return o.GroupVersionKind().Group == group && slices.Contains([]string{"Application", "ApplicationSet", "AppProject"}, o.GetKind())
}

// readAll reads the Applications and ApplicationSets among objects, and all that they make.
func (r *reader) readAll(objects []*object.Object, notes *importer.Import) (all []*application) {
	for _, o := range objects {
		switch {
		case !isArgo(o) || r.ctx.Err() != nil:
		case o.GetKind() == "AppProject":
			notes.Drop(o.Pos, "an AppProject has no counterpart: Garboard applies with the rights of whoever runs it")
		case len(r.read) >= mostApplications:
			notes.Hand(o.Pos, "there are more than %d Applications, and this one is left out. Import a part of them.", mostApplications)
		default:
			all = append(all, r.readOne(o))
		}
	}
	return all
}

func (r *reader) readOne(o *object.Object) *application {
	key := importer.YAML([]any{o.GetKind(), o.GetName(), wave(o), o.Object["spec"]})
	if known := r.read[key]; known != nil {
		return known
	}
	app := &application{Object: o}
	r.read[key] = app
	if o.GetKind() == "ApplicationSet" {
		app.children = r.readAll(r.generate(app), &app.found)
	} else {
		r.convert(app)
	}
	return app
}

// identity is what two definitions of one Application share.
func (app *application) identity() string { return app.GetKind() + " " + app.GetName() }

// roots leaves out the files of the Applications that another one makes, perhaps with changes.
func (r *reader) roots(top []*application) []*application {
	var roots []*application
	for _, app := range top {
		madeByAnother := slices.ContainsFunc(top, func(other *application) bool {
			return other.identity() != app.identity() && other.makes(app.identity(), map[*application]bool{}) && !app.makes(other.identity(), map[*application]bool{})
		})
		if !madeByAnother {
			roots = append(roots, app)
		}
	}
	return roots
}

func (app *application) makes(identity string, seen map[*application]bool) bool {
	if seen[app] {
		return false
	}
	seen[app] = true
	return slices.ContainsFunc(app.children, func(child *application) bool { return child.identity() == identity || child.makes(identity, seen) })
}

// takeAll adds Applications that are synced together to the result, and returns their add-ons. Each wave waits for the one before.
func (r *reader) takeAll(apps []*application) (all []*importer.Addon) {
	waves := map[int][]*importer.Addon{}
	for _, app := range apps {
		waves[wave(app.Object)] = append(waves[wave(app.Object)], r.take(app)...)
	}
	var before []*importer.Addon
	for _, number := range slices.Sorted(maps.Keys(waves)) {
		if len(waves[number]) > 0 {
			importer.Need(waves[number], before)
			before = waves[number]
			all = append(all, before...)
		}
	}
	return all
}

func (r *reader) take(app *application) []*importer.Addon {
	key := app.identity() + " " + destinationOf(importer.Read(app.Object).Get("spec", "destination"))
	if earlier := r.taken[key]; earlier != nil {
		if earlier != app && earlier.Pos != app.Pos {
			r.result.Hand(app.Pos, "%s is defined twice, and this one is left out. If they are for different clusters, import the folder of one.", app.identity())
		}
		return nil
	}
	r.taken[key] = app
	r.result.Addons = append(r.result.Addons, app.found.Addons...)
	r.result.Notes = append(r.result.Notes, app.found.Notes...)
	if app.GetKind() == "Application" {
		return slices.Concat(app.found.Addons, r.takeAll(app.children))
	}
	// A set makes all its Applications at once, whatever their waves.
	var all []*importer.Addon
	for _, child := range app.children {
		all = append(all, r.take(child)...)
	}
	return all
}

func wave(o *object.Object) int {
	number, _ := strconv.Atoi(object.String(o.Object, "metadata", "annotations", markPrefix+"sync-wave")) // Argo CD takes any other text for 0 too.
	return number
}

const (
	hereServer = "https://kubernetes.default.svc"
	hereName   = "in-cluster"
)

func destinationOf(f importer.Fields) string {
	name, server := f.String("name"), strings.TrimRight(f.String("server"), "/")
	if name == hereName || strings.HasPrefix(server, hereServer) {
		return ""
	}
	return cmp.Or(name, server)
}
