package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/test/fixture"
)

// In these tests every object has a name of its own, so that an edge reads "web after config: settled".

const widget object.Kind = "Widget.example.com"

var doc = fixture.YAML

func widgetCRD(more ...string) string {
	return doc(object.CRD, "widgets.example.com", `spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true}, {name: v2}], `+strings.Join(more, ", ")+"}")
}

func workload(kind object.Kind, name, podSpec string) string {
	label, _, _ := strings.Cut(name, ",")
	return doc(kind, name, "spec: {template: {metadata: {labels: {app: "+label+"}}, spec: {"+podSpec+"}}}")
}

func service(name, spec string) string { return doc(object.Service, name, "spec: {"+spec+"}") }

func annotated(name, key, value string) string {
	return fmt.Sprintf("%s, annotations: {%s: %q}", name, key, value)
}

func dependsOn(name, refs string) string { return annotated(name, object.AnnotationDependsOn, refs) }

// edges lists what each step waits for. A barrier gives way to its members.
func edges(p *plan.Plan) []string {
	var all []string
	var follow func(name string, needs []plan.Edge, when string)
	follow = func(name string, needs []plan.Edge, outer string) {
		for _, edge := range needs {
			when := outer
			if edge.OnCreate {
				when = " if new"
			} else if edge.OnUpgrade {
				when = " on upgrade"
			}
			if edge.On.Barrier != "" {
				follow(name, edge.On.Needs, when)
			} else {
				all = append(all, fmt.Sprintf("%s after %s: %s%s", name, edge.On.ID.Name, edge.Need, when))
			}
		}
	}
	for _, s := range p.Steps {
		follow(s.ID.Name, s.Needs, "")
	}
	return all
}

// wantEdges also checks that the steps are listed in an order that their edges allow.
func wantEdges(t *testing.T, p *plan.Plan, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, edges(p), cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("edges (-want +got):\n%s", diff)
	}
	for i, s := range p.Steps {
		for _, edge := range s.Needs {
			if slices.Index(p.Steps, edge.On) >= i {
				t.Errorf("%s is listed before %s, which it needs", s, edge.On)
			}
			if edge.On.Barrier != "" && !slices.Contains(p.Barriers, edge.On) {
				t.Errorf("the plan lacks the barrier %q", edge.On)
			}
		}
	}
}

type orderCase struct {
	name, manifests string
	want            []string
}

func runOrder(t *testing.T, cases []orderCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { wantEdges(t, fixture.Plan(t, fixture.Addon(t, "app", c.manifests)), c.want...) })
	}
}

func TestAnObjectFollowsWhatItCannotExistWithout(t *testing.T) {
	runOrder(t, []orderCase{
		{"unrelated objects", doc(object.ConfigMap, "a") + doc(object.Secret, "b") + workload(object.Deployment, "web", ""), nil},
		{"its namespace", doc(object.ConfigMap, "a") + doc(object.Namespace, "team") + doc(object.Namespace, "other"), []string{"a after team: present"}},
		{"cluster scope has no namespace", doc(object.ClusterRole, "a, namespace: team") + doc(object.Namespace, "team"), nil},
		{"its CRD", doc(widget, "a") + widgetCRD(), []string{"a after widgets.example.com: applied"}},
		{"its APIService", doc(widget, "a") + doc(object.APIService, "v1.example.com") + doc(object.APIService, "v2.example.com"),
			[]string{"a after v1.example.com: applied"}},
	})
}

func TestAnObjectFollowsWhatItNames(t *testing.T) {
	config := doc(object.ConfigMap, "config") + doc(object.Secret, "token")
	both := []string{"web after config: settled", "web after token: settled"}
	web := func(podSpec string) string { return workload(object.Deployment, "web", podSpec) }
	const mount = "volumes: [{name: a, configMap: {name: config}}]"
	classes := doc(object.StorageClass, "fast") + doc(object.StorageClass, annotated("usual", "storageclass.kubernetes.io/is-default-class", "true"))
	runOrder(t, []orderCase{
		{"volumes", web("volumes: [{configMap: {name: config}}, {secret: {secretName: token}}]") + config, both},
		{"projected volumes", web("volumes: [{projected: {sources: [{configMap: {name: config}}, {secret: {name: token}}]}}]") + config, both},
		{"envFrom", web("initContainers: [{envFrom: [{configMapRef: {name: config}}, {secretRef: {name: token}}]}]") + config, both},
		{"env, even if optional", web("containers: [{env: [{valueFrom: {configMapKeyRef: {name: config, optional: true}}}, {valueFrom: {secretKeyRef: {name: token}}}]}]") + config, both},
		{"a pull secret", web("imagePullSecrets: [{name: token}]") + config, []string{"web after token: settled"}},
		{"a claim", web("volumes: [{persistentVolumeClaim: {claimName: disk}}]") + doc(object.Claim, "disk"), []string{"web after disk: settled"}},
		{"a namesake in another namespace", web(mount) + doc(object.ConfigMap, "config, namespace: other"), nil},
		{"a Job is stricter", workload(object.Job, "job", mount) + config, []string{"job after config: applied"}},
		{"a CronJob is not", doc(object.CronJob, "cron", "spec: {jobTemplate: {spec: {template: {spec: {"+mount+"}}}}}") + config, []string{"cron after config: settled"}},
		{"the default account", web("") + doc(object.ServiceAccount, "default"), []string{"web after default: settled"}},
		{"an account, its bindings and their roles",
			web("serviceAccountName: robot") + doc(object.ServiceAccount, "robot") + doc(object.Role, "local") + doc(object.ClusterRole, "global") +
				doc(object.RoleBinding, "here", "roleRef: {kind: Role, name: local}, subjects: [{kind: ServiceAccount, name: robot}]") +
				doc(object.ClusterRoleBinding, "everywhere", "roleRef: {kind: ClusterRole, name: global}, subjects: [{kind: ServiceAccount, namespace: team, name: robot}]") +
				doc(object.RoleBinding, "human", "subjects: [{kind: User, name: robot}]"),
			[]string{"web after robot: settled", "web after here: settled", "web after everywhere: settled", "here after local: settled", "everywhere after global: settled"}},
		{"the account of a token", doc(object.Secret, annotated("token", "kubernetes.io/service-account.name", "robot")) + doc(object.ServiceAccount, "robot"),
			[]string{"token after robot: settled"}},
		{"the limits of its namespace", web("") + doc(object.LimitRange, "limits") + doc(object.ResourceQuota, "quota") + doc(object.ResourceQuota, "theirs, namespace: other"),
			[]string{"web after limits: settled", "web after quota: settled"}},
		{"a pod's classes", web("runtimeClassName: kata") + doc(object.RuntimeClass, "kata") + doc(object.PriorityClass, "usual", "globalDefault: true") + doc(object.PriorityClass, "high"),
			[]string{"web after kata: settled", "web after usual: settled"}},
		{"a named class", doc(object.Claim, "disk", "spec: {storageClassName: fast}") + classes, []string{"disk after fast: settled"}},
		{"the default class", doc(object.Claim, "disk") + classes, []string{"disk after usual: settled"}},
		{"the class of a claim template", doc(object.StatefulSet, "db", "spec: {volumeClaimTemplates: [{spec: {storageClassName: fast}}]}") + classes, []string{"db after fast: settled"}},
		{"an Ingress's class", doc(object.Ingress, "site") + doc(object.IngressClass, annotated("nginx", "ingressclass.kubernetes.io/is-default-class", "true")),
			[]string{"site after nginx: settled"}},
		{"a Gateway's class", doc(object.Gateway, "door", "spec: {gatewayClassName: envoy}") + doc(object.GatewayClass, "envoy"), []string{"door after envoy: settled"}},
	})
}

func TestPodsRequireWhatIsNotOptional(t *testing.T) {
	pod := fixture.Content(t, "volumes: [{configMap: {name: a}}, {secret: {secretName: b, optional: true}}]")
	if got, want := plan.Required("team", pod), []object.ID{object.ConfigMap.ID("team", "a")}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDependsOn(t *testing.T) {
	runOrder(t, []orderCase{
		{"Kind/name", doc(object.ConfigMap, dependsOn("a", "Deployment/db, ClusterRole/role")) + workload(object.Deployment, "db", "") + doc(object.ClusterRole, "role"),
			[]string{"a after db: ready", "a after role: ready"}},
		{"Kind.group/namespace/name", doc(object.ConfigMap, dependsOn("a", "Deployment.apps/other/db")) + workload(object.Deployment, "db, namespace: other", ""),
			[]string{"a after db: ready"}},
		{"it wins over an inferred edge that would close a cycle",
			doc(object.ConfigMap, dependsOn("config", "Deployment/web")) + workload(object.Deployment, "web", "volumes: [{configMap: {name: config}}]"),
			[]string{"config after web: ready"}},
		{"a fixed address ignores it", service(dependsOn("dns", "ConfigMap/a"), "clusterIP: 10.96.0.10") + doc(object.ConfigMap, "a"), nil},
	})
}

func TestWhatIsOutsideTheRunIsAwaited(t *testing.T) {
	p := fixture.Plan(t, fixture.Addon(t, "app", doc(object.ConfigMap, dependsOn("a", "Secret/b"))+doc(object.Secret, "b, namespace: other")))
	wantEdges(t, p)
	if got, want := p.Steps[0].Awaits, []object.ID{object.Secret.ID("", "b")}; !slices.Equal(got, want) {
		t.Errorf("it awaits %v, want %v", got, want)
	}
}

func TestFixedAddressesGoFirstThenFixedNodePorts(t *testing.T) {
	first := fixture.Addon(t, "first", service("dynamic", "")+service("headless", "clusterIP: None")+service("alias", "type: ExternalName"))
	second := fixture.Addon(t, "second", service("port", "ports: [{port: 80, nodePort: 30080}]")+service("dns", "clusterIP: 10.96.0.10, clusterIPs: [10.96.0.10]"))
	wantEdges(t, fixture.Plan(t, first, second), "port after dns: settled", "dynamic after dns: settled", "dynamic after port: settled")
}

func TestAnAddonFollowsThoseInDependsOn(t *testing.T) {
	cni := fixture.Addon(t, "cni", workload(object.DaemonSet, "agent", "")+doc(object.ConfigMap, "settings"))
	dns := fixture.Addon(t, "dns", workload(object.Deployment, "coredns, namespace: other", "")+service("fixed", "clusterIP: 10.96.0.10")+doc(object.Namespace, "team"))
	cni.Namespace = "cni"
	dns.DependsOn = []string{"cni"}
	p := fixture.Plan(t, dns, cni)
	// The fixed address and its Namespace do not wait, or the address could be taken meanwhile.
	wantEdges(t, p, "coredns after agent: ready", "coredns after settings: ready", "fixed after team: present")
	if len(p.Barriers) != 1 || p.Barriers[0].String() != "add-on cni" {
		t.Errorf("barriers: %v", p.Barriers)
	}
}

func TestGeneratedValuesAreStoredBeforeTheyAreUsed(t *testing.T) {
	chart := fixture.Addon(t, "app", doc(object.Secret, "password")+doc(object.Namespace, "team"))
	chart.Memory = fixture.Objects(t, "", doc(object.Secret, "memory"))[0]
	wantEdges(t, fixture.Plan(t, chart), "memory after team: present", "password after team: present", "password after memory: applied")
}

func TestErrorsOfOrder(t *testing.T) {
	for _, c := range []struct{ name, first, second, want string }{
		{"a stated cycle", doc(object.ConfigMap, dependsOn("a", "ConfigMap/b")), doc(object.ConfigMap, dependsOn("b", "ConfigMap/a")),
			"ConfigMap team/b depends on ConfigMap team/a (first.yaml:2), which needs it in turn"},
		{"depending on one's own content", doc(object.ConfigMap, "a"), doc(object.Namespace, dependsOn("team", "ConfigMap/team/a")),
			"Namespace team depends on ConfigMap team/a (first.yaml:2), which needs it in turn"},
		{"two definitions", doc(object.ConfigMap, "a", "data: {k: one}"), doc(object.ConfigMap, "a", "data: {k: two}"),
			"ConfigMap team/a is also defined at first.yaml:2, and the two differ"},
		{"one address", service("a", "clusterIP: 10.96.0.10"), service("b", "clusterIPs: [10.96.0.10]"),
			"Service team/b asks for address 10.96.0.10, and so does Service team/a at first.yaml:2"},
		{"one node port", service("a", "ports: [{port: 1, nodePort: 30080}]"), service("b", "healthCheckNodePort: 30080"),
			"Service team/b asks for node port 30080, and so does Service team/a at first.yaml:2"},
		{"defined and deleted", doc(object.ConfigMap, "a"), doc(object.ConfigMap, annotated("a", "release.openshift.io/delete", "true")),
			"ConfigMap team/a is marked for deletion, and also defined at first.yaml:2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, findings := fixture.Input(t, fixture.Addon(t, "first", c.first), fixture.Addon(t, "second", c.second)).Order(plan.Offline)
			if len(findings.Errors) != 1 || findings.Errors[0].Message != c.want {
				t.Errorf("got %v, want %q", findings.Errors, c.want)
			}
			if len(p.Faults["first"]) != 0 || len(p.Faults["second"]) != 1 {
				t.Errorf("only the second add-on should be stopped: %v", p.Faults)
			}
		})
	}
}

func TestIdenticalObjectsAreShared(t *testing.T) {
	same := doc(object.ConfigMap, "a", "data: {k: v}")
	p := fixture.Plan(t, fixture.Addon(t, "first", same+same), fixture.Addon(t, "second", doc(object.ConfigMap, "a, namespace: team", "data: {k: v}")))
	wantEdges(t, p, "a after a: applied")
	if len(p.Steps) != 2 || p.Find(object.ConfigMap.ID("team", "a")).Addon != "first" {
		t.Errorf("want one step for each add-on, in their order: %v", p.Steps)
	}
}

func TestAnAddonsNamespace(t *testing.T) {
	for _, c := range []struct {
		name, namespace, manifests string
		want                       []plan.Role
	}{
		{"is implied", "team", "", []plan.Role{plan.Implied}},
		{"gives way to a manifest", "team", doc(object.Namespace, "team, labels: {a: b}"), []plan.Role{plan.Stated}},
		{"is not made if it is the system's", "kube-system", "", nil},
	} {
		addon := plan.Addon{Name: "app", Settings: plan.Settings{Namespace: c.namespace, EnsureNamespace: true}}
		if c.manifests != "" {
			addon.Objects = fixture.Objects(t, "a.yaml", c.manifests)
		}
		var got []plan.Role
		for _, s := range fixture.Plan(t, addon).Steps {
			got = append(got, s.Role)
			if s.CreateOnly != (s.Role == plan.Implied) {
				t.Errorf("%s: create-only is %t", c.name, s.CreateOnly)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got roles %v, want %v", c.name, got, c.want)
		}
	}
}

func TestTeardownReversesTheOrder(t *testing.T) {
	live := func(text string) []*object.Object { return fixture.Objects(t, "live", text) }
	for _, c := range []struct{ name, live, want string }{
		{"users before what they use, and the Namespace last",
			doc(object.Namespace, "team") + doc(object.ConfigMap, "config, namespace: team") + workload(object.Deployment, "web, namespace: team", "volumes: [{configMap: {name: config}}]"),
			"web | config | team"},
		{"custom resources while their operator still runs", widgetCRD() + workload(object.Deployment, "operator, namespace: team", "") + doc(widget, "a, namespace: team"),
			"a | widgets.example.com operator"},
		{"depends-on", doc(object.ConfigMap, "a") + doc(object.ConfigMap, dependsOn("b", "ConfigMap/a")), "b | a"},
		{"webhooks before all else", doc(object.ConfigMap, "a") + doc(object.ConfigMap, dependsOn("b", "ConfigMap/a")) + webhook("", "pods"), "hook | b | a"},
	} {
		var waves []string
		for _, wave := range plan.Teardown(live(c.live), plan.Offline) {
			var names []string
			for _, s := range wave {
				names = append(names, s.ID.Name)
			}
			if len(names) > 0 {
				waves = append(waves, strings.Join(names, " "))
			}
		}
		if got := strings.Join(waves, " | "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
