// Package caaph turns the HelmChartProxies of Cluster API's add-on provider for Helm into AddonSets. It does no I/O.
package caaph

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strict "sigs.k8s.io/json"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render/gotemplate"
)

// FileName is what the sets are written to.
const FileName = "addonsets.yaml"

// labelProxy names a HelmReleaseProxy's HelmChartProxy.
const labelProxy = "helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name"

func reasons() importer.Reasons {
	return importer.Reasons{}.
		Because("a rollout waits until an add-on is healthy, for as long as rollout.timeout", "options.waitForJobs options.timeout").
		Because("a rollout halts at a failure, and rollout.autoRollback takes it back", "options.upgrade.cleanupOnFail").
		Because("Garboard keeps releases of its own", "options.upgrade.maxHistory options.uninstall").
		Because("Garboard creates the namespace, and applies a chart's CRDs", "options.install").
		Because("values come from the set alone", "options.upgrade.resetValues").
		Because("a change to an immutable field needs the annotation garboard.dev/recreate", "options.upgrade.force options.upgrade.recreate").
		Because("it concerns Helm's client", "options.options options.enableClientCache options.dependencyUpdate options.disableOpenAPIValidation options.takeOwnership")
}

type converter struct {
	*importer.Import
	// releases holds the HelmReleaseProxies, and proxies the HelmChartProxies, each once.
	releases, proxies []*object.Object
}

// Import converts what Read has returned. The file is for the folder dir.
func Import(objects []*object.Object, dir string) importer.Output {
	c := &converter{Import: &importer.Import{}}
	for _, o := range objects {
		c.take(o)
	}
	var documents []string
	var addons []v1alpha1.Addon
	for _, proxy := range c.proxies {
		set := c.convert(proxy)
		if c.isValid(proxy, set) {
			documents = append(documents, encode(set))
			addons = append(addons, set.Spec.Addons...)
		}
	}
	return c.OutputFile(dir, FileName, []byte(strings.Join(documents, "---\n")), addons)
}

func (c *converter) take(o *object.Object) {
	earlier := slices.IndexFunc(c.proxies, func(p *object.Object) bool { return p.ID() == o.ID() })
	switch spec := object.Map(o.Object, "spec"); {
	case o.ID().Is(releaseProxy):
		c.releases = append(c.releases, o)
	case spec["chartName"] == nil || spec["repoURL"] == nil || spec["clusterSelector"] == nil:
		c.Hand(o.Pos, "this lacks chartName, repoURL or clusterSelector, and is left out. If it is a patch, import the output of `kustomize build`.")
	case earlier < 0:
		c.proxies = append(c.proxies, o)
	case !reflect.DeepEqual(spec, object.Map(c.proxies[earlier].Object, "spec")):
		c.Hand(o.Pos, "%s states another proxy of this name, so this one is left out. Import each file into a folder of its own.", c.proxies[earlier].Pos)
	}
}

// draft is one proxy on its way to a set.
type draft struct {
	*converter
	proxy *object.Object
	spec  importer.Fields
	addon v1alpha1.Addon
	// unsafe says that the set would do harm if it were applied as it is.
	unsafe bool
}

func (c *converter) convert(proxy *object.Object) *v1alpha1.AddonSet {
	spec := importer.Read(proxy).Get("spec")
	d := &draft{converter: c, proxy: proxy, spec: spec, addon: v1alpha1.Addon{Name: shortened(proxy.GetName()), Adopt: true}}
	// Without one of these, the set would install something else, or elsewhere.
	for _, field := range []string{"version", "namespace", "releaseName", "valuesTemplate"} {
		if _, isText := spec.Value(field).(string); !isText && spec.Has(field) {
			d.suspend(spec.Pos(field), "%s is not text, so it may have lost something. State it in the set, as text.", field)
		}
	}
	d.addon.Source.Helm = &v1alpha1.HelmSource{Repo: spec.String("repoURL"), Chart: spec.String("chartName"), Version: spec.String("version")}
	if namespace := spec.String("namespace"); namespace != metav1.NamespaceDefault {
		d.addon.Namespace = namespace
	}
	clusters, whole := selector(spec)
	if !whole {
		d.suspend(spec.Pos("clusterSelector"), "clusterSelector has an unknown key, or a value that is not text. Correct it in the set.")
	}
	d.login()
	d.nameRelease()
	d.values()
	d.options()
	c.Rest(spec, reasons())
	return &v1alpha1.AddonSet{
		ObjectMeta: metav1.ObjectMeta{Name: d.addon.Name, Namespace: proxy.GetNamespace()},
		Spec:       v1alpha1.AddonSetSpec{ClusterSelector: clusters, Addons: []v1alpha1.Addon{d.addon}, Suspend: d.unsafe},
	}
}

func (d *draft) suspend(pos diag.Position, format string, args ...any) {
	d.unsafe = true
	d.Hand(pos, format+" Then remove `suspend: true`.", args...)
}

// selector returns false for one that cannot be read whole. Without a part, it would pick more clusters.
func selector(spec importer.Fields) (selector metav1.LabelSelector, whole bool) {
	text, _ := json.Marshal(spec.Value("clusterSelector")) // It holds JSON values only.
	unknown, err := strict.UnmarshalStrict(text, &selector)
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		// A set's cannot be empty. This picks every Cluster, and no Secret.
		selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: v1alpha1.LabelCluster, Operator: metav1.LabelSelectorOpDoesNotExist}}
	}
	return selector, err == nil && len(unknown) == 0
}

func (d *draft) values() {
	spec := d.spec
	text, unknown := convertTemplate(spec.String("valuesTemplate"))
	d.addon.ValuesTemplate = importer.EscapeReferences(text)
	if len(unknown) > 0 {
		d.suspend(spec.Pos("valuesTemplate"), "valuesTemplate names %.60s, which is none of .Cluster, .ControlPlane and .InfraCluster. Correct it.", unknown[0])
	}
	if field := firstUnread(text); field != "" {
		d.suspend(spec.Pos("valuesTemplate"), "valuesTemplate reads %s. A set reads the Cluster as v1beta2 where that is served, and no files, users or commands of a control plane. Use a field that it has.", field)
	}
	if problem := gotemplate.Check(variable.ReplaceAllString(text, "x")); problem != nil {
		d.suspend(spec.Pos("valuesTemplate"), "on line %d of valuesTemplate, %s. No function may read the clock or a random source. Correct it.", problem.Pos.Line, problem.Message)
	}
}

func (d *draft) options() {
	spec := d.spec
	waits, atomic := spec.Bool("options", "wait"), spec.Bool("options", "atomic")
	if !waits && !atomic {
		d.addon.PostHooksWait = new(false)
	}
	if atomic {
		d.Drop(spec.Pos("options", "atomic"), "options.atomic: a rollout halts at a failure, and rollout.autoRollback takes it back")
	}
	if spec.Bool("options", "skipCRDs") {
		d.addon.Exclude = append(d.addon.Exclude, importer.CRDsFolder())
	}
	if spec.Bool("options", "disableHooks") {
		d.suspend(spec.Pos("options"), "a set runs a chart's hooks. List them under exclude.")
	}
	switch strategy := spec.String("reconcileStrategy"); strategy {
	case "InstallOnce":
		d.addon.CreateOnly = true
		d.addon.Adopt = false
		d.Drop(spec.Pos("reconcileStrategy"), "reconcileStrategy: createOnly changes no object either, but creates one that is missing")
	case "", "Continuous":
		d.Drop(spec.Pos("clusterSelector"), "a cluster that stops matching keeps the add-on: to uninstall it as CAAPH does, add `deletionPolicy: Delete` after the move")
	default:
		d.suspend(spec.Pos("reconcileStrategy"), "reconcileStrategy is neither Continuous nor InstallOnce. For the latter, add `createOnly: true`.")
	}
}

// login names the one Secret that a source may have, for both its credentials and its certificate.
func (d *draft) login() {
	spec := d.spec
	var found *v1alpha1.Reference
	for _, ref := range []importer.Fields{spec.Get("credentials", "secret"), spec.Get("tlsConfig", "caSecret")} {
		name, namespace := ref.String("name"), ref.String("namespace")
		switch {
		case name == "":
			continue
		case found != nil && found.Name != name:
			d.Hand(ref.Pos(), "a source has one Secret. Copy ca.crt into %.100s.", found.Name)
			continue
		case namespace != "" && namespace != d.proxy.GetNamespace():
			d.Hand(ref.Pos("namespace"), "a set reads only its own namespace. Make sure that the Secret %.100s is there.", name)
		}
		found = &v1alpha1.Reference{Name: name}
	}
	if key := spec.String("credentials", "key"); !slices.Contains([]string{"", "config.json", ".dockerconfigjson"}, key) {
		d.Hand(spec.Pos("credentials", "key"), "a registry's login is read from the key .dockerconfigjson. Copy it there.")
	}
	d.addon.Source.SecretRef = found
}

// nameRelease keeps the names that CAAPH has made up, one for each cluster. Under another name, the chart would be installed a second time.
func (d *draft) nameRelease() {
	spec := d.spec
	d.addon.ReleaseName = spec.String("releaseName")
	if d.addon.ReleaseName != "" {
		return
	}
	d.addon.ReleaseName = d.newReleaseName(d.proxy)
	names := map[string]string{}
	own := slices.DeleteFunc(slices.Clone(d.releases), func(release *object.Object) bool {
		return release.GetNamespace() != d.proxy.GetNamespace() || release.GetLabels()[labelProxy] != d.proxy.GetName()
	})
	for _, release := range own {
		if name := object.String(release.Object, "spec", "releaseName"); name != "" {
			names[object.String(release.Object, "spec", "clusterRef", "name")] = name
		}
	}
	if len(names) > 0 {
		encoded, _ := json.Marshal(names) // It holds strings.
		d.addon.Vars = map[string]v1alpha1.Value{"releases": {JSON: encoded}}
		d.addon.ReleaseName = "${vars.releases.${cluster.name}:-" + d.addon.ReleaseName + "}"
	}
	const remedy = "Import the output of `kubectl get helmchartproxies,helmreleaseproxies -A -o yaml`"
	switch {
	case len(own) > 0:
	case len(object.List(d.proxy.Object, "status", "matchingClusters")) > 0:
		d.suspend(d.proxy.Pos, "CAAPH has made up a release name on each cluster, and the set would install the chart a second time. "+remedy+".")
	case d.proxy.GetUID() == "" && !variable.MatchString(d.proxy.GetName()):
		d.Hand(d.proxy.Pos, "this has no releaseName, so CAAPH makes one up on each cluster. If it has installed the chart somewhere, the set would do so a second time. "+remedy+" instead.")
	}
}

// newReleaseName is the chart's name, as CAAPH's begin with, unless another proxy would then have it too.
func (c *converter) newReleaseName(proxy *object.Object) string {
	key := func(o *object.Object) [3]string {
		spec := object.Map(o.Object, "spec")
		chart := object.String(spec, "chartName")
		name := cmp.Or(object.String(spec, "releaseName"), chart[strings.LastIndex(chart, "/")+1:])
		return [3]string{name, o.GetNamespace(), cmp.Or(object.String(spec, "namespace"), metav1.NamespaceDefault)}
	}
	if slices.ContainsFunc(c.proxies, func(other *object.Object) bool { return other != proxy && key(other) == key(proxy) }) {
		return shortened(proxy.GetName())
	}
	return key(proxy)[0]
}
