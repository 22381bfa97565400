package argocd

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// conversion is the state of reading one Application. Each of its sources becomes an add-on.
type conversion struct {
	*reader
	*importer.Import
	app  *application
	spec importer.Fields
	// refs holds the sources that others take values files from.
	refs map[string]importer.Fields
}

func (r *reader) convert(app *application) {
	c := &conversion{reader: r, Import: &app.found, app: app, spec: importer.Read(app.Object).Get("spec"), refs: map[string]importer.Fields{}}
	sources := c.spec.Items("sources")
	if len(sources) == 0 && c.spec.Has("source") {
		sources = append(sources, c.spec.Get("source"))
	} else {
		c.spec.Skip("source") // Argo CD ignores it too.
	}
	for _, from := range sources {
		from.Skip("name", "repoURL")
		if name := from.String("ref"); name != "" {
			c.refs["$"+name] = from
		}
	}
	if len(sources) == 0 {
		c.Hand(app.Pos, "Application %s has no source, and is left out. If this is a patch, import the kustomization that applies it.", app.GetName())
		return
	}
	for _, from := range sources {
		if from.Has("ref") && from.String("path") == "" && from.String("chart") == "" {
			from.String("targetRevision")
			continue
		}
		c.convertSource(from)
	}
	c.addPolicies()
	c.reportIgnoreRules(sources)
	c.Rest(c.spec, importer.Reasons{}.
		Because("Garboard applies with the rights of whoever runs it", "project").
		Because("Garboard runs when it is called, and with --watch it retries and heals", "syncPolicy.automated syncPolicy.retry").
		Because("it is only for Argo CD's pages", "info revisionHistoryLimit").
		Because("Garboard uses its own Helm and Kustomize, and the cluster's version and APIs", eachSource("helm.version helm.kubeVersion helm.apiVersions kustomize.version kustomize.kubeVersion kustomize.apiVersions")).
		Because("Garboard uses your own logins", eachSource("helm.passCredentials")).
		Because("Garboard runs no test hooks", eachSource("helm.skipTests")).
		Because("Garboard owns only the fields that a manifest states. To leave one of those alone, patch in garboard.dev/ignore-fields", "ignoreDifferences"))
}

func eachSource(paths string) (all string) {
	for path := range strings.FieldsSeq(paths) {
		all += " source." + path + " sources." + path
	}
	return all
}

func (c *conversion) convertSource(from importer.Fields) {
	a := &importer.Addon{Pos: c.app.Pos, Destination: destinationOf(c.spec.Get("destination"))}
	a.Name = c.app.GetName()
	a.Namespace = c.spec.String("destination", "namespace")
	if len(c.Addons) > 0 {
		a.Name += "-" + cmp.Or(from.String("chart"), path.Base(from.String("path")))
	}
	if from.Has("plugin") {
		c.Hand(from.Pos("plugin"), "a plugin makes the manifests of %s, which is left out. Save the plugin's output, and make that an add-on.", c.app.GetName())
		from.Value()
		return
	}
	folder := c.folder(from, from.String("path"))
	if folder.IsLocal() && folder.Unseen != nil {
		c.Report(from.Pos("path"), c.app.GetName()+" is left out: ", *folder.Unseen)
		from.Value()
		return
	}
	c.rendered[folder.Path] = true
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + c.app.GetName() + ".yaml"} {
		if file := filepath.Join(folder.Path, name); folder.Path != "" && source.IsFile(file) {
			c.Hand(diag.Position{File: folder.Name(file)}, "this file overrides the Application, and is not carried over. Move its settings into the Application, and import again.")
		}
	}
	if folder.Source.Helm != nil || from.Has("helm") || folder.Path != "" && source.IsFile(filepath.Join(folder.Path, source.ChartFile)) && !from.Has("directory") {
		c.addChart(a, from, folder)
	} else {
		c.addManifests(a, from, folder)
	}
}

// folder returns a path within a source. A chart's files are fetched only when they are needed.
func (c *conversion) folder(from importer.Fields, inner string) importer.Folder {
	address, revision := from.String("repoURL"), from.String("targetRevision")
	if chart := from.String("chart"); chart != "" {
		if !strings.Contains(address, "://") {
			address = "oci://" + address
		}
		address = strings.TrimRight(address, "/")
		if strings.HasPrefix(address, "oci://") && from.Has("path") {
			address = strings.TrimSuffix(address, "/"+chart)
		}
		return importer.Folder{Source: v1alpha1.Source{Helm: &v1alpha1.HelmSource{Repo: address, Chart: chart, Version: revision}}}
	}
	if !strings.HasPrefix(address, "oci://") {
		c.checkout.Recognise(&c.result, from.Pos("repoURL"), address, inner)
		if strings.ContainsAny(revision, "*^~<>= ") {
			c.Hand(from.Pos("targetRevision"), "a git source takes no range. Write a tag as the add-on's ref.")
		}
		return c.checkout.Git(c.ctx, address, revision, inner)
	}
	if repo, chart := path.Split(address); from.Has("helm") && path.Clean("/"+inner) == "/" {
		return importer.Folder{Source: v1alpha1.Source{Helm: &v1alpha1.HelmSource{Repo: strings.TrimRight(repo, "/"), Chart: chart, Version: revision}}}
	}
	separator := ":"
	if strings.HasPrefix(revision, "sha256:") {
		separator = "@"
	}
	return c.checkout.Fetch(c.ctx, v1alpha1.Source{OCI: &v1alpha1.OCISource{URL: address + separator + cmp.Or(revision, "latest"), Path: strings.TrimPrefix(path.Clean("/"+inner), "/")}})
}

// isKept reports whether an object belongs to the add-on.
func isKept(o *object.Object) bool {
	return !isArgo(o) && (hookOf(o) == "" || helmEvents(hookOf(o)) != "")
}

// addObjects takes in what a source gives, and reports whether it needs an add-on.
func (c *conversion) addObjects(a *importer.Addon, objects []*object.Object) bool {
	c.app.children = append(c.app.children, c.readAll(objects, c.Import)...)
	for _, o := range objects {
		switch {
		case isKept(o):
			c.translateMarks(a, o)
			c.ignoreFields(a, o)
		case !isArgo(o):
			c.Drop(o.Pos, "Argo CD applies this object only after a failed sync or never, so it is excluded")
		}
	}
	return slices.ContainsFunc(objects, isKept)
}

func (c *conversion) addPolicies() {
	policy := c.spec.Get("syncPolicy")
	prunes := policy.Bool("automated", "prune")
	for _, option := range policy.Items("syncOptions") {
		switch text := option.String(); text {
		case "Prune=false", "Prune=confirm":
			prunes = false
		case "CreateNamespace=true", "ServerSideApply=true":
		default:
			c.Drop(option.Pos(), "syncOptions: Garboard has its own rules for applying and pruning")
		}
	}
	labels := policy.Texts("managedNamespaceMetadata", "labels")
	for i, a := range c.Addons {
		if !prunes {
			a.Prune = new(false)
		}
		if i == 0 && len(labels) > 0 && a.Namespace != "" {
			a.NamespaceLabels = labels
		}
	}
	if policy.Has("managedNamespaceMetadata", "annotations") {
		policy.Get("managedNamespaceMetadata").Skip("annotations")
		c.Hand(policy.Pos("managedNamespaceMetadata", "annotations"), "an add-on cannot state its Namespace's annotations. Put the Namespace into a manifest.")
	}
	if len(c.Addons) == 0 {
		c.spec.Skip("destination")
	}
}
