package flux

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
)

func sourceRef(from *object.Object, f importer.Fields) ref {
	f.Skip("apiVersion")
	return ref{f.String("kind"), cmp.Or(f.String("namespace"), from.GetNamespace()), f.String("name")}
}

// sourceSpec returns the fields of a source. The caller reports those that it leaves.
func (r *reader) sourceSpec(of ref) (importer.Fields, bool) {
	o := r.objects[of].Object
	if o == nil {
		return importer.Fields{}, false
	}
	r.used[of] = true
	return importer.Read(o).Get("spec"), true
}

func (r *reader) restOfSource(spec importer.Fields) {
	r.Rest(spec, importer.Reasons{}.
		Because("Garboard runs when it is called, or all the time with --watch", "interval").
		Because("a run has one --timeout", "timeout").
		Because("no login is copied, as Garboard uses those of your git, Docker and Helm", "secretRef passCredentials serviceAccountName provider").
		Because("Garboard uses SSL_CERT_FILE and HTTPS_PROXY", "certSecretRef proxySecretRef").
		Because("Garboard checks no signature, and `garboard lock` pins the digest", "verify").
		Because("Garboard fetches the whole source, and reads the add-on's path", "sparseCheckout gitImplementation layerSelector accessFrom").
		Because("a source is read whenever its add-on is", "suspend"))
}

func (r *reader) reportMissingSource(of ref, pos diag.Position) {
	r.Hand(pos, "the source, %s %s/%s, is not in what was imported, so this is left out. Import the folder that holds both.", of.kind, of.namespace, of.name)
}

// folder returns a path within a source. If it cannot, it says why.
func (r *reader) folder(of ref, inner string, pos diag.Position) (importer.Folder, bool) {
	spec, known := r.sourceSpec(of)
	switch {
	case of.kind == "ExternalArtifact":
		return r.generated(of, inner, pos)
	case of.name == ownName && of.kind != "HelmRepository":
		if known && of.kind == "GitRepository" {
			r.checkout.Remotes = append(r.checkout.Remotes, spec.String("url"))
			r.checkout.Branch = cmp.Or(spec.String("ref", "branch"), r.checkout.Branch)
		}
		return r.checkout.Local(inner), true
	case !known && path.Clean("/"+inner) != "/" && r.checkout.Local(inner).Unseen == nil:
		r.Drop(pos, "this source is not in what was imported, and is taken to be the checkout, which has the path")
		return r.checkout.Local(inner), true
	case !known:
		r.reportMissingSource(of, pos)
	case of.kind == "GitRepository":
		return r.gitFolder(spec, inner)
	case of.kind == "OCIRepository":
		return r.ociFolder(spec, inner)
	default:
		r.Hand(pos, "a %s cannot be a source here, so this is left out. Publish the files in git or an OCI registry.", of.kind)
	}
	return importer.Folder{}, false
}

func (r *reader) gitFolder(spec importer.Fields, inner string) (importer.Folder, bool) {
	defer r.restOfSource(spec)
	address := spec.String("url")
	commit, name, tag, branch := spec.String("ref", "commit"), spec.String("ref", "name"), spec.String("ref", "tag"), spec.String("ref", "branch")
	if versions := spec.String("ref", "semver"); versions != "" && commit == "" && name == "" {
		if _, err := semver.StrictNewVersion(strings.TrimPrefix(versions, "v")); err != nil {
			r.Hand(spec.Pos("ref", "semver"), "a git source takes no range, so what comes from it is left out. Write a tag here, and import again.")
			return importer.Folder{}, false
		}
		tag = versions
	}
	wanted := cmp.Or(commit, name, tag, branch, "master")
	if wanted == branch || wanted == "master" {
		r.checkout.Recognise(r.Import, spec.Pos("url"), address, inner)
	}
	if spec.String("ignore") != "" {
		r.Drop(spec.Pos("ignore"), "ignore: Garboard reads all of the add-on's path. If this hides a manifest there, add an exclude")
	}
	return r.checkout.Git(r.ctx, address, wanted, inner), true
}

func (r *reader) ociFolder(spec importer.Fields, inner string) (importer.Folder, bool) {
	defer r.restOfSource(spec)
	address, digest := spec.String("url"), spec.String("ref", "digest")
	if spec.String("ref", "semver") != "" && digest == "" {
		r.Hand(spec.Pos("ref", "semver"), "an artifact that is no chart takes no range, so what comes from it is left out. Write a tag here, and import again.")
		return importer.Folder{}, false
	}
	if tag := spec.String("ref", "tag"); tag != "" || digest == "" {
		address += ":" + cmp.Or(tag, "latest")
	}
	if digest != "" {
		address += "@" + digest
	}
	return r.checkout.Fetch(r.ctx, v1alpha1.Source{OCI: &v1alpha1.OCISource{URL: address, Path: strings.TrimPrefix(path.Clean("/"+inner), "/")}}), true
}

// generated follows an ArtifactGenerator's copies back to the folder that they come from.
func (r *reader) generated(of ref, inner string, pos diag.Position) (importer.Folder, bool) {
	for key, generator := range r.objects {
		if key.kind != "ArtifactGenerator" || key.namespace != of.namespace {
			continue
		}
		spec := importer.Read(generator.Object).Get("spec")
		artifacts := spec.Items("artifacts")
		i := slices.IndexFunc(artifacts, func(artifact importer.Fields) bool { return artifact.String("name") == of.name })
		if i < 0 {
			continue
		}
		r.used[key] = true
		alias, original, traced := r.trace(artifacts[i], path.Clean("/"+inner))
		for _, from := range spec.Items("sources") {
			if origin := sourceRef(generator.Object, from); traced && from.String("alias") == alias && origin.kind != of.kind {
				return r.folder(origin, original, from.Pos())
			}
		}
		r.Hand(artifacts[i].Pos(), "no whole folder is copied to the path %s, so what comes from it is left out. Make it an add-on with the original path.", inner)
		return importer.Folder{}, false
	}
	r.reportMissingSource(of, pos)
	return importer.Folder{}, false
}

// trace returns the source and the path that a path in an artifact is a copy of.
func (r *reader) trace(artifact importer.Fields, inner string) (alias, original string, traced bool) {
	for _, rule := range artifact.Items("copy") {
		from, whole := strings.CutSuffix(rule.String("from"), "/**")
		name, folder, _ := strings.Cut(strings.TrimPrefix(from, "@"), "/")
		to := path.Clean("/" + strings.TrimPrefix(rule.String("to"), "@artifact"))
		if strings.HasSuffix(from, "/") {
			// As cp does, this copies the folder itself.
			whole = true
			to = path.Join(to, path.Base(folder))
		}
		rest, within := strings.CutPrefix(inner+"/", strings.TrimSuffix(to, "/")+"/")
		if !whole || strings.ContainsAny(from, "*?[") || rule.Has("exclude") || rule.Has("strategy") || within && traced {
			r.Hand(rule.Pos(), "this copy is not repeated: the add-ons read the original folders. Check that they give the same objects.")
		}
		if whole && within && !traced {
			alias, original, traced = name, path.Join(folder, rest), true
		}
	}
	return alias, original, traced
}

// chart returns the chart that a HelmRelease names. Its folder has the files only if they are local, or needed.
func (r *reader) chart(rel *object.Object, spec importer.Fields) (folder importer.Folder, valuesFiles chartFiles, known bool) {
	if !spec.Has("chartRef") {
		spec.Get("chart").Skip("metadata")
		return r.chartOfTemplate(rel, spec.Get("chart", "spec"))
	}
	of := sourceRef(rel, spec.Get("chartRef"))
	own, known := r.sourceSpec(of)
	switch {
	case of.kind == "ExternalArtifact":
		folder, known = r.generated(of, "", spec.Pos("chartRef"))
		return folder, valuesFiles, known
	case !known:
		r.reportMissingSource(of, spec.Pos("chartRef"))
		return folder, valuesFiles, false
	}
	defer r.restOfSource(own)
	if of.kind == "HelmChart" {
		own.Skip("reconcileStrategy")
		return r.chartOfTemplate(r.objects[of].Object, own)
	}
	repo, name := path.Split(strings.TrimRight(own.String("url"), "/"))
	versions, tag := own.String("ref", "semver"), own.String("ref", "tag")
	version := cmp.Or(versions, strings.ReplaceAll(tag, "_", "+"), "latest")
	if digest := own.String("ref", "digest"); digest != "" {
		version = tag + "@" + digest
	}
	r.Drop(spec.Pos("chartRef"), "Flux adds a digest to this chart's version. A pod label that holds the version changes once, and `garboard diff --adopt` shows where")
	folder.Source.Helm = &v1alpha1.HelmSource{Repo: strings.TrimRight(repo, "/"), Chart: name, Version: version}
	return folder, valuesFiles, true
}

// chartFiles are the values files within a chart's source.
type chartFiles struct {
	names []importer.Fields
	// fromRoot says that they are relative to the repository, and not to the chart.
	fromRoot, optional bool
}

func (r *reader) chartOfTemplate(o *object.Object, spec importer.Fields) (folder importer.Folder, files chartFiles, known bool) {
	files = chartFiles{names: spec.Items("valuesFiles"), optional: spec.Bool("ignoreMissingValuesFiles")}
	if spec.Has("valuesFile") {
		files.names = append(files.names, spec.Get("valuesFile"))
	}
	spec.Skip("valuesFiles", "valuesFile")
	of, name, version := sourceRef(o, spec.Get("sourceRef")), spec.String("chart"), spec.String("version")
	if of.kind != "HelmRepository" {
		files.fromRoot = true
		folder, known = r.folder(of, name, spec.Pos("sourceRef"))
		return folder, files, known
	}
	repository, known := r.sourceSpec(of)
	if !known {
		r.reportMissingSource(of, spec.Pos("sourceRef"))
		return folder, files, false
	}
	repository.Skip("type")
	folder.Source.Helm = &v1alpha1.HelmSource{Repo: repository.String("url"), Chart: name, Version: version}
	r.restOfSource(repository)
	if len(files.names) > 0 {
		folder = r.checkout.Fetch(r.ctx, folder.Source)
	}
	return folder, files, true
}

func (r *reader) reportUnusedSources() {
	for key, o := range r.objects {
		if strings.HasPrefix(o.GroupVersionKind().Group, "source.") && !r.used[key] {
			r.Drop(o.Pos, "no add-on comes from this source")
		}
	}
}
