package release

import (
	"slices"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// Event is the one of a release's pre or post hooks.
func Event(r inventory.Release, stage inventory.Stage) object.HelmEvent {
	action := object.HelmAction(r.Action)
	switch {
	case r.Mending:
		action = object.HelmUpgrade
	case r.Action == inventory.Adopt && r.Rendering.IsUpgrade:
		action = object.HelmUpgrade
	case r.Action == inventory.Adopt:
		action = object.HelmInstall
	}
	if stage == inventory.PreHooks {
		return action.Pre()
	}
	return action.Post()
}

// Due picks, of an add-on's hooks, those that run at a stage of a release.
func Due(r inventory.Release, stage inventory.Stage, hooks []*plan.Step) []*plan.Step {
	event := Event(r, stage)
	return slices.DeleteFunc(slices.Clone(hooks), func(s *plan.Step) bool {
		owed := r.OwesInstall && s.Hook.On(object.HelmInstall.Post())
		switch {
		case r.Mending:
			return event.Pre || !s.Hook.On(event)
		case r.Action == inventory.Adopt || (r.Action == inventory.Delete && !r.HasDeleteHooks):
			return true
		case event.Pre:
			// A migration that has never run needs what the install brings, such as its database.
			return !s.Hook.On(event) || (owed && r.Action != inventory.Install)
		default:
			return !s.Hook.On(event) && !owed
		}
	})
}

// NeedsHooksAgain reports whether an object that is made anew lacks what hooks are known to fill in: a webhook's certificate authority, or a Secret's data.
func NeedsHooksAgain(m *plan.Manifest) bool {
	content := m.Content()
	if m.Source.ID().Is(object.Secret) {
		data := object.Map(content, "data")
		for _, value := range data {
			if value == "" {
				return true
			}
		}
		return len(data) == 0 && object.String(content, "type") != "kubernetes.io/service-account-token"
	}
	for _, injector := range []string{"cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret", "service.beta.openshift.io/inject-cabundle"} {
		if object.Has(content, "metadata", "annotations", injector) {
			return false
		}
	}
	return slices.ContainsFunc(object.WebhookClients(m.Source.ID().Type(), content), func(client map[string]any) bool {
		return object.Has(client, "service") && !object.Has(client, "caBundle") && !object.Bool(client, "insecureSkipTLSVerify")
	})
}
