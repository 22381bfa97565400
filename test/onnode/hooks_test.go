package onnode_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"garboard.dev/garboard/test/hookchart"
	"garboard.dev/garboard/test/testenv"
)

// Each Job's pod notes its name in a file on the node, and fails if another file names it.
func TestRealJobsRunAsUnderHelm(t *testing.T) {
	for _, seed := range []uint64{3, 8} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			n := workingNode(t)
			program, err := os.ReadFile(testenv.Program(t, "helm"))
			if err == nil {
				err = os.WriteFile(filepath.Join(n.Dir, "helm"), program, 0o755)
			}
			if err != nil {
				t.Fatal(err)
			}
			ours, theirs, log := fmt.Sprint("ours-", seed), fmt.Sprint("theirs-", seed), fmt.Sprint("/tmp/hooks-", seed)
			shell := func(script string) string {
				return n.Run("sh", "-c", "mkdir -p "+log+" && cd "+log+" && "+script).Want(0).Stdout
			}
			hookchart.Compare(t, hookchart.Lab{
				HelmNamespace: theirs, GarboardNamespace: ours, Kubectl: n.Kubectl,
				Pod: `{restartPolicy: Never, terminationGracePeriodSeconds: 0, volumes: [{name: log, hostPath: {path: ` + log + `}}],
  containers: [{name: main, image: "lab.test/busybox:1", volumeMounts: [{name: log, mountPath: /log}],
  command: [sh, -c, "echo JOB:{{ .Values.version }} >> /log/{{ .Release.Namespace }}; ! grep -x JOB /log/failing"]}]}`,
				Helm: func(args ...string) (string, bool) {
					result := n.Run(append([]string{"env", "HOME=" + log, "./helm"}, args...)...)
					return result.String(), result.Status == 0
				},
				Garboard: func(args ...string) (string, bool) {
					result := n.Garboard(append(args, "--inventory-namespace", "records-"+ours, timeout)...)
					return result.String(), result.Status == 0
				},
				Write: func(name, text string) string {
					n.Write(name, text)
					return "./" + name
				},
				Fail: func(job string) { shell("echo '" + job + "' > failing") },
				Ran: func(namespace string) []string {
					return strings.Fields(shell("touch " + namespace + " && cat " + namespace + " && rm " + namespace))
				},
			}, seed, 3)
		})
	}
}
