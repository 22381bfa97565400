// Package plan turns loaded objects into an ordered graph of steps. It does no
// I/O, and nothing changes a Plan once it is made.
//
// Prepare does the costly part once. Order is cheap, and is repeated whenever
// the cluster's kinds change, because identity depends on a kind's scope.
package plan

import (
	"cmp"
	"maps"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/redact"
)

// Addon is a named group of objects with one field manager and one inventory.
type Addon struct {
	Name string
	Settings
	Provenance
	Objects []*object.Object
	Skipped []object.Skipped
	// LocalSecrets are neither applied nor listed, but Objects may hold copies of their values.
	LocalSecrets []*object.Object
	// Memory is the Secret that keeps what a chart generated. It is applied first.
	Memory *object.Object
	// Mask is set if a value came from a Secret.
	Mask *redact.Mask
	// Once and Adopted go by the identity that an object states. Adopted lists the fields that keep the values which Helm gave them.
	Once    map[object.ID]Once
	Adopted map[object.ID][]object.Path
}

// Settings is how an add-on's objects are placed, ordered and kept. Releases store it.
type Settings struct {
	// Namespace is for namespaced objects that name none.
	Namespace string `json:"namespace,omitempty"`
	// EnsureNamespace creates Namespace if it is missing.
	EnsureNamespace bool `json:"ensureNamespace,omitempty"`
	// Chart says that its objects may state Namespace, because they were rendered for it.
	Chart bool `json:"chart,omitempty"`
	// DependsOn names the add-ons that must be ready first.
	DependsOn []string `json:"-"`
	// SkipOwnWebhooks applies custom resources before the add-on's webhooks, not after.
	SkipOwnWebhooks bool `json:"skipOwnWebhooks,omitempty"`
	// SkipRunLevels lets an upgrade go ahead whatever the health of lower run levels.
	SkipRunLevels bool `json:"skipRunLevels,omitempty"`
	// CreateOnly makes every object so. Such an object gives way to another manifest for it.
	CreateOnly bool `json:"createOnly,omitempty"`
	// Consulted lists the objects that a chart looked up and found.
	Consulted []object.ID `json:"consulted,omitempty"`

	// The rest is v1alpha1.Addon's, and concerns the engine.
	Prune         *bool                  `json:"prune,omitempty"`
	OnConflict    v1alpha1.OnConflict    `json:"onConflict,omitempty"`
	HealthChecks  []v1alpha1.HealthCheck `json:"healthChecks,omitempty"`
	PostHooksWait *bool                  `json:"postHooksWait,omitempty"`
	// RestartOnChange is kept for a rollback, which marks the pods anew.
	RestartOnChange bool `json:"restartOnChange,omitempty"`
}

// Role tells the objects that Garboard adds from those of a source.
type Role int

const (
	// Stated is an object of the source.
	Stated Role = iota
	Memory
	// Implied is an add-on's namespace. Any manifest for it takes its place.
	Implied
)

// Manifest is an object as it will be sent: normalised, checked and marked.
type Manifest struct {
	Addon  string
	Source *object.Object
	// Digest identifies the content. It leaves out the namespace, which is
	// identity, and a Secret's values, which must not be guessable from it.
	Digest string
	Policy
	Role Role
	// Public is set if the content holds a value from a Secret. It has all that may be shown.
	Public object.Words
	// Roving says that its namespace may be the caller's default, since neither it nor its add-on fixes one.
	Roving bool
	Once   Once

	statedNamespace  string
	defaultNamespace string
	skipOwnWebhooks  bool
	skipRunLevels    bool
	givesWay         bool
	// early puts it before the add-on's pre hooks, and successors are the hooks of its name.
	early      bool
	successors []successorOf
	adopted    []object.Path
}

// Plan is every step of a run, each after the steps that it needs.
type Plan struct {
	Addons []string
	Steps  []*Step
	// Barriers stand for groups of steps, so that a group needs one edge to each of its dependants.
	Barriers []*Step
	// Hooks are outside the graph, since each runs only at its events. They are sorted as Helm runs them.
	Hooks []*Step
	// Tombstones are the objects that a source asks to have deleted.
	Tombstones []*Step
	// Faults holds the errors of Order by the add-on that they stop.
	Faults map[string]diag.Problems

	byID map[object.ID]*Step
	// closed lists the hooks that refuse what they cannot judge.
	closed []hook
}

// Step applies one manifest for one add-on. An object that add-ons share has a
// step for each, so that each owns its fields.
type Step struct {
	*Manifest
	ID object.ID
	// Resource is a guess unless Known: the kind is neither built in, nor
	// served, nor defined in this plan.
	Resource object.Resource
	Known    bool
	Needs    []Edge
	// Awaits lists the objects outside the plan that must be ready first.
	Awaits []object.ID
	// Barrier names the group that the step stands for. Such a step has Addon and Needs, and applies nothing.
	Barrier string
	// Members is how far the members of that group must come.
	Members Need
	// RunsHooks marks the barrier at which an add-on's pre hooks run, and WholeAddon the one that also stands for its post hooks.
	RunsHooks, WholeAddon bool
}

func (s *Step) String() string {
	if s.Barrier != "" {
		return s.Barrier
	}
	return s.ID.String()
}

// Find returns the first step that applies an object, or nil.
func (p *Plan) Find(id object.ID) *Step { return p.byID[id] }

// Content returns the manifest without its namespace. Callers must not change it.
func (m *Manifest) Content() map[string]any { return m.Source.Object }

// NamespacedID is the ID that it has if its kind is namespaced.
func (m *Manifest) NamespacedID() object.ID {
	id := m.Source.ID()
	id.Namespace = cmp.Or(m.statedNamespace, m.defaultNamespace)
	return id
}

// Body returns what to apply. Only its top level and metadata are the caller's to change.
func (s *Step) Body() map[string]any {
	body := maps.Clone(s.Content())
	metadata := maps.Clone(object.Map(body, "metadata"))
	if s.ID.Namespace != "" {
		metadata["namespace"] = s.ID.Namespace
	}
	body["metadata"] = metadata
	return body
}

// Need is how far a prerequisite must have come.
type Need string

const (
	// Settled is applied, failed for good, or waiting on something outside the run.
	Settled Need = "settled"
	// Present is settled, and in the cluster in some version.
	Present Need = "present"
	// Applied is in the cluster as the manifest states it.
	Applied Need = "applied"
	// Ready is applied and healthy.
	Ready Need = "ready"
	// Serving is for an admission hook: applied, and known to be called.
	Serving Need = "serving"
)

type Edge struct {
	On     *Step
	Need   Need
	Reason string
	// OnCreate relaxes Need to Settled for an object that already exists. An
	// installed webhook may be what blocks its backend, and its update the cure.
	OnCreate bool
	// OnUpgrade holds only while an installed add-on moves to a changed source.
	OnUpgrade bool
	// OnHooks holds only while pre hooks are due, and OnUpdate relaxes Need to Settled for an object that does not exist.
	OnHooks, OnUpdate bool
}

// Redactor hides what the manifest took from Secrets.
func (m *Manifest) Redactor() redact.Manifest {
	return redact.Manifest{Content: m.Content(), Public: m.Public}
}

// Shown returns what to apply, without what its add-on took from Secrets. Input.Secrets finds the copies that are left.
func (s *Step) Shown() map[string]any { return s.Redactor().Hide(s.Body(), s.ID.Namespace, s.Digest) }

// Redactor is that of the first step that applies an object, or the zero value.
func (p *Plan) Redactor(id object.ID) redact.Manifest {
	if s := p.Find(id); s != nil {
		return s.Redactor()
	}
	// Hooks of one name may differ, and one that hides something is the careful choice.
	var found redact.Manifest
	for _, s := range p.Hooks {
		if s.ID == id && found.Public == nil {
			found = s.Redactor()
		}
	}
	return found
}
