// Package hookchart makes random charts with hooks, and takes each through a random history under both Helm and Garboard.
package hookchart

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Lab is a cluster on which Jobs end. Helm works in one of its namespaces, and Garboard in another.
type Lab struct {
	HelmNamespace, GarboardNamespace string
	// Helm and Garboard run a command, and report whether it succeeded. Kubectl must.
	Helm, Garboard func(args ...string) (output string, ok bool)
	Kubectl        func(args ...string) string
	// Write saves a file, and returns the path that the commands know it by.
	Write func(name, text string) string
	// Pod is the spec of a Job's pods, in which JOB stands for its name.
	Pod string
	// Fail has the Jobs of one name fail from now on. Ran returns the hooks that have run in a namespace since it was last asked.
	Fail func(job string)
	Ran  func(namespace string) []string
}

type chart struct {
	templates string
	// jobs holds the names of the Jobs of each verb.
	jobs map[string][]string
}

const objects = `
apiVersion: v1
kind: ConfigMap
metadata: {name: main}
data: {version: "{{ .Values.version }}", revision: "{{ .Release.Revision }}", install: "{{ .Release.IsInstall }}", upgrade: "{{ .Release.IsUpgrade }}"}
{{- if .Values.extra }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: extra}
data: {version: "{{ .Values.version }}"}
{{- end }}
`

func randomChart(random *rand.Rand, pod string) chart {
	c := chart{templates: objects, jobs: map[string][]string{}}
	// Under a policy without before-hook-creation, Helm can take an earlier run's Job for this one's.
	policies := []string{"", "before-hook-creation", "before-hook-creation,hook-succeeded", "before-hook-creation, hook-failed", "hook-succeeded,hook-failed"}
	taken := map[string]bool{}
	for range 5 + random.IntN(4) {
		kind, name := []string{"Job", "Job", "ConfigMap", "ServiceAccount"}[random.IntN(4)], fmt.Sprintf("hook-%c", 'a'+random.IntN(6))
		if taken[kind+name] {
			continue
		}
		taken[kind+name] = true
		var events []string
		for _, verb := range []string{"install", "upgrade", "rollback", "delete"} {
			for _, when := range []string{"pre-", "post-"} {
				if random.IntN(3) == 0 {
					events = append(events, when+verb)
					if kind == "Job" {
						c.jobs[verb] = append(c.jobs[verb], name)
					}
				}
			}
		}
		annotations := fmt.Sprintf(`helm.sh/hook: %q, helm.sh/hook-weight: "%d"`, strings.Join(append(events, "test"), ","), random.IntN(3)-1)
		if policy := policies[random.IntN(len(policies))]; policy != "" {
			annotations += fmt.Sprintf(", helm.sh/hook-delete-policy: %q", policy)
		}
		apiVersion, rest := "v1", ""
		if kind == "Job" {
			apiVersion, rest = "batch/v1", "spec: {backoffLimit: 0, template: {spec: "+strings.ReplaceAll(pod, "JOB", name)+"}}\n"
		}
		c.templates += fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, labels: {version: \"{{ .Values.version }}\"}, annotations: {%s}}\n%s", apiVersion, kind, name, annotations, rest)
	}
	return c
}

type comparison struct {
	Lab
	t      *testing.T
	random *rand.Rand
	chart  chart
	folder string

	// revision is the newest, and deployed lists those that can be returned to. Hurt says that a release has failed since the install.
	revision, version int
	deployed          []int
	// versions holds the version of each revision.
	versions map[int]int
	hurt     bool
	// stuck is the target of a rollback whose hook has failed, or 0. Helm then refuses every upgrade.
	stuck int
}

// Compare fails at the first step after which other hooks have run, in another order, or other objects are left.
func Compare(t *testing.T, lab Lab, seed uint64, steps int) {
	t.Helper()
	c := &comparison{Lab: lab, t: t, random: rand.New(rand.NewPCG(seed, 17)), versions: map[int]int{}}
	c.chart = randomChart(c.random, lab.Pod)
	lab.Write("chart/templates/all.yaml", c.chart.templates)
	c.folder = strings.TrimSuffix(lab.Write("chart/Chart.yaml", "{apiVersion: v2, name: random, version: 1.0.0}"), "/Chart.yaml")
	for _, namespace := range []string{lab.HelmNamespace, lab.GarboardNamespace} {
		lab.Kubectl("create", "namespace", namespace)
	}
	for range steps {
		switch choice := c.random.IntN(10); {
		case c.revision == 0:
			c.release("install")
		// After a failed install, Garboard still owes the install's hooks, which Helm forgets.
		case len(c.deployed) == 0 || choice < 2:
			c.delete()
		case choice < 5 && len(c.targets()) > 0:
			c.rollBack()
		case choice == 5:
			c.both("test", "", []string{"test", "random"}, []string{"test", "random"})
		case c.stuck > 0 && len(c.targets()) > 0:
			c.rollBack()
		case c.stuck > 0:
			c.delete()
		default:
			c.release("upgrade")
		}
	}
	if c.revision > 0 {
		c.delete()
	}
}

// failing picks the Job that is to fail in a step, or none.
func (c *comparison) failing(verb string) string {
	if jobs := c.chart.jobs[verb]; len(jobs) > 0 && c.random.IntN(4) == 0 {
		return jobs[c.random.IntN(len(jobs))]
	}
	return ""
}

func (c *comparison) release(verb string) {
	c.version++
	c.versions[c.revision+1] = c.version
	values := fmt.Sprintf("{version: %d, extra: %t}", c.version, c.random.IntN(2) == 0)
	list := c.Write("garboard.yaml", fmt.Sprintf("apiVersion: garboard.dev/v1alpha1\nkind: Addons\naddons: [{name: random, namespace: %s, source: {path: chart}, values: %s}]\n", c.GarboardNamespace, values))
	c.note(c.both(verb, c.failing(verb), []string{verb, "random", c.folder, "-f", c.Write("values.yaml", values)}, []string{"apply", list, "--wait=ready"}))
}

// targets leaves out the revisions whose objects are there already. Helm would send those again, and Garboard not.
// It also leaves out that of a failed rollback, which Garboard would take up again under the same number.
func (c *comparison) targets() []int {
	live := c.Kubectl("get", "configmap", "main", "-o", "jsonpath={.data.version}", "-n", c.HelmNamespace)
	return slices.DeleteFunc(slices.Clone(c.deployed), func(revision int) bool { return fmt.Sprint(c.versions[revision]) == live || revision == c.stuck })
}

func (c *comparison) rollBack() {
	targets := c.targets()
	revision := targets[c.random.IntN(len(targets))]
	c.versions[c.revision+1] = c.versions[revision]
	target := fmt.Sprint(revision)
	ok := c.both("rollback", c.failing("rollback"), []string{"rollback", "random", target}, []string{"rollback", "random", target, "--wait=ready"})
	c.note(ok)
	c.stuck = 0
	if !ok {
		c.stuck = revision
	}
}

func (c *comparison) note(ok bool) {
	c.revision++
	if ok {
		c.deployed = append(c.deployed, c.revision)
	}
	// Both keep ten.
	c.deployed = slices.DeleteFunc(c.deployed, func(revision int) bool { return revision <= c.revision-9 })
}

func (c *comparison) delete() {
	if !c.both("delete", c.failing("delete"), []string{"uninstall", "random"}, []string{"delete", "--yes", "random"}) {
		c.both("delete without hooks", "", []string{"uninstall", "random", "--no-hooks", "--ignore-not-found"}, []string{"delete", "--yes", "random", "--no-hooks"})
	}
	c.revision, c.deployed, c.hurt, c.stuck = 0, nil, false, 0
}

// both takes one step under each tool, and reports whether it succeeded.
func (c *comparison) both(step, failing string, helm, garboard []string) bool {
	c.t.Helper()
	c.Fail(failing)
	theirOutput, theirs := c.Helm(append(helm, "-n", c.HelmNamespace)...)
	ourOutput, ours := c.Garboard(garboard...)
	c.hurt = c.hurt || !theirs
	isDeletion := strings.HasPrefix(step, "delete")
	c.dropOrphans(isDeletion && theirs)
	type outcome struct {
		OK        bool
		Ran, Left []string
	}
	want, got := outcome{OK: theirs, Ran: c.Ran(c.HelmNamespace)}, outcome{OK: ours, Ran: c.Ran(c.GarboardNamespace)}
	// A deletion whose hook has failed is compared once it has been finished.
	if theirs || !isDeletion {
		want.Left, got.Left = c.left(c.HelmNamespace), c.left(c.GarboardNamespace)
	}
	c.t.Logf("%s, with %q failing: %+v", step, failing, got)
	if diff := cmp.Diff(want, got); diff != "" {
		c.t.Fatalf("%s (-Helm +Garboard):\n%s\nHelm said:\n%s\nGarboard said:\n%s\nThe chart:%s", step, diff, theirOutput, ourOutput, c.chart.templates)
	}
	return ours
}

// dropOrphans deletes what Helm leaves and Garboard is meant not to: the Jobs of a deleted release, and what only a failed release had.
func (c *comparison) dropOrphans(deleted bool) {
	if deleted {
		c.Kubectl("delete", "jobs", "--all", "--wait=false", "-n", c.HelmNamespace)
	}
	if !c.hurt {
		return
	}
	versionOf := func(name string) string {
		return c.Kubectl("get", "configmap", name, "--ignore-not-found", "-o", "jsonpath={.data.version}", "-n", c.HelmNamespace)
	}
	if extra := versionOf("extra"); extra != "" && extra != versionOf("main") {
		c.Kubectl("delete", "configmap", "extra", "-n", c.HelmNamespace)
	}
}

func (c *comparison) left(namespace string) []string {
	const row = `jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.labels.version} {.data}{"\n"}{end}`
	rows := strings.Split(strings.TrimSpace(c.Kubectl("get", "configmaps,serviceaccounts,jobs", "-o", row, "-n", namespace)), "\n")
	return slices.DeleteFunc(rows, func(row string) bool {
		return !strings.Contains(row, "/hook-") && !strings.HasPrefix(row, "ConfigMap/main") && !strings.HasPrefix(row, "ConfigMap/extra")
	})
}
