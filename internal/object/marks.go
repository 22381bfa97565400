package object

import (
	"strings"
)

// The marks that Garboard puts on objects. They are public contract.
const (
	// LabelManaged lets one filtered LIST find our objects of a kind. Labels
	// get copied, so it never proves ownership.
	LabelManaged = "garboard.dev/managed"
	// AnnotationDigest identifies the manifest that was last applied.
	AnnotationDigest = "garboard.dev/digest"
	// AnnotationMasked marks an object that holds a value from a Secret, so that a later diff hides it too.
	AnnotationMasked = "garboard.dev/masked"
	// AnnotationConfig, on a pod template, changes with the ConfigMaps and Secrets that its pods use.
	AnnotationConfig = "garboard.dev/config"
	// LabelInventory marks the ConfigMap that holds an add-on's inventory.
	LabelInventory = "garboard.dev/inventory"
)

// The annotations that users put on manifests. They are public contract.
const (
	AnnotationAllowLoss    = "garboard.dev/allow-loss"
	AnnotationDependsOn    = "garboard.dev/depends-on"
	AnnotationIgnoreFields = "garboard.dev/ignore-fields"
	AnnotationPolicy       = "garboard.dev/policy"
	AnnotationPrune        = "garboard.dev/prune"
	AnnotationRecreate     = "garboard.dev/recreate"
)

// Helm's annotations that mean the same here.
const (
	AnnotationHelmHook         = "helm.sh/hook"
	AnnotationHelmWeight       = "helm.sh/hook-weight"
	AnnotationHelmPolicy       = "helm.sh/resource-policy"
	AnnotationHelmDeletePolicy = "helm.sh/hook-delete-policy"
)

const managerPrefix = "garboard/"

// Manager returns an add-on's field manager.
func Manager(addon string) string { return managerPrefix + addon }

// AddonOf returns the add-on behind a field manager, if it is one of ours.
func AddonOf(manager string) (string, bool) { return strings.CutPrefix(manager, managerPrefix) }

// HelmAction is what Helm is doing when it runs a hook.
type HelmAction string

const (
	HelmInstall  HelmAction = "install"
	HelmUpgrade  HelmAction = "upgrade"
	HelmDelete   HelmAction = "delete"
	HelmRollback HelmAction = "rollback"
	HelmTest     HelmAction = "test"
)

// HelmEvent is one item of the annotation helm.sh/hook.
type HelmEvent struct {
	Name string
	// Action is empty if Helm does not know the event.
	Action HelmAction
	Pre    bool
}

// Pre is the event before the action changes any object.
func (a HelmAction) Pre() HelmEvent { return HelmEvent{Name: "pre-" + string(a), Action: a, Pre: true} }

// Post is the event after it has changed them. A test has only this one.
func (a HelmAction) Post() HelmEvent {
	if a == HelmTest {
		return HelmEvent{Name: string(a), Action: a}
	}
	return HelmEvent{Name: "post-" + string(a), Action: a}
}

// HelmEvents returns the events of an object that is a Helm hook, or nil.
func HelmEvents(content map[string]any) []HelmEvent {
	var events []HelmEvent
	for name := range strings.SplitSeq(strings.ToLower(String(content, "metadata", "annotations", AnnotationHelmHook)), ",") {
		event := HelmEvent{Name: strings.TrimSpace(name)}
		switch event.Name {
		case "":
			continue
		case "test", "test-success", "test-failure":
			event = HelmTest.Post()
		case "pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete", "pre-rollback", "post-rollback":
			when, action, _ := strings.Cut(event.Name, "-")
			event.Action = HelmAction(action)
			event.Pre = when == "pre"
		}
		events = append(events, event)
	}
	return events
}
