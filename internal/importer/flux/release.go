package flux

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// release is a HelmRelease.
type release struct {
	found
	needs []need
	// addon is nil if it is left out.
	addon *importer.Addon
}

func (rel *release) members() []*importer.Addon {
	if rel.addon == nil {
		return nil
	}
	return []*importer.Addon{rel.addon}
}

func releaseReasons() importer.Reasons {
	const perAction = "install.%[1]s upgrade.%[1]s "
	var retries, writes string
	for key := range strings.FieldsSeq("remediation strategy cleanupOnFail timeout disableWait disableWaitForJobs replace") {
		retries += fmt.Sprintf(perAction, key)
	}
	for key := range strings.FieldsSeq("disableOpenAPIValidation disableTakeOwnership serverSideApply force") {
		writes += fmt.Sprintf(perAction, key)
	}
	return commonReasons().
		Because("Garboard has its own rules for waiting and for failures", retries+"rollback uninstall maxHistory persistentClient").
		Because("Garboard applies on the server, and replaces an object only if it is annotated so", writes).
		Because("Garboard runs no test hooks", "test").
		Because("`garboard diff` shows drift, and apply repairs it", "driftDetection.mode").
		Because("Garboard runs when it is called, or all the time with --watch", "chart.spec.interval").
		Because("Garboard applies whatever has changed, whatever the chart's version", "chart.spec.reconcileStrategy").
		Because("Garboard checks no signature, and `garboard lock` pins the digest", "chart.spec.verify").
		Because("Garboard keeps its history beside its inventories", "storageNamespace")
}

func (r *reader) convertRelease(rel *release) {
	spec := importer.Read(rel.Object).Get("spec")
	rel.needs = needsOf(rel.Object, spec)
	folder, files, known := r.chart(rel.Object, spec)
	if known && folder.IsLocal() && folder.Unseen != nil {
		r.Report(spec.Pos("chart"), "HelmRelease "+rel.GetName()+" is left out: ", *folder.Unseen)
		known = false
	}
	if !known {
		return
	}
	a := &importer.Addon{Pos: rel.Pos, IsChart: true, Destination: destination(spec, rel.owner.destination)}
	a.Name = rel.GetName()
	a.Source = folder.Source
	a.Namespace = cmp.Or(spec.String("targetNamespace"), rel.GetNamespace())
	a.ReleaseName = releaseName(rel.GetName(), spec)
	a.HealthChecks = slices.Concat(r.healthChecks(spec), rel.owner.healthChecks)
	r.addChartFiles(a, folder, files)
	r.addValues(a, rel, spec)
	for _, renderer := range spec.Items("postRenderers") {
		a.Patches = append(a.Patches, importer.Patches(patchesOf(renderer.Get("kustomize")))...)
		a.Images = append(a.Images, importer.Images(importer.Decode[[]types.Image](renderer, "kustomize", "images"))...)
	}
	r.addCommon(a, spec)
	r.addCRDPolicy(a, spec)
	r.addVariables(a, rel.owner.variables, []any{a.Merged(r.ctx), object.Map(rel.Object.Object, "spec")["postRenderers"], object.Map(rel.Object.Object, "spec")["commonMetadata"]})
	if helm := a.Source.Helm; helm != nil && slices.Contains([]string{"flux2", "flux2-sync", "flux-operator", "flux-instance"}, helm.Chart) {
		a.Enabled = v1alpha1.Off
		r.Drop(rel.Pos, "this chart installs Flux, so its add-on has `enabled: false`")
	}
	for _, rule := range spec.Items("driftDetection", "ignore") {
		rule.Value()
		r.Unignored(rule.Pos(), "driftDetection.ignore")
	}
	spec.Get("install").Skip("createNamespace")
	r.Rest(spec, releaseReasons())
	rel.addon = a
}

// releaseName is as helm-controller makes it, and shortens it.
func releaseName(name string, spec importer.Fields) string {
	const longest, hashed = 53, 12
	if target := spec.String("targetNamespace"); target != "" {
		name = target + "-" + name
	}
	name = cmp.Or(spec.String("releaseName"), name)
	if len(name) <= longest {
		return name
	}
	return name[:longest-hashed-1] + "-" + fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:hashed]
}

func (r *reader) addCRDPolicy(a *importer.Addon, spec importer.Fields) {
	install, upgrade := spec.String("install", "crds"), spec.String("upgrade", "crds")
	switch skipped := spec.Bool("install", "skipCRDs") || install == "Skip"; {
	case skipped && cmp.Or(upgrade, "Skip") == "Skip":
		a.Exclude = append(a.Exclude, importer.CRDsFolder())
	case upgrade != "" && upgrade != "CreateReplace":
		r.Drop(spec.Pos("upgrade", "crds"), "upgrade.crds: Garboard upgrades the CRDs that it has made or adopted")
	}
}

func (r *reader) addChartFiles(a *importer.Addon, folder importer.Folder, files chartFiles) {
	base := folder.Path
	if files.fromRoot {
		base = folder.Root
	}
	hasDefaults := false
	for _, name := range files.names {
		file := importer.Within(base, name.String())
		// The first file is usually the chart's own, which it gets anyway.
		if filepath.Base(file) == "values.yaml" && (folder.Path == "" || filepath.Dir(file) == folder.Path) && len(a.Layers) == 0 {
			hasDefaults = true
			continue
		}
		r.AddFile(r.ctx, a, name.Pos(), folder, file, files.optional)
	}
	if len(files.names) > 0 && !hasDefaults {
		r.Hand(files.names[0].Pos(), "Flux uses these files in place of the chart's values.yaml, and Garboard over it. Set to null what they should not inherit.")
	}
}

// addValues keeps Flux's order: valuesFrom, then values, then the entries that have a targetPath.
// An add-on's valuesFrom yields to all its files, so only the entries after the last live one can be files.
func (r *reader) addValues(a *importer.Addon, rel *release, spec importer.Fields) {
	var whole, single []importer.Fields
	for _, item := range spec.Items("valuesFrom") {
		if item.Has("targetPath") {
			single = append(single, item)
		} else {
			whole = append(whole, item)
		}
	}
	live := 0
	for i, item := range whole {
		layer, inRepository := r.layerOf(rel, item)
		a.Layers = append(a.Layers, layer)
		if !inRepository {
			live = i + 1
		}
	}
	a.Layers = slices.Delete(a.Layers, len(a.Layers)-len(whole), len(a.Layers)-len(whole)+live)
	if live > 0 && len(a.Layers) > len(whole)-live {
		r.Hand(whole[0].Pos(), "Flux lays these values over the chart's valuesFiles, and Garboard under them. Check that no key is in both.")
	}
	for _, item := range whole[:live] {
		key := item.String("valuesKey")
		a.ValuesFrom = append(a.ValuesFrom, v1alpha1.ValuesFrom{Kind: item.String("kind"), Object: r.liveObject(rel, item), Key: key, Optional: item.Bool("optional")})
	}
	a.AddValues(spec.Map("values"))
	for _, item := range single {
		r.setTarget(a, rel, item)
	}
}

var hashedName = regexp.MustCompile(`-[2456789bcdfghkmt]{10}$`)

func (r *reader) liveObject(rel *release, item importer.Fields) string {
	if _, made := r.objects[ref{item.String("kind"), rel.GetNamespace(), item.String("name")}]; made && hashedName.MatchString(item.String("name")) {
		r.Hand(item.Pos(), "the add-on reads this object by a name that changes with its content. Give its generator the option disableNameSuffixHash, and correct the name.")
	}
	return rel.GetNamespace() + "/" + item.String("name")
}

// textOf returns what an entry of valuesFrom names, if the repository has it as Flux would read it.
func (r *reader) textOf(rel *release, item importer.Fields) (text string, from found, ok bool) {
	item.Skip("optional")
	key := cmp.Or(item.String("valuesKey"), "values.yaml")
	from = r.objects[ref{item.String("kind"), rel.GetNamespace(), item.String("name")}]
	if from.Object == nil {
		return "", from, false
	}
	content := from.Object.Object
	text = object.String(content, "data", key)
	if from.ID().Is(object.Secret) {
		decoded, _ := base64.StdEncoding.DecodeString(text) // What SOPS has encrypted gives nothing.
		text = cmp.Or(object.String(content, "stringData", key), string(decoded))
	}
	otherVariables := from.owner != rel.owner && strings.Contains(text, "$")
	return text, from, text != "" && !otherVariables && !importer.IsEncrypted(from.Object)
}

// layerOf prefers the file that a generator read. It copies no Secret.
func (r *reader) layerOf(rel *release, item importer.Fields) (importer.Layer, bool) {
	text, from, ok := r.textOf(rel, item)
	if !ok {
		return importer.Layer{}, false
	}
	for _, file := range from.owner.built.Files {
		if string(file.Data) == text && filepath.IsLocal(source.Relative(r.checkout.Root, file.Name)) {
			return importer.Layer{Path: file.Name}, true
		}
	}
	return importer.Layer{Text: []byte(text)}, from.ID().Is(object.ConfigMap)
}

func (r *reader) setTarget(a *importer.Addon, rel *release, item importer.Fields) {
	path, literal := item.String("targetPath"), item.Bool("literal")
	if text, from, ok := r.textOf(rel, item); ok && from.ID().Is(object.ConfigMap) {
		quoted := len(text) > 1 && strings.ContainsAny(text[:1], `"'`) && text[0] == text[len(text)-1]
		switch {
		case literal:
			r.SetValue(r.ctx, a, item.Pos(), path, text)
		case quoted:
			r.Set(r.ctx, a, item.Pos(), path+"="+text[1:len(text)-1], true)
		default:
			r.Set(r.ctx, a, item.Pos(), path+"="+text, false)
		}
		return
	}
	name := "value" + strconv.Itoa(len(a.VarsFrom)+1)
	field := "data[" + strconv.Quote(cmp.Or(item.String("valuesKey"), "values.yaml")) + "]"
	a.VarsFrom = append(a.VarsFrom, v1alpha1.VarFrom{Name: name, Kind: item.String("kind"), Object: r.liveObject(rel, item), Field: field})
	r.SetValue(r.ctx, a, item.Pos(), path, importer.Reference("${vars."+name+"}"))
	r.Drop(item.Pos(), "targetPath: the chart gets this value as text. If it needs a number or a boolean, add :int or :bool to the reference")
	if item.Bool("optional") {
		r.Hand(item.Pos("optional"), "the add-on waits for this value. If it may be absent, make its varsFrom optional, and give the reference a default.")
	}
}
