package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

// graph is a Plan under construction.
type graph struct {
	*Plan
	served  Served
	defined map[schema.GroupKind]object.Resource
	byKind  map[object.Kind][]*Step
	crds    map[schema.GroupKind]*Step
	// first holds the steps that wait for no group, so that a fixed address is not taken meanwhile.
	first         map[*Step]bool
	addonBarriers map[string]*Step
	findings      diag.Findings
}

func (g *graph) fail(s *Step, pos diag.Position, message, hint string) {
	g.findings.Fail(pos, message, hint)
	g.Faults[s.Addon] = append(g.Faults[s.Addon], diag.Problem{Pos: pos, Message: message, Hint: hint})
}

func newGraph(in *Input, served Served) *graph {
	g := &graph{
		Plan:    &Plan{Addons: in.Addons, Faults: map[string]diag.Problems{}, byID: map[object.ID]*Step{}},
		served:  served,
		defined: map[schema.GroupKind]object.Resource{},
		byKind:  map[object.Kind][]*Step{},
		crds:    map[schema.GroupKind]*Step{},
	}
	for _, m := range in.Manifests {
		if m.Source.ID().Is(object.CRD) {
			resource := object.DefinedBy(m.Content())
			g.defined[resource.GroupKind()] = resource
		}
	}
	g.identify(in.Manifests)
	g.identifyHooks(in.Hooks)
	for _, m := range in.tombstones {
		s := g.step(m)
		if other := g.byID[s.ID]; other != nil {
			g.fail(s, m.Source.Pos, fmt.Sprintf("%s is marked for deletion, and also defined at %s", s.ID, other.Source.Pos), "Remove one of them.")
		}
		g.Tombstones = append(g.Tombstones, s)
	}
	return g
}

// Order gives every manifest its identity and infers what must come before it.
func (in *Input) Order(served Served) (*Plan, diag.Findings) {
	g := newGraph(in, served)

	// Earlier rules win: an edge that would close a cycle is dropped.
	g.orderContainers()
	g.orderDeclared()
	g.orderAddresses()
	g.findFirst()
	g.orderAddons(in.dependsOn)
	g.orderMemories()
	g.orderReferences()
	g.orderBackends()
	g.orderHelmHooks(in.dependsOn)
	g.orderAdmission()
	g.orderRunLevels()
	g.orderPrefixes()

	g.sort()
	return g.Plan, g.findings
}

func (g *graph) step(m *Manifest) *Step {
	s := &Step{Manifest: m}
	s.Resource, s.Known = g.resolve(m.Source.GroupVersionKind())
	s.ID = s.Resource.ID(m.statedNamespace, m.Source.GetName())
	if s.Resource.Namespaced {
		s.ID.Namespace = cmp.Or(m.statedNamespace, m.defaultNamespace, "default")
	} else if s.Known {
		s.ID.Namespace = ""
	}
	return s
}

func (g *graph) identify(manifests []*Manifest) {
	type owned struct {
		addon string
		id    object.ID
	}
	seen := map[owned]bool{}
	// Implied manifests come last, so that they meet the stated ones.
	manifests = slices.Clone(manifests)
	slices.SortStableFunc(manifests, func(a, b *Manifest) int { return cmp.Compare(a.Role, b.Role) })
	for _, m := range manifests {
		s := g.step(m)
		first := g.byID[s.ID]
		switch {
		case first == nil:
			g.byID[s.ID] = s
			g.byKind[s.ID.Type()] = append(g.byKind[s.ID.Type()], s)
			if s.ID.Is(object.CRD) {
				g.crds[object.DefinedBy(s.Content()).GroupKind()] = s
			}
		case m.Role == Implied && first.Role != Implied:
			continue
		case !first.givesWay && !m.givesWay && !reflect.DeepEqual(first.Content(), s.Content()):
			g.fail(s, m.Source.Pos, fmt.Sprintf("%s is also defined at %s, and the two differ", s.ID, first.Source.Pos),
				"Remove one, or make them identical.")
			continue
		case seen[owned{m.Addon, s.ID}]:
			continue
		default:
			s.Needs = []Edge{{On: first, Need: Applied, Reason: "shared with add-on " + first.Addon}}
		}
		seen[owned{m.Addon, s.ID}] = true
		g.Steps = append(g.Steps, s)
	}
}

// link makes s wait for edge.On, and reports false if that would close a cycle.
func (g *graph) link(s *Step, edge Edge) bool {
	covers := func(e Edge) bool { return e.On == edge.On && (e.Need == edge.Need || edge.Need == Settled) }
	if edge.On == nil || slices.ContainsFunc(s.Needs, covers) {
		return true
	}
	if reaches(edge.On, s, map[*Step]bool{}) {
		return false
	}
	s.Needs = append(s.Needs, edge)
	return true
}

func (g *graph) after(s *Step, id object.ID, need Need, reason string) {
	g.link(s, Edge{On: g.byID[id], Need: need, Reason: reason})
}

func reaches(from, to *Step, seen map[*Step]bool) bool {
	if from == to {
		return true
	}
	if seen[from] {
		return false
	}
	seen[from] = true
	return slices.ContainsFunc(from.Needs, func(e Edge) bool { return reaches(e.On, to, seen) })
}

// orderContainers puts each object after what it cannot exist without.
func (g *graph) orderContainers() {
	for _, s := range g.Steps {
		g.after(s, object.Namespace.ID("", s.ID.Namespace), Present, "its namespace")
		g.link(s, Edge{On: g.crds[s.ID.GroupKind()], Need: Applied, Reason: "defines its kind"})
		g.after(s, s.Resource.APIService(), Applied, "serves its kind")
	}
}

// orderDeclared follows garboard.dev/depends-on.
func (g *graph) orderDeclared() {
	for _, s := range g.Steps {
		if len(s.DependsOn) == 0 {
			continue
		}
		pos := s.Source.At("metadata", "annotations", object.AnnotationDependsOn)
		if s.Addresses().Fixed() {
			g.findings.Warn(pos, s.ID.String()+": ignoring depends-on, so that its fixed address is not taken meanwhile", "")
			continue
		}
		for _, ref := range s.DependsOn {
			on := findStep(g.Steps, s, ref)
			// A hook is there only at its events, and has its own place in the order.
			if hook := findStep(g.Hooks, s, ref); on == nil && hook != nil && hook.Addon == s.Addon {
				continue
			}
			if on == nil {
				s.Awaits = append(s.Awaits, ref)
				continue
			}
			linked := g.link(s, Edge{On: on, Need: Ready, Reason: object.AnnotationDependsOn})
			if !linked {
				g.fail(s, pos, fmt.Sprintf("%s depends on %s (%s), which needs it in turn", s.ID, on.ID, on.Source.Pos),
					"Remove one of the dependencies.")
			}
		}
	}
}

// findStep resolves a reference that may leave out the group, and the namespace if it is s's own.
func findStep(steps []*Step, s *Step, ref object.ID) *Step {
	i := slices.IndexFunc(steps, func(other *Step) bool {
		id := other.ID
		return id.Name == ref.Name && id.Kind == ref.Kind && (ref.Group == "" || ref.Group == id.Group) &&
			(id.Namespace == "" || id.Namespace == cmp.Or(ref.Namespace, s.ID.Namespace))
	})
	if i < 0 {
		return nil
	}
	return steps[i]
}

// sort puts each step after its prerequisites, and keeps source order otherwise.
func (g *graph) sort() {
	depths := g.Depths()
	// Depths has reached the barriers that something waits for.
	g.Barriers = slices.DeleteFunc(g.Barriers, func(b *Step) bool {
		_, reached := depths[b]
		return !reached
	})
	slices.SortStableFunc(g.Steps, func(a, b *Step) int { return depths[a] - depths[b] })
}

// Depths gives each step the length of the longest chain that it waits for.
func (p *Plan) Depths() map[*Step]int {
	depths := make(map[*Step]int, len(p.Steps))
	var depth func(*Step) int
	depth = func(s *Step) int {
		d, done := depths[s]
		if !done {
			for _, edge := range s.Needs {
				d = max(d, depth(edge.On)+1)
			}
			if s.Barrier != "" {
				d-- // It takes no turn of its own.
			}
			depths[s] = d
		}
		return d
	}
	for _, s := range slices.Concat(p.Steps, p.Barriers) {
		if s.Barrier == "" || s.RunsHooks {
			depth(s)
		}
	}
	return depths
}
