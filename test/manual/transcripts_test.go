package manual_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
	"garboard.dev/garboard/test/transcript"
)

// follow does what a page says, from top to bottom.
func (sh *shell) follow(t *testing.T, p page) {
	for _, b := range p.blocks {
		if b.file != "" {
			sh.save(t, b.file, b.text)
		}
		for _, s := range b.steps {
			if line, background := strings.CutSuffix(s.Command, " &"); background || strings.Contains(line, " --watch") {
				// The page shows all that it will print, so the first line is awaited now, and the rest at the end.
				printed := sh.start(t, line)
				soon(func() bool { return s.Output == "" || printed() != "" })
				defer func() {
					if !soon(func() bool { return transcript.Shows(s.Output, printed()) }) {
						t.Errorf("$ %s\n%s--- but the page has\n%s", s.Command, printed(), s.Output)
					}
				}()
			} else {
				sh.check(t, s)
			}
		}
	}
}

func (sh *shell) check(t *testing.T, s transcript.Step) {
	t.Helper()
	var output string
	var status int
	agrees := func() bool {
		output, status = sh.run(t, s.Command)
		return status == s.Status && transcript.Shows(s.Output, output)
	}
	// Only that command looks at what a controller does in its own time.
	if !agrees() && (!strings.HasPrefix(s.Command, "garboard fleet status") || !soon(agrees)) {
		t.Errorf("$ %s\n%s--- with exit status %d, but the page has %d and\n%s", s.Command, output, status, s.Status, s.Output)
	}
}

// walk is a page whose console blocks are run. Its reader has the files in testdata/NAME, if any.
type walk struct {
	name string
	// before brings about what the reader starts from.
	before func(*testing.T, *shell, *sandbox.Cluster)
	// alone has it end before the others start.
	alone bool
}

func having(script string) func(*testing.T, *shell, *sandbox.Cluster) {
	return func(t *testing.T, sh *shell, _ *sandbox.Cluster) { sh.must(t, script) }
}

func walks() []walk {
	return []walk{
		{name: "controller", before: withController, alone: true},
		{name: "clusterresourcesets", before: underClusterAPI},
		{name: "fleet", before: having(controllerPodsAreUp)},
		{name: "first-cluster"},
		{name: "commands"},
		{name: "releases"},
		{name: "watch", before: having("garboard apply settings.yaml")},
		{name: "from-kubectl", before: having("kubectl apply -f before.yaml")},
		{name: "from-helm", before: func(t *testing.T, sh *shell, _ *sandbox.Cluster) {
			sh.install(t, "helm", testenv.Program(t, "helm"))
			sh.must(t, "helm install web charts/web -n edge --create-namespace --set greeting=ahoy")
		}},
		{name: "from-bootkube", before: having("kubectl create --field-manager=bootkube -f assets/manifests")},
		{name: "troubleshooting", before: having("kubectl create -f rights.yaml")},
	}
}

const installController = "garboard install --image registry.example.com/garboard:v1.0.0"

// controllerPodsAreUp says what a node would bring about. A cluster whose add-ons run no pods proves no revision.
const controllerPodsAreUp = `kubectl get deployments -A --field-selector metadata.namespace=garboard-system \
  -o jsonpath='{range .items[*]}{.metadata.name} {.metadata.generation} {.spec.replicas}{"\n"}{end}' |
while read -r name generation n; do
  kubectl -n garboard-system patch deployment "$name" --subresource status --type merge -p \
    "{\"status\": {\"observedGeneration\": $generation, \"replicas\": $n, \"updatedReplicas\": $n, \"readyReplicas\": $n, \"availableReplicas\": $n}}"
done`

func withController(t *testing.T, sh *shell, _ *sandbox.Cluster) {
	sh.checkOut(t)
	sh.must(t, installController)
}

// underClusterAPI leaves a set as Cluster API's controller does, on a cluster that manages itself and has since had its CNI upgraded.
// It has a namespace of its own, so that the controller of the page on fleets does not compete.
func underClusterAPI(t *testing.T, sh *shell, c *sandbox.Cluster) {
	sh.must(t, "kubectl create -o name -f '"+testenv.ClusterAPI(t)+"' | xargs kubectl wait --for=condition=Established")
	sh.must(t, `cp "$KUBECONFIG" kubeconfig && kubectl --kubeconfig kubeconfig config set-context --current --namespace prod && kubectl create namespace prod`)
	sh.env = append(sh.env, "KUBECONFIG="+sh.dir+"/kubeconfig")
	// It finishes an orphaning delete. Started earlier, it would take up to 30 s to learn of the kinds.
	if err := c.StartControllers(t.Context(), "garbagecollector"); err != nil {
		t.Fatal(err)
	}
	sh.must(t, fmt.Sprintf(`set -e
kubectl create --field-manager=manager -f cni.yaml
kubectl -n kube-system patch configmap cni-config -p '{"data":{"version":"v3.30"}}'
kubectl create configmap cni --from-file=cni.yaml --save-config
kubectl create secret generic west-kubeconfig --from-file=value="$KUBECONFIG"
sed s/HASH/%x/ management.yaml | kubectl create -f -`, sha256.Sum256([]byte(sh.must(t, "cat cni.yaml")))))
	// No pod runs here, so a process stands in for the installed one.
	sh.must(t, installController)
	sh.must(t, controllerPodsAreUp)
	sh.start(t, "garboard controller -n prod")
}

func (w walk) run(t *testing.T, c *sandbox.Cluster) {
	sh := newShell(t, c)
	if err := os.CopyFS(sh.dir, os.DirFS("testdata/"+w.name)); err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	if w.before != nil {
		w.before(t, sh, c)
	}
	sh.follow(t, readPage(t, "docs/"+w.name+".md"))
}

// The parts share a server to save time, so each keeps to names of its own.
func TestManualOnACluster(t *testing.T) {
	c := sandbox.New(t, sandbox.Options{})
	withoutCRDs(t, newShell(t, c))
	newShell(t, c).must(t, "garboard install --crds-only")
	for _, w := range walks() {
		t.Run(w.name, func(t *testing.T) {
			if !w.alone {
				t.Parallel()
			}
			w.run(t, c)
		})
	}
	t.Run("examples", func(t *testing.T) {
		t.Parallel()
		slipsGetANextStep(t, newShell(t, c))
		addonSetsAreAccepted(t, newShell(t, c))
	})
}

func TestEveryTranscriptIsRun(t *testing.T) {
	// The README's needs a node, so test/onnode runs it.
	for _, p := range allPages(t)[1:] {
		has := slices.ContainsFunc(p.blocks, func(b block) bool { return b.language == "console" })
		if run := slices.ContainsFunc(walks(), func(w walk) bool { return p.name == "docs/"+w.name+".md" }); has != run {
			t.Errorf("%s: has console blocks: %t; is among the walks: %t", p.name, has, run)
		}
	}
}

func TestOnlyAnEllipsisStandsForOtherOutput(t *testing.T) {
	for _, c := range []struct {
		page, output string
		same         bool
	}{
		{"a … c\n", "a b c\n", true},
		{"a\n…\nd\n", "a\nb\nc\nd\n", true},
		{"09:14:02 a\n", "17:00:59 a\n", true},
		{"a … c\n", "a b\nb c\n", false},
		{"a.c\n", "abc\n", false},
		{"a\n", "a\nb\n", false},
		{"", "a\n", false},
	} {
		if transcript.Shows(c.page, c.output) != c.same {
			t.Errorf("%q for %q: want %t", c.page, c.output, c.same)
		}
	}
}
