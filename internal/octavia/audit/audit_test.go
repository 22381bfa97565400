package audit_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/octavia/audit"
	"garboard.dev/garboard/internal/octavia/model"
)

func host(n byte) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, n}) }

// balancer has one member. With marks, it is Garboard's.
func balancer(id, name string, member byte, marks ...string) model.Balancer {
	label := model.Label{Name: name, Tags: marks}
	pool := model.Pool{Members: []model.Member{{Address: host(member)}}}
	pool.Label, pool.Members[0].Label = label, label
	return model.Balancer{Meta: model.Meta{ID: id, Status: model.Active}, Label: label, VIP: model.VIP{Address: "192.0.2.200"}, Pools: []model.Pool{pool}}
}

func TestFindings(t *testing.T) {
	const (
		stock      = "kube_service_kubernetes_shop_web"
		uses1      = `{metadata: {annotations: {loadbalancer.openstack.org/load-balancer-id: "1"}}}`
		uses2      = `{metadata: {annotations: {loadbalancer.openstack.org/load-balancer-id: "2"}}}`
		classed    = `{spec: {loadBalancerClass: garboard.dev/octavia}}`
		clusterIP  = `{spec: {type: ClusterIP}}`
		inA, inB   = 1, 2
		inNoneOfUs = 9
	)
	ofA := strings.Fields("garboard.dev/format=1 garboard.dev/cluster=a garboard.dev/service=web-of-a")
	type all = []model.Balancer
	for name, c := range map[string]struct {
		balancers all
		// a and b are each cluster's Service shop/web, if it has one.
		a, b, want string
	}{
		"unique names":         {all{balancer("1", "kube_service_a_shop_web", inA), balancer("2", "kube_service_b_shop_web", inB)}, uses1, uses2, "1:a 2:b"},
		"Garboard in both":     {all{balancer("1", "x", inA, ofA...)}, classed, classed, "1:a"},
		"not a cluster's":      {all{balancer("1", "database", inA)}, "", "", "1:"},
		"no annotation":        {all{balancer("1", stock, inA)}, `{status: {loadBalancer: {ingress: [{ip: 192.0.2.200}]}}}`, classed, "1:a unprotected"},
		"taken by a stranger":  {all{balancer("1", "kube_service_a_shop_web", inNoneOfUs)}, uses1, "", "1: collision1"},
		"taken by renaming":    {all{balancer("1", "kube_service_b_shop_web", inB)}, uses1, uses1, "1:b collision1"},
		"deleted by another":   {nil, uses1, "", "collision1"},
		"one name twice":       {all{balancer("1", stock, inA), balancer("2", stock, inB)}, uses1, uses2, "1:a 2:b collision1 unprotected unprotected"},
		"about to be taken":    {all{balancer("1", stock, inA)}, uses1, `{}`, "1:a name-clash1 unprotected"},
		"both about to start":  {nil, `{}`, clusterIP, "name-clash"},
		"neither is exposed":   {nil, clusterIP, clusterIP, ""},
		"OCCM's orphan":        {all{balancer("1", stock, inA)}, "", "", "1: orphan1"},
		"a missing cluster's":  {all{balancer("1", stock, inNoneOfUs)}, "", "", "1: unclaimed1"},
		"Garboard's orphan":    {all{balancer("1", "x", inA, ofA...)}, clusterIP, "", "1: orphan1"},
		"OCCM holds our id":    {all{balancer("1", "x", inA, ofA...)}, classed, uses1, "1:a collision1"},
		"a newer format":       {all{balancer("1", "x", inA, "garboard.dev/format=2", ofA[1], ofA[2])}, classed, "", "1:a newer-format1"},
		"ours, serving others": {all{balancer("1", "x", inNoneOfUs, ofA...)}, classed, "", "1: collision1"},
	} {
		var clusters []audit.Cluster
		for i, overlay := range []string{c.a, c.b} {
			id := []string{"a", "b"}[i]
			cluster := audit.Cluster{Name: id, ID: id, Nodes: []model.Node{{Addresses: []netip.Addr{host(byte(i + 1))}, Live: true}}}
			if overlay != "" {
				cluster.Services = make([]corev1.Service, 1)
				for _, text := range []string{fmt.Sprintf(`{metadata: {namespace: shop, name: web, uid: web-of-%s}, spec: {type: LoadBalancer}}`, id), overlay} {
					if err := yaml.UnmarshalStrict([]byte(text), &cluster.Services[0]); err != nil {
						t.Fatal(err)
					}
				}
			}
			clusters = append(clusters, cluster)
		}
		report := audit.Run("project", &model.Resources{Balancers: c.balancers}, clusters)
		var got []string
		for _, entry := range report.LoadBalancers {
			got = append(got, entry.ID+":"+entry.Cluster)
		}
		for _, finding := range report.Findings {
			got = append(got, string(finding.Kind)+finding.Resource)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q\n%v", name, got, c.want, report.Findings)
		}
	}
}
