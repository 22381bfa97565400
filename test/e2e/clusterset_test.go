package e2e_test

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

// platformStory is a management cluster whose controller serves every namespace. The story's own holds the sources.
// The tenants red and blue each have a cluster named main, which are a and b. Grey has c, and is no tenant of the platform.
type platformStory struct {
	*fleetStory
	red, blue, grey *fleetStory
}

func onPlatform(t *testing.T, management *sandbox.Cluster) platformStory {
	f := managedBy(t, management)
	tenant := func(name, labels string, cluster *story) *fleetStory {
		own := *f
		own.story = on(t, management, f.name+"-"+name)
		own.put(strings.Replace(namespace, "NS", "NS, labels: {"+labels+"}", 1))
		own.register("main", cluster, "")
		return &own
	}
	picked := "platform: " + f.name
	return platformStory{f, tenant("red", picked, f.a), tenant("blue", picked, f.b), tenant("grey", "", f.c)}
}

// clusterSet is addonSet for a ClusterAddonSet of the story's name.
func clusterSet(addons, spec string) string {
	set := addonSet("NS", addons, "sourceNamespace: NS\nnamespaceSelector: {matchLabels: {platform: NS}}\n"+spec)
	return strings.NewReplacer("kind: AddonSet", "kind: ClusterAddonSet", "{namespace: NS, ", "{").Replace(set)
}

// ofTenant makes a tenant's manifests concern what the platform's story has in the clusters.
func (p platformStory) ofTenant(documents ...string) []string {
	for i, document := range documents {
		head, rest, _ := strings.Cut(document, "NS")
		documents[i] = head + "NS" + nameMark.ReplaceAllString(rest, p.name)
	}
	return documents
}

func (p platformStory) wide() *v1alpha1.ClusterAddonSet {
	set := &v1alpha1.ClusterAddonSet{}
	p.must(p.api.Get(p.t.Context(), client.ObjectKey{Name: p.name}, set))
	return set
}

func (p platformStory) awaitWide(reason string, texts ...string) {
	p.t.Helper()
	says := func() bool {
		set := p.wide()
		ready := conditions.Ready(set.Status.Conditions)
		return set.Status.ObservedGeneration == set.Generation && ready.Reason == reason && holdsAll(ready.Message, texts)
	}
	if !soon(says) {
		p.t.Fatalf("the ClusterAddonSet is not %s with %q, but %+v", reason, texts, p.wide().Status.Conditions)
	}
}

func TestClusterAddonSets(t *testing.T) {
	t.Parallel()
	management := sandbox.New(t, sandbox.Options{Controllers: sandbox.Housekeeping()})
	command(t, "install", testImage, "--kubeconfig", management.Kubeconfig()).exits(0)
	f := managedBy(t, management)

	// A controller that has only the rights to AddonSets serves those, and the others once it may.
	role := f.kubectl("get", "clusterrole", "garboard", "-o", "jsonpath={.rules}")
	setRules := func(rules string) { f.patch("admin", "clusterrole/garboard", `{"rules": `+rules+`}`) }
	setRules(strings.NewReplacer(`,"clusteraddonsets"`, "", `"namespaces"`, `"nothing"`,
		`"resources":["*"]`, `"resources":["nothing"]`, `"resources":["customresourcedefinitions"],"verbs":["get"]`, `"resources":["nothing"],"verbs":["get"]`).Replace(role))
	controller := command(t, "controller", "--kubeconfig", f.KubeconfigFor(t, controllerUser)).until("ClusterAddonSets are not served")
	t.Cleanup(func() {
		_ = controller.cmd.Wait()
		if t.Failed() {
			t.Log(controller)
		}
	})
	f.register("a", f.a, "")
	f.put(version("1"), addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready")
	setRules(role)

	for name, tell := range map[string]func(platformStory){
		"OneRollout": oneRolloutOverNamespaces, "Protection": tenantsLeaveThePlatformAlone,
		"DependsOn": dependsOnCrossesSets, "Reach": namespacesDecideTheReach,
		"TenantsOwn": whatIsATenantsStaysItsOwn, "CloudController": eachClusterGetsItsOwnCloudController,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tell(onPlatform(t, management))
		})
	}
}

func oneRolloutOverNamespaces(p platformStory) {
	t, red, blue := p.t, p.red.name+"/main", p.blue.name+"/main"
	// A tenant's ConfigMap and set of the same names mean nothing to the platform's.
	p.red.put(p.ofTenant(version("the tenant's"), sourceOf("own", namespace, configMap("own", "k: v")), addonSet(p.name, app("own"), ""))...)
	p.put(version("1"), clusterSet(app("app"), "rollout: {maxUnavailable: 1}"))
	p.awaitWide("Ready", "all 2 clusters are ready at revision 1")
	p.red.awaitSet(p.name, "Ready")
	want(t, "what the clusters have", p.versions(), "1 1 -")
	p.fleet("status").exits(0).says("ClusterAddonSet "+p.name+": all 2 clusters", red+"   1         ready", blue+"  1         ready")
	p.red.fleet("status").exits(0).says("ClusterAddonSet "+p.name+":", p.red.name+"/"+p.name+": 1 cluster is ready")
	p.grey.fleet("status").exits(0).says("There are no AddonSets")
	p.grey.fleet("hold", p.name).exits(1)
	p.red.fleet("status", "addonset/"+p.name).exits(0).neverSays("ClusterAddonSet")
	p.red.fleet("status", p.red.name+"/"+p.name).exits(1).says("names no set")

	p.fleet("diff", p.path(version("2"))).exits(1).says("== ClusterAddonSet " + p.name + " on 2 clusters: " + blue + ", " + red)
	joins := strings.Replace(namespace, "NS", "NS-grey, labels: {platform: NS}", 1)
	p.fleet("diff", p.path(joins)).exits(1).says("on 1 cluster: "+p.grey.name+"/main", "would be created").neverSays("tenants-own", "protection")
	leaves := strings.Replace(namespace, "NS", "NS-red, labels: {platform: other}", 1)
	p.fleet("diff", p.path(leaves)).exits(0).says("ClusterAddonSet " + p.name + " on 1 cluster: " + blue)

	// Harm in one namespace stops the change before it reaches the other.
	p.put(version("2", service("bad", "ports: [{port: 0}]")))
	p.awaitWide("Halted", "cluster "+blue+" failed")
	p.a.wantField("configmap/app", "data k", "1")
	p.fleet("status", p.name).exits(1).says("`garboard fleet rollback clusteraddonset/" + p.name + "`")
	d := startDashboard(t, p.Kubeconfig())
	page := d.open()
	page.shows("#rows", blue+" harmed", red+" ready")
	page.shows(`[data-set="/`+p.name+`"]`, "ClusterAddonSet, revision 2")
	page.picture("cluster-wide")

	p.grey.fleet("rollback", "clusteraddonset/"+p.name).exits(0)
	p.awaitWide("RolledBack")
	p.fleet("pin", p.name, "main").exits(1).says(`has no cluster "main"`)
	p.fleet("pin", p.name, red).exits(0).says("garboard fleet unpin clusteraddonset/" + p.name + " " + red)
	p.put(version("3"))
	p.awaitWide("Ready", "the others pinned")
	want(t, "what the clusters have", p.versions(), "1 3 -")
	p.fleet("history", p.name).exits(0).says("RolledBack", "3 (current)")
}

func tenantsLeaveThePlatformAlone(p platformStory) {
	p.put(version("platform", configMap("changed", "k: v"), configMap("shared", "k: v"), configMap("hooked", "k: v")), clusterSet(app("app"), ""))
	p.awaitWide("Ready")
	hook := strings.Replace(configMap("hooked", "k: hook"), "name: hooked", `name: hooked, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}`, 1)
	elsewhere := func(set string) string { return strings.Replace(set, "records-NS", "other-records-NS", 1) }
	attempts := []struct{ name, source, refusal string }{
		{"app", configMap("app", "k: tenant"), "ClusterAddonSet " + p.name + " also has an add-on named app"},
		{"other", configMap("changed", "k: tenant"), "ConfigMap " + p.name + "/changed"},
		{"same", configMap("shared", "k: v"), "belongs to add-on app of a ClusterAddonSet"},
		{"hook", docs(hook, configMap("bystander", "k: v")), "belongs to add-on app of a ClusterAddonSet"},
		{"inventory", strings.Replace(configMap("garboard.app", "k: v"), "NS", "records-NS", 1), "belongs to add-on app of a ClusterAddonSet"},
	}
	// Red's sets are in one run with the platform's. Blue's keep their inventories apart, and so are not.
	for _, a := range attempts {
		set := addonSet(a.name, strings.Replace(app(a.name), "{", "{adopt: true, ", 1), "takeOwnership: true")
		p.red.put(p.ofTenant(sourceOf(a.name, a.source), set)...)
		p.blue.put(p.ofTenant(sourceOf(a.name, a.source), elsewhere(set))...)
	}
	refused := func() {
		for _, a := range attempts {
			p.red.awaitBinding(a.name, "main", "Failed", a.refusal)
			p.blue.awaitBinding(a.name, "main", "Failed", a.refusal)
		}
	}
	refused()
	p.keepsVersions("platform platform -")
	p.a.remove("configmap/app")
	p.awaitVersions("platform platform -")

	// Nor is there a way in while the platform's set is not being applied.
	p.put(clusterSet(app("app"), "suspend: true"))
	p.red.awaitBinding(p.name, "main", "Suspended")
	p.blue.awaitBinding(p.name, "main", "Suspended")
	p.keepsVersions("platform platform -")
	refused()
	for _, cluster := range []*story{p.a, p.b} {
		cluster.wantField("configmap/changed", "data k", "v")
		cluster.wantField("configmap/hooked", "data k", "v")
	}

	// A tenant can label its cluster out of the set, but does not get the add-on by that.
	p.red.put(strings.Replace(p.red.entry("main", p.a.ownKubeconfig(), ""), "env: prod", "env: mine", 1))
	p.red.put(p.ofTenant(strings.Replace(addonSet("app", app("app"), "takeOwnership: true"), "env: prod", "env: mine", 1))...)
	p.red.awaitBinding("app", "main", "Failed", "add-on app belongs to ClusterAddonSet "+p.name)
	p.keepsVersions("platform platform -")
	p.a.garboard("delete", "--orphan", "--take-ownership", "--yes", "app").exits(0)
	p.awaitVersions("tenant platform -")
}

func dependsOnCrossesSets(p platformStory) {
	late := "{name: late, source: {configMap: {name: late}}, dependsOn: [app]}"
	source := sourceOf("late", configMap("late", "k: v"))
	p.red.put(p.ofTenant(source, addonSet("own", late, ""))...)
	p.blue.put(p.ofTenant(source, strings.Replace(addonSet("own", late, ""), "records-NS", "other-records-NS", 1))...)
	p.grey.put(p.ofTenant(source, addonSet("own", late, ""))...)
	p.put(version("1", deployment("1")), clusterSet(app("app"), ""))

	p.red.awaitBinding("own", "main", "Waiting", "Deployment "+p.name+"/app")
	p.blue.awaitBinding("own", "main", "Waiting", "needs add-on app of another set")
	p.grey.awaitBinding("own", "main", "Waiting", "needs add-on app of another set")
	p.awaitVersions("1 1 -")
	for _, cluster := range []*story{p.a, p.b} {
		cluster.lacks("configmap/late")
		cluster.rollOut("app")
		cluster.becomes("configmap/late", "data k", "v")
	}
	p.c.lacks("configmap/late")

	// The platform cannot be made to wait for a tenant, and a misspelt name is still found.
	p.put(clusterSet(strings.Replace(app("app"), "{", "{dependsOn: [late], ", 1), ""))
	p.awaitWide("SourceError", `dependsOn names "late"`)
	p.red.put(p.ofTenant(addonSet("own", strings.Replace(late, "[app]", "[apq]", 1), ""))...)
	p.red.awaitSet("own", "SourceError", `dependsOn names "apq"`)
}

func namespacesDecideTheReach(p platformStory) {
	p.put(version("1"), clusterSet(app("app"), "deletionPolicy: Delete"))
	p.awaitWide("Ready", "all 2 clusters")

	// Who may write bindings in another namespace gets nothing by copying one.
	forged := revision.OwnerOf(addonset.From(p.wide())).NewBinding(client.ObjectKey{Namespace: p.grey.name, Name: "main"})
	forged.Spec.Revision = 1
	made := p.c.requests(func() {
		p.must(p.api.Create(p.t.Context(), forged))
		eventually(p.t, "the binding is gone", func() bool { return p.grey.binding(p.name, "main").Name == "" })
	})
	want(p.t, "whether the cluster was written to", slices.ContainsFunc(verbs(made.Writes()), func(v string) bool { return strings.HasSuffix(v, "/app") }), false)
	p.keepsVersions("1 1 -")

	label := func(tenant *fleetStory, value string) {
		p.patch("admin", "namespace/"+tenant.name, fmt.Sprintf(`{"metadata": {"labels": {"platform": %q}}}`, value))
	}
	label(p.grey, p.name)
	p.awaitVersions("1 1 1")
	p.awaitWide("Ready", "all 3 clusters")

	// Blue's second entry leads to red's cluster. It writes nothing there, and clears nothing when it goes.
	p.blue.register("copy", p.a, "")
	p.blue.awaitBinding(p.name, "copy", "Unreachable", "the same cluster as "+p.red.name+"/main")
	p.blue.put(strings.Replace(p.blue.entry("copy", p.a.ownKubeconfig(), ""), "env: prod", "env: none", 1))
	p.awaitWide("Ready", "all 3 clusters")
	p.keepsVersions("1 1 1")

	label(p.red, "other")
	p.awaitVersions("- 1 1")
	p.awaitWide("Ready", "all 2 clusters")

	p.put(strings.Replace(clusterSet(app("app"), "deletionPolicy: Delete"), "{platform: NS}", "{other: NS}", 1))
	p.awaitWide("MassPrune")
	p.keepsVersions("- 1 1")
	p.remove("clusteraddonset/" + p.name)
	p.awaitVersions("- - -")
	eventually(p.t, "the set is gone", func() bool { return p.find("clusteraddonset/"+p.name) == nil })
}

func eachClusterGetsItsOwnCloudController(p platformStory) {
	t, corpus := p.t, testenv.Corpus(p.t, "openstack-ccm")[0]
	upstream := []string{manifest("v1", "Secret", "cloud-config", `stringData: {cloud.conf: "${vars.cloud}"}`)}
	for _, name := range []string{"cloud-controller-manager-roles", "cloud-controller-manager-role-bindings", "openstack-cloud-controller-manager-ds"} {
		upstream = append(upstream, p.read(filepath.Join(corpus, name+".yaml"))+"\n")
	}
	upstream[0] = strings.Replace(upstream[0], "NS", "kube-system", 1)
	naming := `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: openstack-cloud-controller-manager, namespace: kube-system}, spec: {template: {spec: {containers: [` +
		`{name: openstack-cloud-controller-manager, env: [{name: CLUSTER_NAME, value: "${cluster.uniqueName}"}]}]}}}}`
	credential := func(password string) string {
		return manifest("v1", "Secret", "main-cloud-config", `stringData: {cloud.conf: "[Global]\npassword=`+password+`\n"}`)
	}
	conf := func(cluster *story) string {
		decoded, err := base64.StdEncoding.DecodeString(cluster.field("secret/kube-system/cloud-config", "data cloud.conf"))
		p.must(err)
		return string(decoded)
	}
	const daemonSet = "daemonset/kube-system/openstack-cloud-controller-manager"

	// Blue has no credential yet. Neither red's nor one in the set's own namespace stands in for it.
	p.red.put(credential("red-hunter2"))
	p.put(credential("platform-hunter2"), sourceOf("ccm", upstream...), clusterSet(
		fmt.Sprintf("{name: ccm, source: {configMap: {name: ccm}}, restartOnChange: true, patches: [{patch: %q}]}", naming),
		`varsFrom: [{name: cloud, from: management, kind: Secret, object: "${cluster.name}-cloud-config", field: 'data["cloud.conf"]'}]`))
	p.blue.put(p.blue.entry("main", p.b.ownKubeconfig(), "}, annotations: {facts.garboard.dev/namespace: "+p.red.name))
	p.red.awaitBinding(p.name, "main", "Applied")
	p.blue.awaitBinding(p.name, "main", "Waiting", "Secret "+p.blue.name+"/main-cloud-config")
	p.b.lacks("secret/kube-system/cloud-config")

	p.blue.put(credential("blue-hunter2"))
	p.blue.awaitBinding(p.name, "main", "Applied")
	want(t, "the configurations", conf(p.a)+conf(p.b), "[Global]\npassword=red-hunter2\n[Global]\npassword=blue-hunter2\n")
	p.a.wantField(daemonSet, container+"env 0 value", p.red.name+".main")
	p.b.wantField(daemonSet, container+"env 0 value", p.blue.name+".main")

	p.b.settles()
	elsewhere := p.b.requests(func() {
		p.red.put(credential("rotated-hunter2"))
		p.a.becomes(daemonSet, "metadata generation", "2")
		p.keepsVersions("- - -")
	})
	want(t, "red's configuration", conf(p.a), "[Global]\npassword=rotated-hunter2\n")
	want(t, "the writes to blue's cluster", fmt.Sprint(verbs(elsewhere.Writes())), "[]")

	// A pin does not keep a cluster from its new credential.
	p.fleet("pin", p.name, p.red.name+"/main").exits(0)
	p.red.put(credential("pinned-hunter2"))
	eventually(t, "red has the new password", func() bool { return strings.Contains(conf(p.a), "pinned-hunter2") })
	want(t, "the revision", p.wide().Status.Revision, 1)
	shown := p.kubectl("get", "clusteraddonsets,addonbindings,events", "-A", "-o", "yaml")
	want(t, "whether the management cluster shows a password", strings.Contains(shown, "hunter2"), false)
}

func whatIsATenantsStaysItsOwn(p platformStory) {
	sized := func(tenant *fleetStory, cluster *story, size string) {
		tenant.register("main", cluster, ", size: '"+size+"'")
	}
	sized(p.red, p.a, "1")
	sized(p.blue, p.b, "1")
	sizing := manifest("v1", "Service", "sized", `spec: {ports: [{port: "${cluster.labels.size:int}"}]}`)
	p.red.put(p.ofTenant(sourceOf("own", namespace, configMap("first", "k: tenant")), addonSet("own", app("own"), ""))...)
	p.red.awaitSet("own", "Ready")
	p.put(version("1", sizing), clusterSet(app("app"), "rollout: {maxUnavailable: 1}"))
	p.awaitWide("Ready")

	// A value with which the add-on does not render holds up no other tenant.
	sized(p.blue, p.b, "large")
	p.blue.awaitBinding(p.name, "main", "Failed", "cluster.labels.size")
	sized(p.red, p.a, "2")
	p.a.becomes("service/sized", "spec ports 0 port", "2")
	want(p.t, "the halts", p.wide().Status.Halts, 0)
	sized(p.blue, p.b, "3")
	p.b.becomes("service/sized", "spec ports 0 port", "3")
	p.awaitWide("Ready")

	p.put(version("2", sizing, configMap("first", "k: platform")))
	p.red.awaitBinding(p.name, "main", "Failed", "ConfigMap "+p.name+"/first")
	p.a.remove("configmap/first")
	p.a.becomes("configmap/first", "data k", "tenant")
	p.red.awaitSet("own", "Ready")

	p.put(manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "NS", "rules: [{apiGroups: [garboard.dev], resources: [addonsets, addonbindings], verbs: [get, list]}]"))
	p.red.kubectl("create", "rolebinding", "tenant", "--clusterrole", p.name, "--user", "red")
	command(p.t, "fleet", "status", "-n", p.red.name, "--kubeconfig", p.KubeconfigFor(p.t, "red")).exits(0).
		says("ClusterAddonSet " + p.name + " has clusters in namespace " + p.red.name + ", but you may not read it").neverSays(p.blue.name)
}
