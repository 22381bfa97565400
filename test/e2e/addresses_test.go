package e2e_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/test/sandbox"
)

func onOldestAndNewest(t *testing.T, serviceRange string, tell func(*testing.T, *story)) {
	t.Parallel()
	t.Run("oldest", func(t *testing.T) {
		s := private(t, "story", sandbox.Options{ServiceRange: serviceRange, Assets: sandbox.Oldest(t)})
		want(t, "the minor version", s.Minor(), 24)
		tell(t, s)
	})
	t.Run("newest", func(t *testing.T) { tell(t, private(t, "story", sandbox.Options{ServiceRange: serviceRange})) })
}

func dynamicServices(n int, spec string) string {
	all := []string{namespace}
	for i := range n {
		all = append(all, service(fmt.Sprint("dynamic-", i), "ports: [{port: 80}]"+spec))
	}
	return docs(all...)
}

// addresses lists the cluster IPs of the story's Services.
func (s *story) addresses() string {
	return " " + s.kubectl("get", "services", "-o", "jsonpath={.items[*].spec.clusterIPs[*]}") + " "
}

func TestAPIServerAddressIsNotStolen(t *testing.T) {
	onOldestAndNewest(t, "10.96.0.0/29", func(t *testing.T, s *story) {
		// Six Services fill the range. The server restores its own within 10 s, which may be before kubectl has started.
		source := s.path(dynamicServices(6, ""))
		stolen := func() bool { return strings.Contains(s.addresses(), " 10.96.0.1 ") }
		eventually(t, "a plain apply takes 10.96.0.1", func() bool {
			s.kubectl("delete", "services", "--all")
			s.remove("services/default/kubernetes")
			_, _ = s.tryKubectl("apply", "--server-side", "--validate=false", "-f", source)
			return stolen()
		})
		s.lacks("services/default/kubernetes")
		s.kubectl("delete", "services", "--all")

		eventually(t, "Garboard starts before default/kubernetes exists", func() bool {
			s.kubectl("delete", "services", "--all")
			eventually(t, "the server restores its Service", func() bool { return s.find("services/default/kubernetes") != nil })
			s.remove("services/default/kubernetes")
			r := s.apply(source, "-o", "json").until("the range is full").interrupt().exits(3)
			want(t, "stolen", stolen(), false)
			want(t, "Services left waiting", len(r.named("waiting")), 1)
			s.wantField("services/default/kubernetes", "spec clusterIP", "10.96.0.1")
			return strings.Contains(r.output(), "need Service default/kubernetes")
		})
	})
}

func TestDNSInTheLastAddonGetsItsAddress(t *testing.T) {
	onOldestAndNewest(t, "10.96.0.0/27", func(t *testing.T, s *story) {
		// 28 dynamic Services and DNS fill the range exactly.
		apps := s.write("apps.yaml", dynamicServices(28, ""))
		dns := s.write("dns.yaml", service("dns", "clusterIP: 10.96.0.10, ports: [{port: 53, protocol: UDP}]"))
		// Allocation is random, so a plain apply is lucky now and then.
		eventually(t, "a plain apply loses the DNS address", func() bool {
			out, _ := s.tryKubectl("apply", "--server-side", "--validate=false", "-f", apps, "-f", dns)
			s.kubectl("delete", "services", "--all", "--wait=false")
			return strings.Contains(out, "provided IP is already allocated")
		})

		// With the default reservation pointed elsewhere, only the order protects it.
		s.garboard("apply", "--dns-ip", "10.96.0.1", apps, dns).exits(0)
		s.wantField("services/dns", "spec clusterIP", "10.96.0.10")
		want(t, "addresses", len(strings.Fields(s.addresses())), 29)
	})
}

func TestForeignLabelSurvivesUpgrade(t *testing.T) {
	onOldestAndNewest(t, "", func(t *testing.T, s *story) {
		const label = "story.tree.hnc.x-k8s.io/depth"
		team := func(tier string) string {
			return "{apiVersion: v1, kind: Namespace, metadata: {name: NS, labels: {tier: '" + tier + "'}}}\n"
		}
		s.apply(team("1")).exits(0)
		s.patch("hnc", "namespaces/NS", `{"metadata": {"labels": {"`+label+`": "0"}}}`)
		ca := s.Serve(t, s.name, "hook", admit(func(r *admissionv1.AdmissionRequest) string {
			var next metav1.PartialObjectMetadata
			if json.Unmarshal(r.Object.Raw, &next) != nil || next.Labels[label] == "" {
				return "the tree label may not be removed"
			}
			return ""
		}))
		s.as("hnc", docs(service("hook", "ports: [{port: 443}]"), webhook("", "namespaces", ca)))
		eventually(t, "the webhook refuses a whole-object update", func() bool {
			out, _ := s.tryKubectl("replace", "--dry-run=server", "--validate=false", "-f", s.path(team("2")))
			return strings.Contains(out, "the tree label may not be removed")
		})

		s.apply(team("2")).exits(0).says("1 updated")
		s.wantField("namespaces/NS", "metadata labels tier", "2")
		s.wantField("namespaces/NS", "metadata labels "+label, "0")
	})
}

func TestOrderFixedClusterIP(t *testing.T) {
	s := private(t, "order-fixed-clusterip", sandbox.Options{ServiceRange: "10.96.0.0/27"})
	requests := s.requests(func() { s.apply("v1.yaml").exits(0).says("30 created") })
	s.wantField("services/dns", "spec clusterIP", "10.96.0.10")
	s.inOrder(requests, "patch services/dns", "patch services/dynamic-01")

	other := s.write("other.yaml", service("dns2", "clusterIP: 10.96.0.10, ports: [{port: 53}]"))
	s.garboard("apply", other).exits(1).says("address 10.96.0.10 is held by Service order-fixed-clusterip/dns", "other.yaml:1")
}

func TestTwoClaimsOnOneAddressStopTheRun(t *testing.T) {
	s := shared(t)
	const spec = "type: NodePort, clusterIP: 10.96.0.78, ports: [{port: 80, nodePort: 30078}]"
	first, second := s.write("first.yaml", namespace, service("first", spec)), s.write("second.yaml", service("second", spec))
	for _, verb := range []string{"check", "apply"} {
		s.writesNothing(s.garboard(verb, first, second), 1).says(
			"asks for address 10.96.0.78, and so does", "asks for node port 30078, and so does", "first.yaml:", "second.yaml:1")
	}
}

func TestReservedAddressesStayFree(t *testing.T) {
	onOldestAndNewest(t, "10.96.0.0/28", func(t *testing.T, s *story) {
		// Of 14 addresses, the API server has one and four are reserved.
		reserve := []string{"--reserve-ip", "10.96.0.2,10.96.0.3", "--reserve-ip", "10.96.0.14"}
		s.apply(dynamicServices(9, ""), reserve...).exits(0).says("10 created")
		full := s.apply(dynamicServices(10, ""), reserve...).until("only reserved ones are left").interrupt().exits(3)
		full.says("10 unchanged, 1 waiting")
		for _, ip := range []string{"2", "3", "10", "14"} {
			want(t, "10.96.0."+ip+" taken", strings.Contains(s.addresses(), " 10.96.0."+ip+" "), false)
		}

		// An address that Garboard picked itself outlasts a change to the manifest.
		before := s.addresses()
		s.apply(dynamicServices(9, ", selector: {app: new}"), reserve...).exits(0).says("9 updated")
		want(t, "addresses", s.addresses(), before)
	})
}

func TestFixedAddressesOfBothFamiliesAndNodePortsGoFirst(t *testing.T) {
	s := private(t, "dual", sandbox.Options{ServiceRange: "fd00:96::/124,10.96.0.0/28", NodePortRange: "30000-30011"})
	const both = ", type: NodePort, ipFamilyPolicy: RequireDualStack"
	apps := s.write("apps.yaml", dynamicServices(10, both))
	fixed := s.write("fixed.yaml",
		service("port", "ports: [{port: 80, nodePort: 30003}]"+both),
		service("address", `clusterIPs: ["fd00:96:0::5", 10.96.0.5], clusterIP: "fd00:96:0::5", ports: [{port: 80}]`+both))
	s.garboard("apply", apps, fixed).exits(0)
	s.wantField("services/address", "spec clusterIPs", `["fd00:96:0::5","10.96.0.5"]`)
	s.wantField("services/port", "spec ports 0 nodePort", "30003")
	want(t, "the DNS address taken", strings.Contains(s.addresses(), " fd00:96::a "), false)

	late := s.write("late.yaml", service("late", "type: NodePort, ports: [{port: 80, nodePort: 30003}]"))
	s.garboard("apply", late).exits(1).says("node port 30003 is held by Service dual/port")
}

func TestRenamedServiceInheritsItsAddress(t *testing.T) {
	s := shared(t)
	source := func(name, port string) string {
		return docs(namespace, configMap("stays", ""), service(name, "clusterIP: 10.96.0.77, ports: [{port: "+port+"}]"))
	}
	s.apply(source("old", "53")).exits(0)
	s.apply(source("new", "99999")).exits(1)
	s.has("services/old")
	s.writesNothing(s.diff(source("new", "53")), 1).says("/new: would be created", "/old: would be pruned")
	s.apply(source("new", "53")).exits(0).says("1 created", "1 pruned")
	s.wantField("services/new", "spec clusterIP", "10.96.0.77")
}

func TestNarrowIdentityIsWarnedAndNotKeptWaiting(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace,
		manifest("rbac.authorization.k8s.io/v1", "Role", "own", `rules: [{apiGroups: [""], resources: [configmaps, services], verbs: ["*"]}]`),
		manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "own",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: own}\nsubjects: [{kind: User, name: tenant}]")))
	tenant := []string{"--kubeconfig", s.KubeconfigFor(t, "tenant"), "--inventory-namespace", s.name}
	source := docs(service("web", "ports: [{port: 80}]"), configMaps(4))

	s.apply(source, tenant...).exits(0).says("5 created", "Warning: this identity may not read Service default/kubernetes")
	s.apply(source, tenant...).exits(0).says("5 unchanged")
	s.apply(docs(source, manifest("v1", "ServiceAccount", "beyond", "")), tenant...).exits(1).says(`User "tenant" cannot`)
}
