package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

func TestOpenStackExampleGivesTheCloudControllerItsOwnName(t *testing.T) {
	s := private(t, "example", sandbox.Options{})
	args := []string{testenv.Root(t, "examples", "openstack"), "--api-endpoint", "api.example.com:6443", "--fact", "podCIDR=10.244.0.0/16"}
	s.garboard(append([]string{"check"}, args...)...).exits(0).says("0 errors, 0 warnings")
	s.garboard(append([]string{"apply"}, args...)...).until("5 objects need DaemonSet kube-flannel/flannel to be ready").interrupt().exits(3)

	const container = "spec template spec containers 0 "
	sum := sha256.Sum256([]byte(s.uid("namespaces/kube-system")))
	s.wantField("daemonsets/kube-system/openstack-cloud-controller-manager", container+"args 2", fmt.Sprintf("--cluster-name=c%x", sum[:6]))
	s.wantField("daemonsets/kube-flannel/flannel", container+"env 0 value", "api.example.com")
	s.wantField("services/kube-system/kube-dns", "spec clusterIP", "10.96.0.10")
}

func TestPlanAndRenderNeedNoCluster(t *testing.T) {
	t.Parallel()
	quickstart := testenv.Root(t, "examples", "quickstart")
	command(t, "plan", quickstart).exits(0).says("after Namespace platform is present: its namespace", "after Service default/kubernetes exists")
	command(t, "plan", "-o", "mermaid", quickstart).exits(0).says("flowchart LR", `-->|"defines its kind"|`)
	command(t, "plan", "-o", "json", quickstart).exits(0).says(`"kind": "Plan"`, `"reason": "defines its kind"`)

	r := command(t, "render", "--name", "x", "-")
	r.cmd.Stdin = strings.NewReader("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {password: hunter22}}")
	r.exits(0).says("# x: <stdin>:1", "password: (hidden)").neverSays("hunter22", "aHVudGVyMjI")
}

func TestFleetExampleTakesNoFactFromTheManagementCluster(t *testing.T) {
	s := shared(t)
	s.writesNothing(s.garboard("apply", testenv.Root(t, "examples", "fleet", "base.yaml"), "--fact", "labels.env=management"), 1).
		says("base.yaml:24: all clusters of AddonSet base would get this one's value for ${cluster.labels.env}", "apply the file with kubectl")
}
