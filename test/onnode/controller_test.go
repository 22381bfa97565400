package onnode_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"garboard.dev/garboard/test/node"
	"garboard.dev/garboard/test/testenv"
)

// importedImage needs no lock: only one of the tests that use it is parallel.
var importedImage string

// releaseImage builds the image as `make dist` does, gives it to the node, and returns its name.
func releaseImage(t *testing.T, n *node.Node) string {
	t.Helper()
	if importedImage != "" {
		return importedImage
	}
	// With a new tag, a node that was kept runs this build and not the last.
	version := fmt.Sprintf("test-%d", time.Now().Unix())
	dir := filepath.Join(t.TempDir(), "dist")
	dist := exec.CommandContext(t.Context(), "go", "run", "./hack/dist", "-version", version, "-targets", "linux/amd64", "-dir", dir)
	dist.Dir = testenv.Root(t)
	out, err := dist.CombinedOutput()
	if err != nil {
		t.Fatalf("building the image: %v\n%s", err, out)
	}
	n.Import(filepath.Join(dir, "garboard-"+version+"-image.tar"))
	importedImage = "garboard:" + version
	return importedImage
}

// The controller unpacks a Secret into /tmp, which must work with a read-only root.
const addonSet = `apiVersion: garboard.dev/v1alpha1
kind: AddonSet
metadata: {name: base}
spec:
  clusterSelector: {matchLabels: {env: test}}
  deletionPolicy: Delete
  addons:
  - {name: banner, source: {configMap: {name: banner}}, namespace: kube-public}
  - {name: login, source: {secret: {name: login}}, namespace: kube-public}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: banner}
data:
  banner.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: banner}
    data:
      text: ${cluster.name} is at %s
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  login.yaml: |
    apiVersion: v1
    kind: Secret
    metadata: {name: login}
    stringData: {user: robot}
`

// servesAnAddonSet has the installed controller manage its own cluster: install, upgrade, repair and delete.
func servesAnAddonSet(t *testing.T, n *node.Node) {
	banner := []string{"kubectl", "-n", "kube-public", "get", "configmap", "banner", "-o", "jsonpath={.data.text}"}
	n.Kubectl("create", "secret", "generic", "self", "--from-file=kubeconfig=/etc/kubernetes/admin.conf")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(controllerLogs(n))
			t.Log(n.Garboard("status", "garboard"))
		}
		n.Kubectl("delete", "--ignore-not-found", "addonset/base", "configmap/banner", "secret/login", timeout)
		n.Kubectl("delete", "secret", "self")
	})
	n.Kubectl("label", "secret", "self", "garboard.dev/cluster=true", "env=test")

	n.Write("set.yaml", fmt.Sprintf(addonSet, "v1"))
	n.Kubectl("apply", "-f", "set.yaml")
	n.Kubectl("wait", "addonset/base", "--for=condition=Ready", timeout)
	n.Run(banner...).Want(0, "self is at v1")
	n.Kubectl("-n", "kube-public", "get", "secret", "login")

	n.Write("set.yaml", fmt.Sprintf(addonSet, "v2"))
	n.Kubectl("apply", "-f", "set.yaml")
	n.Await("1 cluster is ready at revision 2", "garboard", "fleet", "status")
	n.Run(banner...).Want(0, "self is at v2")

	n.Kubectl("-n", "kube-public", "delete", "configmap", "banner", "--wait=false")
	n.Await("self is at v2", banner...)
	uid := n.Kubectl("get", "addonset/base", "-o", "jsonpath={.metadata.uid}")
	n.Await(uid, "kubectl", "get", "events", "-o", "jsonpath={.items[*].involvedObject.uid}")

	n.Kubectl("delete", "addonset/base", timeout)
	n.Run(banner...).Want(1, "NotFound")

	logs := controllerLogs(n).Want(0).Stdout
	if logs == "" || strings.Contains(logs, "forbidden") {
		t.Error("want a log in which the controller is refused nothing")
	}
	restarts := n.Kubectl("-n", "garboard-system", "get", "pods", "-o", "jsonpath={.items[*].status.containerStatuses[*].restartCount}")
	if restarts != "0 0" {
		t.Errorf("want two pods with no restarts, got %q", restarts)
	}
}

func controllerLogs(n *node.Node) node.Result {
	return n.Run("kubectl", "-n", "garboard-system", "logs", "-l", "app.kubernetes.io/name=garboard", "--tail=-1")
}

// After TestControllerServesBeforeAnyCNI, this is also the way back from --host-network.
func TestControllerServesOnThePodNetwork(t *testing.T) {
	n := workingNode(t)
	n.Garboard("install", "--image", releaseImage(t, n), timeout).Want(0)
	t.Cleanup(func() { n.Garboard("delete", "garboard", "garboard-crds", "--yes", timeout).Want(0) })
	n.Kubectl("-n", "garboard-system", "rollout", "status", "deployment/garboard", timeout)
	n.Garboard("status", "garboard", "garboard-crds").Want(0)

	// Exactly two pods, both on the pod network: none from before is left to do the work.
	n.Await("(10.244 10.244 )", "kubectl", "-n", "garboard-system", "get", "pods", "-o",
		`go-template=({{range .items}}{{printf "%.6s" .status.podIP}} {{end}})`)

	t.Run("serves a set", func(t *testing.T) { servesAnAddonSet(t, node.Open(t)) })
	t.Run("rolls a bad DNS change back", func(t *testing.T) { rollsBadDNSBack(t, node.Open(t)) })
}

// The change leaves its own pod ready. Only a pod of another set shows the harm.
func rollsBadDNSBack(t *testing.T, n *node.Node) {
	n.Copy("testdata/fleet", "fleet")
	n.Kubectl("create", "secret", "generic", "dns", "--from-file=kubeconfig=/etc/kubernetes/admin.conf")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(controllerLogs(n))
			t.Log(n.Garboard("fleet", "status"))
		}
		n.Kubectl("delete", "--ignore-not-found", "-f", "fleet", timeout)
		n.Kubectl("delete", "secret", "dns")
	})
	n.Kubectl("label", "secret", "dns", "garboard.dev/cluster=true", "env=dns")
	for _, set := range []string{"dns", "client"} {
		n.Kubectl("apply", "-f", "fleet/"+set+".yaml")
		n.Kubectl("wait", "addonset/"+set, "--for=condition=Ready", timeout)
	}

	n.Kubectl("patch", "addonset/dns", "--type=merge", "-p", `{"spec": {"vars": {"conf": "broken.conf"}, "rollout": {"soak": "10m"}}}`)
	n.Await("RolledBack", "garboard", "fleet", "history", "dns").Want(0, "Revision 2 halted: cluster dns is less healthy than before", "Deployment fleet-dns/client")
	n.Await("good.conf", "kubectl", "-n", "fleet-dns", "get", "deployment/dns", "-o", "jsonpath={.spec.template.spec.containers[0].args}")
	n.Kubectl("-n", "fleet-dns", "wait", "deployment/client", "--for=condition=Available", timeout)
	n.Await("but at revision 1 in place of 2", "kubectl", "get", "addonset/dns")
}
