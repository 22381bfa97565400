package kustomize

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// outside is what a build takes from outside a kustomization's folder. Kustomize reads only files within
// that folder, so each such file gets a stand-in there, which is on no disk.
type outside struct {
	survey *survey
	// files leads from a stand-in to its file, and inflated from one to a chart's output.
	files    map[string]string
	inflated map[string]inflation
	// chartsOf holds, by a kustomization's folder, the stand-ins of its charts for each time that it is entered.
	chartsOf map[string][][]string
	// visits counts those times in the running build.
	visits map[string]int
}

type inflation struct {
	objects []*object.Object
	text    []byte
}

// prepare finds all that is remote, and renders the charts.
func (b *builder) prepare(inflate Inflate) {
	b.outside = outside{survey: newSurvey(b.ctx, b.tree, b.top), files: map[string]string{}, inflated: map[string]inflation{}, chartsOf: map[string][][]string{}}
	b.Errors.Note(b.survey.problems...)
	// The order decides that of generated values.
	for _, folder := range slices.Sorted(maps.Keys(b.survey.charts)) {
		for _, charts := range b.survey.charts[folder] {
			var names []string
			for _, chart := range charts {
				if b.failed() {
					return
				}
				name := b.nextStandIn("chart.yaml")
				b.inflated[filepath.Join(folder, name)] = newInflation(inflate(b.ctx, chart))
				names = append(names, name)
			}
			b.chartsOf[folder] = append(b.chartsOf[folder], names)
		}
	}
}

func newInflation(objects []*object.Object) inflation {
	var text bytes.Buffer
	for _, o := range objects {
		// Kustomize then leaves the namespace to the chart. It fails only on annotations that are no mapping.
		if !object.Has(o.Object, "metadata", "annotations") {
			unstructured.RemoveNestedField(o.Object, "metadata", "annotations")
		}
		_ = unstructured.SetNestedField(o.Object, "true", "metadata", "annotations", konfig.HelmGeneratedAnnotation)
		data, _ := yaml.Marshal(o.Object) // It holds JSON values only.
		text.WriteString("---\n")
		text.Write(data)
	}
	return inflation{objects, text.Bytes()}
}

// nextStandIn keeps the file's name, which a generator makes its key.
func (o *outside) nextStandIn(name string) string {
	return path.Join(".garboard-"+strconv.Itoa(len(o.files)+len(o.inflated)), name)
}

func (o *outside) isStandIn(path string) bool {
	_, isChart := o.inflated[path]
	return isChart || o.files[path] != ""
}

// actual returns the file that a path stands for.
func (o *outside) actual(path string) string { return cmp.Or(o.files[path], path) }

// redirect points a kustomization at what has been fetched and rendered for it, and at the files outside its folder.
func (b *builder) redirect(folder string, pos diag.Position, content map[string]any, k *types.Kustomization) {
	for _, ref := range references(k) {
		target := filepath.Join(folder, ref.path())
		name := filepath.Base(target)
		remote := b.survey.remotes[ref.path()]
		switch {
		case remote != nil && ref.isRemote():
			target = remote.Path
			bare, _, _ := strings.Cut(ref.path(), "?")
			name = path.Base(bare)
		case ref.path() == "" || filepath.IsAbs(ref.path()):
			continue
		case b.survey.leavesTree(folder, ref.path()):
			b.Errors.Note(source.Unreadable(target, source.ErrOutside).Within(pos, ref.path()+" "))
			continue
		case filepath.IsLocal(ref.path()) || !source.IsFile(target):
			continue
		}
		if !source.IsFile(target) {
			ref.replace("./"+source.Relative(folder, target), content)
			continue
		}
		name = b.nextStandIn(name)
		b.files[filepath.Join(folder, name)], _ = source.RealPath(target) // It has just been found.
		ref.replace(name, content)
	}
	b.addCharts(folder, pos, content, k)
}

func (b *builder) addCharts(folder string, pos diag.Position, content map[string]any, k *types.Kustomization) {
	visit := b.visits[folder]
	b.visits[folder]++
	if len(k.HelmCharts) == 0 {
		return
	}
	if visit >= len(b.chartsOf[folder]) {
		b.Fail(pos, "the kustomization changed while it was being built, or names itself", "Check its resources, and run the command again.")
		return
	}
	for _, field := range []string{"helmCharts", "helmGlobals", "helmChartInflationGenerator"} {
		drop(content, field)
	}
	k.Resources = append(k.Resources, b.chartsOf[folder][visit]...)
	set(content, "resources", k.Resources)
}
