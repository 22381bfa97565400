// Package flux imports the Kustomizations and HelmReleases of one cluster, by following them as Flux does.
package flux

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/source"
)

const (
	// ownName is the name and the namespace that Flux gives itself.
	ownName = "flux-system"
	// ownManifests is the file in which `flux bootstrap` keeps the controllers.
	ownManifests = "gotk-components.yaml"
)

// ref names an object. The kinds that are looked up have one group each.
type ref struct{ kind, namespace, name string }

func refOf(o *object.Object) ref { return ref{o.GetKind(), o.GetNamespace(), o.GetName()} }

// found is an object, and the Kustomization that applies it.
type found struct {
	*object.Object
	owner *unit
}

type reader struct {
	*importer.Import
	ctx      context.Context
	checkout *importer.Checkout

	objects  map[ref]found
	units    []*unit
	releases []*release
	// used holds the sources that an add-on comes from.
	used map[ref]bool
}

// Import takes the absolute path of a cluster's folder, or of a file. For the root of the checkout, it looks for that folder.
func Import(ctx context.Context, checkout *importer.Checkout, path string) (*importer.Import, diag.Problems) {
	path, problems := clusterAt(checkout.Root, path)
	if len(problems) > 0 {
		return nil, problems
	}
	r := &reader{Import: &importer.Import{}, ctx: ctx, checkout: checkout, objects: map[ref]found{}, used: map[ref]bool{}}
	if problems := r.start(path); len(problems) > 0 {
		return nil, problems
	}
	for u := r.next(); u != nil && ctx.Err() == nil; u = r.next() {
		r.convertUnit(u)
	}
	for _, rel := range r.releases {
		r.convertRelease(rel)
	}
	r.link()
	for _, u := range r.units {
		r.Addons = append(r.Addons, u.members(false)...)
	}
	r.reportUnusedSources()
	if len(r.units) == 1 && r.units[0].Object == nil && len(r.releases) == 0 {
		return nil, diag.Problems{{Pos: diag.Position{File: path}, Message: "there is no Kustomization or HelmRelease of Flux here", Hint: "Name the folder that Flux syncs, such as clusters/production."}}
	}
	return r.Import, nil
}

// clusterAt finds the folder that Flux syncs, unless the user has named one.
func clusterAt(root, path string) (string, diag.Problems) {
	if path != root || source.KustomizationIn(path) != "" || source.IsFile(filepath.Join(path, ownName, "gotk-sync.yaml")) {
		return path, nil
	}
	var folders []string
	for _, file := range importer.Walk(root, []string{".yaml"}, func(string) bool { return false }) {
		if filepath.Base(file) == "gotk-sync.yaml" {
			folders = append(folders, filepath.Dir(filepath.Dir(file)))
		}
	}
	for _, usual := range []string{"clusters/*", "*/clusters/*", "*/flux/cluster", "*/flux/config", "flux/cluster"} {
		if len(folders) == 0 {
			matches, _ := fs.Glob(os.DirFS(root), usual) // The pattern is well formed.
			for _, match := range matches {
				folders = append(folders, filepath.Join(root, match))
			}
			folders = slices.DeleteFunc(folders, source.IsFile)
		}
	}
	if len(folders) < 2 {
		return append(folders, path)[0], nil
	}
	for i, folder := range folders {
		folders[i] = source.Relative(root, folder)
	}
	return "", diag.Problems{{Message: "the repository has several clusters: " + phrase.Some(folders, 10), Hint: "Name the folder of one, and import each into a folder of its own."}}
}

func isFlux(o *object.Object) bool {
	group := o.GroupVersionKind().Group
	return strings.HasSuffix(group, ".fluxcd.io") || group == "fluxcd.controlplane.io"
}

// collect takes in what a Kustomization applies.
func (r *reader) collect(u *unit) {
	for _, o := range u.built.Objects {
		if !isFlux(o) {
			if o.ID().Is(object.ConfigMap) || o.ID().Is(object.Secret) {
				r.objects[refOf(o)] = found{o, u}
			}
			continue
		}
		o = r.expand(o, u.variables)
		if earlier, repeated := r.objects[refOf(o)]; repeated {
			r.reportRepeated(o, earlier)
			continue
		}
		r.objects[refOf(o)] = found{o, u}
		r.collectFlux(o, u)
	}
}

func (r *reader) reportRepeated(o *object.Object, earlier found) {
	if earlier.Pos != o.Pos && !reflect.DeepEqual(earlier.Object.Object["spec"], o.Object["spec"]) {
		r.Hand(o.Pos, "%s is defined twice, and this one is left out. If they are for different clusters, import the folder of one.", o.ID())
	}
}

func (r *reader) collectFlux(o *object.Object, owner *unit) {
	switch group, _, _ := strings.Cut(o.GroupVersionKind().Group, "."); {
	case o.GetKind() == "Kustomization":
		child := &unit{Object: o, parent: owner}
		owner.children = append(owner.children, child)
		r.units = append(r.units, child)
	case o.GetKind() == "HelmRelease":
		rel := &release{found: found{o, owner}}
		owner.releases = append(owner.releases, rel)
		r.releases = append(r.releases, rel)
	case group == "source":
	case group == "notification":
		r.Drop(o.Pos, "Flux's alerts and receivers have no counterpart")
	case group == "image":
		r.Drop(o.Pos, "Flux's image automation has no counterpart, so the tags stay as they are in the files")
	case o.GetKind() == "FluxInstance" || o.GetKind() == "FluxReport":
		r.Drop(o.Pos, "Flux itself is left out")
	default:
		r.Hand(o.Pos, "a %s is not imported. List what it makes as add-ons.", o.GetKind())
	}
}

// next returns a Kustomization that has yet to be read: if possible, one whose source and variables are known.
func (r *reader) next() *unit {
	var first *unit
	for _, u := range r.units {
		if u.read {
			continue
		}
		if !slices.ContainsFunc(u.inputs(), func(input ref) bool { return r.objects[input].Object == nil && input.name != ownName }) {
			return u
		}
		first = cmp.Or(first, u)
	}
	return first
}

// link turns dependsOn into the add-ons' needs.
func (r *reader) link() {
	const missing = "dependsOn names %s/%s, which is not in what was imported. See that it is installed first."
	for _, u := range r.units {
		for _, need := range u.needs {
			i := slices.IndexFunc(r.units, func(other *unit) bool { return other.Object != nil && refOf(other.Object) == need.ref })
			if i < 0 {
				r.Hand(need.pos, missing, need.namespace, need.name)
				continue
			}
			importer.Need(u.members(true), r.units[i].members(r.units[i].waits))
		}
	}
	for _, rel := range r.releases {
		for _, need := range rel.needs {
			i := slices.IndexFunc(r.releases, func(other *release) bool { return refOf(other.Object) == need.ref })
			if i < 0 {
				r.Hand(need.pos, missing, need.namespace, need.name)
			} else {
				importer.Need(rel.members(), r.releases[i].members())
			}
		}
	}
}

// need is an entry of dependsOn.
type need struct {
	ref
	pos diag.Position
}

func needsOf(o *object.Object, spec importer.Fields) (needs []need) {
	for _, item := range spec.Items("dependsOn") {
		needs = append(needs, need{ref{o.GetKind(), cmp.Or(item.String("namespace"), o.GetNamespace()), item.String("name")}, item.Pos()})
	}
	return needs
}

// commonReasons holds for both a Kustomization and a HelmRelease.
func commonReasons() importer.Reasons {
	return importer.Reasons{}.
		Because("Garboard runs when it is called, or all the time with --watch", "interval retryInterval").
		Because("a run has one --timeout", "timeout").
		Because("Garboard applies with the rights of whoever runs it", "serviceAccountName").
		Because("Garboard waits until all objects of a dependency are ready", "healthChecks dependsOn.readyExpr waitStrategy")
}

// destination names the cluster of a kubeConfig.
func destination(spec importer.Fields, inherited string) string {
	name := cmp.Or(spec.String("kubeConfig", "secretRef", "name"), spec.String("kubeConfig", "configMapRef", "name"), inherited)
	spec.Skip("kubeConfig")
	return name
}

// addCommon adds what a Kustomization and a HelmRelease state alike.
func (r *reader) addCommon(a *importer.Addon, spec importer.Fields) {
	for _, field := range []string{"labels", "annotations"} {
		a.AddMetadata(importer.Everything(), field, spec.Texts("commonMetadata", field))
	}
	if spec.Bool("suspend") {
		a.Enabled = v1alpha1.Off
		r.Hand(spec.Pos("suspend"), "it is suspended, so its add-on has `enabled: false`. Remove that when it may be applied.")
	}
}

func (r *reader) healthChecks(spec importer.Fields) (checks []v1alpha1.HealthCheck) {
	for _, item := range spec.Items("healthCheckExprs") {
		check := v1alpha1.HealthCheck{Kind: item.String("kind"), Ready: item.String("current"), Failed: item.String("failed")}
		if group, _, grouped := strings.Cut(item.String("apiVersion"), "/"); grouped {
			check.Kind += "." + group
		}
		if busy := item.String("inProgress"); busy != "" {
			check.Ready = "!(" + busy + ") && (" + check.Ready + ")"
			if check.Failed != "" {
				check.Failed = "!(" + busy + ") && (" + check.Failed + ")"
			}
		}
		if _, err := health.Compile(check); err != nil {
			r.Hand(item.Pos(), "this health check is not valid here, and is left out. Write it again under healthChecks.")
			continue
		}
		checks = append(checks, check)
	}
	return checks
}
