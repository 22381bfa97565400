package object

import "strings"

// HelmAction is what Helm is doing when it runs a hook.
type HelmAction string

// The actions that have hooks.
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

// HelmEvents returns the events of an object that is a Helm hook, or nil.
func HelmEvents(content map[string]any) []HelmEvent {
	var events []HelmEvent
	for name := range strings.SplitSeq(strings.ToLower(String(content, "metadata", "annotations", AnnotationHelmHook)), ",") {
		event := HelmEvent{Name: strings.TrimSpace(name)}
		switch event.Name {
		case "":
			continue
		case "test", "test-success", "test-failure":
			event.Action = HelmTest
		case "pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete", "pre-rollback", "post-rollback":
			when, action, _ := strings.Cut(event.Name, "-")
			event.Action, event.Pre = HelmAction(action), when == "pre"
		}
		events = append(events, event)
	}
	return events
}
