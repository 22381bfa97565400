package lint_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/lint"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/plan"
)

func daemonSet(name, pod, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {%s containers: [{name: main, %s}]}}}}
---
`, name, pod, container)
}

func podWebhook(more string) string {
	return daemonSet("hook", "", "image: hook") + `{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{port: 443}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: hook}, webhooks: [{name: a.example.com, ` + more + `
  clientConfig: {service: {namespace: team, name: hook}}, rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}
---
`
}

func TestRules(t *testing.T) {
	const occm = "image: openstack-cloud-controller-manager, "
	service := func(ip string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: " + ip + ", ports: [{port: 1}]}}"
	}
	data := func(text string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: %q}}", text)
	}
	for name, c := range map[string][2]string{
		"marker":              {daemonSet("a", "", "image: __IMAGE__"), "error placeholder"},
		"template":            {daemonSet("a", "", "image: '{{ .Image }}'"), "error placeholder"},
		"marker in a file":    {data("forward . __DNS_SERVER__"), "warning placeholder"},
		"alert and script":    {data("{{ .Value }} is high; echo ${HOME}"), ""},
		"address in range":    {service("10.96.0.10"), ""},
		"address outside":     {service("10.3.0.10"), "error service-address"},
		"the server's":        {service("10.96.0.1"), "error service-address"},
		"no cluster name":     {daemonSet("a", "", occm), "error openstack-cluster-name"},
		"default by variable": {daemonSet("a", "", occm+"args: [--cluster-name=$(N)], env: [{name: 'N', value: kubernetes}]"), "error openstack-cluster-name"},
		"own cluster name":    {daemonSet("a", "", occm+"args: [--cluster-name, edge]"), ""},
		"own pods":            {podWebhook(""), "error webhook-lockout"},
		"fails open":          {podWebhook("failurePolicy: Ignore,"), ""},
		"the CNI": {podWebhook("objectSelector: {matchExpressions: [{key: app, operator: NotIn, values: [hook]}]},") +
			daemonSet("cni", "hostNetwork: true, volumes: [{name: a, hostPath: {path: /etc/cni/net.d}}],", "image: cni"), "error webhook-lockout"},
		"account": {`{apiVersion: v1, kind: Namespace, metadata: {name: team}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, subjects: [{kind: ServiceAccount, name: nobody}]}`, "warning missing-service-account"},
		"removed long ago": {"{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: a}}", "error api-version"},
		"removed lately":   {"{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}", "warning api-version"},
	} {
		objects, findings := manifest.Parse("a.yaml", []byte(c[0]))
		input, prepared := plan.Prepare(plan.Addon{Name: "a", Settings: plan.Settings{Namespace: "team"}, Objects: objects})
		findings.Add(prepared)
		if len(findings.Errors) > 0 {
			t.Fatalf("%s: %v", name, findings.Errors)
		}
		p, _ := input.Order(plan.Offline)
		var got []string
		for _, f := range lint.Check(p, lint.Cluster{ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("10.96.0.0/16")}}) {
			got = append(got, fmt.Sprint(f.Severity, " ", f.Rule))
		}
		if strings.Join(got, ", ") != c[1] {
			t.Errorf("%s: got %q, want %q", name, got, c[1])
		}
	}
}
