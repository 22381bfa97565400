package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/object"
)

// Hook is when Helm would run an object. The zero value is no hook.
type Hook struct {
	Install, Upgrade bool
	// Pre puts it before the add-on's other objects. An object is applied once, so that wins over being after them too.
	Pre    bool
	Weight int
}

// Is reports whether the object is a hook.
func (h Hook) Is() bool { return h.Install || h.Upgrade }

func readHook(content map[string]any) Hook {
	var h Hook
	for _, event := range object.HelmEvents(content) {
		if install, upgrade := event.Action == object.HelmInstall, event.Action == object.HelmUpgrade; install || upgrade {
			h.Install, h.Upgrade, h.Pre = h.Install || install, h.Upgrade || upgrade, h.Pre || event.Pre
		}
	}
	if h.Is() {
		weight := object.String(content, "metadata", "annotations", object.AnnotationHelmWeight)
		h.Weight, _ = strconv.Atoi(strings.TrimSpace(weight)) // Helm reads a bad one as 0 too.
	}
	return h
}

// stampUpgradeHooks makes an upgrade hook's digest follow the whole add-on, so that any change runs it again.
func stampUpgradeHooks(manifests []*Manifest) {
	if !slices.ContainsFunc(manifests, func(m *Manifest) bool { return m.Hook.Upgrade }) {
		return
	}
	var digests []string
	for _, m := range manifests {
		if m.Role == Stated {
			digests = append(digests, m.Digest)
		}
	}
	slices.Sort(digests)
	for _, m := range manifests {
		if m.Hook.Upgrade {
			m.setDigest([]byte(m.Digest + strings.Join(digests, "")))
		}
	}
}

// Main reports whether a step is one that hooks come before and after. Helm too applies CRDs and the namespace first.
func (s *Step) Main() bool {
	return s.Role == Stated && !s.Hook.Is() && !s.ID.Is(object.CRD) && !s.ID.Is(object.Namespace)
}

// orderHelmHooks runs each add-on's hooks weight by weight, before and after its other objects.
func (g *graph) orderHelmHooks() {
	for _, addon := range g.Addons {
		pre, post := ladder{}, ladder{}
		var main, definitions []*Step
		for _, s := range g.stepsOf(addon) {
			switch {
			case s.Hook.Pre:
				pre[s.Hook.Weight] = append(pre[s.Hook.Weight], s)
			case s.Hook.Is():
				post[s.Hook.Weight] = append(post[s.Hook.Weight], s)
			case s.Main():
				main = append(main, s)
			default:
				definitions = append(definitions, s)
			}
		}
		if len(pre)+len(post) > 0 {
			c := &stages{graph: g, addon: addon}
			c.add("every CRD and Namespace", Applied, definitions)
			c.addHooks("pre", pre)
			c.add("every main object", Applied, main)
			c.addHooks("post", post)
		}
	}
}

// stages puts the groups of an add-on one after another.
type stages struct {
	*graph
	addon string
	// last holds the barrier of the group before, if there is one.
	last []*Step
}

func (c *stages) add(name string, need Need, steps []*Step) {
	if len(steps) == 0 {
		return
	}
	for _, b := range c.last {
		c.behind(steps, Edge{On: b, Reason: "the order of Helm's hooks"})
	}
	c.last = []*Step{c.barrier(c.addon, name+" of "+c.addon, need, append(c.last, steps...))}
}

func (c *stages) addHooks(when string, byWeight ladder) {
	for _, weight := range slices.Sorted(maps.Keys(byWeight)) {
		c.add(fmt.Sprintf("every %s-hook up to weight %d", when, weight), Ready, byWeight[weight])
		for i, edge := range c.last[0].Needs {
			// Helm waits for these two kinds alone.
			if on := edge.On; on.Barrier == "" && !on.ID.Is(object.Job) && !on.ID.Is(object.Pod) {
				c.last[0].Needs[i].Need = Applied
			}
		}
	}
}
