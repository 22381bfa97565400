package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/object"
)

// Hook is when Helm would run an object, and what becomes of it afterwards. The zero value is no hook.
type Hook struct {
	Events []object.HelmEvent
	Weight int
	// DeleteFirst is before-hook-creation, the default. A Job or a Pod is replaced whatever it says.
	DeleteFirst, DeleteOnSuccess, DeleteOnFailure bool
}

func (h Hook) Is() bool { return len(h.Events) > 0 }

// On reports whether it runs at one of these events.
func (h Hook) On(events ...object.HelmEvent) bool {
	return slices.ContainsFunc(h.Events, func(e object.HelmEvent) bool { return slices.Contains(events, e) })
}

// During reports whether it runs before or after one of these actions.
func (h Hook) During(actions ...object.HelmAction) bool {
	return slices.ContainsFunc(h.Events, func(e object.HelmEvent) bool { return slices.Contains(actions, e.Action) })
}

// Applies reports whether `garboard apply` may run it.
func (h Hook) Applies() bool { return h.During(object.HelmInstall, object.HelmUpgrade) }

func (h Hook) precedesObjects() bool {
	return h.On(object.HelmInstall.Pre(), object.HelmUpgrade.Pre(), object.HelmRollback.Pre())
}

func readHook(content map[string]any) Hook {
	annotations := object.Map(content, "metadata", "annotations")
	h := Hook{Events: slices.DeleteFunc(object.HelmEvents(content), func(e object.HelmEvent) bool { return e.Action == "" })}
	if !h.Is() {
		return Hook{}
	}
	h.Weight, _ = strconv.Atoi(strings.TrimSpace(object.String(annotations, object.AnnotationHelmWeight))) // Helm reads a bad one as 0 too.
	h.DeleteFirst = !object.Has(annotations, object.AnnotationHelmDeletePolicy)
	for policy := range strings.SplitSeq(strings.ToLower(object.String(annotations, object.AnnotationHelmDeletePolicy)), ",") {
		h.DeleteFirst = h.DeleteFirst || strings.TrimSpace(policy) == "before-hook-creation"
		h.DeleteOnSuccess = h.DeleteOnSuccess || strings.TrimSpace(policy) == "hook-succeeded"
		h.DeleteOnFailure = h.DeleteOnFailure || strings.TrimSpace(policy) == "hook-failed"
	}
	return h
}

// RunsOnce reports whether a hook is waited for. Helm waits for these two kinds alone.
func (m *Manifest) RunsOnce() bool {
	return m.Source.ID().Is(object.Job) || m.Source.ID().Is(object.Pod)
}

// Lasting reports whether a hook of an install or upgrade stays, so that the add-on may rely on it.
func (m *Manifest) Lasting() bool {
	return m.Hook.Applies() && !m.RunsOnce() && !m.Hook.DeleteOnSuccess
}

// Main reports whether a step is one that hooks come before and after. Helm too applies crds/ and the namespace first.
func (m *Manifest) Main() bool {
	return m.Role == Stated && !m.early && !m.Source.FromCRDsFolder && !m.Source.ID().Is(object.Namespace)
}

// demote makes an ordinary object of a hook that holds data, which must never be deleted to be made anew.
func (m *Manifest) demote() {
	m.early = m.Hook.precedesObjects()
	m.CreateOnly = m.CreateOnly || !m.Hook.During(object.HelmUpgrade)
	m.Hook = Hook{}
}

// Namesake identifies a manifest within its add-on, before the scope of its kind is known.
func (m *Manifest) Namesake() object.ID {
	id := m.Source.ID()
	if !clusterScoped(id.Kind) {
		id.Namespace = cmp.Or(m.statedNamespace, m.defaultNamespace, "default")
	}
	return id
}

// joinNamesakes settles what becomes of an object that is both an ordinary one and a hook.
// It is applied as early as a pre hook, and ends as a post hook states it.
func (in *Input) joinNamesakes(fail func(m *Manifest, message, hint string)) {
	ordinary := map[object.ID]*Manifest{}
	for _, m := range in.Manifests {
		ordinary[m.Namesake()] = m
	}
	for _, hook := range in.Hooks {
		m := ordinary[hook.Namesake()]
		switch {
		case m == nil:
		case hook.RunsOnce():
			fail(hook, "is a hook, and also an ordinary object in "+m.Source.Pos.String()+", so each run of the one would delete the other", "Rename one of them, or exclude it.")
		default:
			m.early = m.early || hook.Hook.precedesObjects()
			successor := *hook
			successor.Hook = Hook{}
			successor.Source = hook.Source.Copy()
			delete(object.Map(successor.Content(), "metadata", "annotations"), object.AnnotationHelmHook)
			successor.early = m.early
			m.successors = append(m.successors, successorOf{hook.Hook, &successor})
		}
	}
}

type successorOf struct {
	hook     Hook
	manifest *Manifest
}

// AfterHooks returns the input with each object as a post hook of its name states it. Ran holds, by add-on, the event whose hooks are over.
func (in *Input) AfterHooks(ran map[string]object.HelmEvent) *Input {
	result := in
	for i, m := range in.Manifests {
		for _, s := range m.successors {
			if !s.hook.On(ran[m.Addon]) {
				continue
			}
			if result == in {
				result = Join(in)
			}
			result.Manifests[i] = s.manifest
		}
	}
	return result
}

// helmKinds is the order in which Helm takes hooks of one weight and name. Other kinds follow, by name.
const helmKinds = `PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret ConfigMap
	StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod
	ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService
	MutatingWebhookConfiguration ValidatingWebhookConfiguration`

func (g *graph) identifyHooks(hooks []*Manifest) {
	for _, m := range hooks {
		s := g.step(m)
		s.Awaits = m.DependsOn
		g.Hooks = append(g.Hooks, s)
	}
	kinds := strings.Fields(helmKinds)
	rank := func(s *Step) uint { return uint(slices.Index(kinds, s.ID.Kind)) } // What is not listed wraps round to the end.
	slices.SortStableFunc(g.Hooks, func(a, b *Step) int {
		return cmp.Or(cmp.Compare(a.Hook.Weight, b.Hook.Weight), cmp.Compare(a.ID.Name, b.ID.Name), cmp.Compare(rank(a), rank(b)), cmp.Compare(a.ID.Kind, b.ID.Kind))
	})
}

// HooksOf lists an add-on's hooks in the order in which they run.
func (p *Plan) HooksOf(addon string) []*Step {
	return slices.DeleteFunc(slices.Clone(p.Hooks), func(s *Step) bool { return s.Addon != addon })
}

// ApplyHooks lists the hooks that an install or an upgrade runs.
func (p *Plan) ApplyHooks() []*Step {
	return slices.DeleteFunc(slices.Clone(p.Hooks), func(s *Step) bool { return !s.Hook.Applies() })
}

// orderHelmHooks gives each add-on that has hooks a barrier at which its pre hooks run.
func (g *graph) orderHelmHooks(dependsOn map[string][]string) {
	for _, addon := range g.Addons {
		hooks := slices.DeleteFunc(g.HooksOf(addon), func(s *Step) bool { return !s.Hook.Applies() && !s.Hook.During(object.HelmRollback) })
		if len(hooks) == 0 {
			continue
		}
		used := g.usedByPreHooks(hooks)
		var early, main, supporting []*Step
		for _, s := range g.stepsOf(addon) {
			switch {
			case !s.Main():
				early = append(early, s)
			case used[s] || s.ID.Is(object.CRD):
				supporting = append(supporting, s)
			default:
				main = append(main, s)
			}
		}
		gate := g.barrier(addon, "every pre hook of "+addon, Applied, early)
		gate.RunsHooks = true
		for _, other := range dependsOn[addon] {
			gate.Needs = append(gate.Needs, Edge{On: g.addonBarriers[other], Need: Applied, Reason: "dependsOn"})
		}
		if whole := g.addonBarriers[addon]; whole != nil {
			whole.Needs = append(whole.Needs, Edge{On: gate, Need: Applied, Reason: "part of it"})
		}
		g.behind(main, Edge{On: gate, Reason: "the order of Helm's hooks", OnHooks: true})
		g.behind(supporting, Edge{On: gate, Reason: "it changes only after the hooks", OnHooks: true, OnUpdate: true})
	}
}

// usedByPreHooks finds the ordinary objects that those cannot run without. Under Helm, they would wait for ever.
func (g *graph) usedByPreHooks(hooks []*Step) map[*Step]bool {
	used := map[*Step]bool{}
	bindings := g.bindingsByAccount()
	for _, hook := range hooks {
		if path := object.PodSpecPath(hook.ID.Type()); path != nil && hook.Hook.precedesObjects() {
			probe := &Step{Manifest: hook.Manifest, ID: hook.ID}
			g.afterWhatPodsUse(probe, object.Map(hook.Content(), path...), bindings)
			reaches(probe, nil, used)
		}
	}
	return used
}
