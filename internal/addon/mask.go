package addon

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/render"
)

// mask finds where values from Secrets went, by rendering again with others. It is nil if none is in use.
func (a *attempt) mask(rendered render.Rendered, findings *diag.Findings) *redact.Mask {
	mask := a.maskVariables(rendered, findings)
	if len(rendered.Generated) == 0 && a.secretUIDs == "" {
		return mask
	}
	env := a.env(false)
	var secrets []string
	env.Lookup = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := a.lookUp(apiVersion, kind, namespace, name)
		if kind == string(object.Secret) {
			secrets = append(secrets, redact.PutStandIns(found)...)
		}
		return found, err
	}
	decoys, ok := a.renderDecoys(env)
	a.dropRestated(decoys)
	// A random value that reaches no Secret is no password.
	if a.secretUIDs == "" && !redact.SecretsDiffer(rendered.Objects, decoys) {
		return mask
	}
	if mask == nil {
		mask = redact.MaskDifferences(rendered.Objects, rendered.Objects, nil)
	}
	if !ok {
		findings.Warn(a.Position(), "every value of add-on "+a.Name+" is hidden in output, since the chart fails with stand-ins for its secrets", "")
	}
	for _, value := range rendered.Generated {
		secrets = append(secrets, value.JSON)
	}
	mask.Narrow(rendered.Objects, decoys, secrets)
	mask.Key += cmp.Or(a.salt(), a.secretUIDs)
	return mask
}

func (a *attempt) maskVariables(rendered render.Rendered, findings *diag.Findings) *redact.Mask {
	secrets := a.secrets()
	if len(secrets) == 0 {
		return nil
	}
	var mask *redact.Mask
	public, trial := a.render(a.env(true))
	a.otherNotes = append(a.otherNotes, public.Chart.Notes)
	switch {
	case len(trial.Errors) > 0:
		mask = redact.MaskAll(rendered.Objects, secrets)
		findings.Errors = append(findings.Errors, a.secretNames(rendered.Objects)...)
	case len(a.salts) > 0:
		matchGenerated(rendered.Objects, public.Objects)
		mask = redact.MaskDifferences(rendered.Objects, public.Objects, secrets)
		a.maskChosen(mask, rendered.Objects, public.Objects)
	default:
		mask = redact.MaskDifferences(rendered.Objects, public.Objects, secrets)
	}
	mask.Key = a.fileSalt()
	for _, key := range slices.Sorted(maps.Keys(a.values)) {
		if value := a.values[key]; value.Secret {
			mask.Key += string(value.UID)
		}
	}
	return mask
}

// secretNames finds the names in which a secret can be seen. A user who is called like the add-on is no such case.
func (a *attempt) secretNames(objects []*object.Object) (problems diag.Problems) {
	stated := strings.Join([]string{a.Name, a.ReleaseName, a.Namespace}, " ")
	secrets := slices.DeleteFunc(a.secrets(), func(text string) bool { return strings.Contains(stated, text) })
	for _, o := range objects {
		if ref := o.ID().Ref(); redact.Variables(ref, secrets) != ref {
			problems = append(problems, redact.SecretName(o))
		}
	}
	return problems
}

// maskSecretSource is for a source that is a Secret. Of its values, Garboard's own messages name only addresses.
func (a *attempt) maskSecretSource(rendered render.Rendered, key string) *redact.Mask {
	mask := redact.MaskAll(rendered.Objects, a.secrets())
	mask.Key = a.Secret + key
	for _, o := range rendered.Objects {
		mask.Values = append(mask.Values, phrase.Strings(plan.AddressesOf(o.Object).IPs)...)
	}
	return mask
}

func (a *attempt) secrets() []string { return slices.Sorted(maps.Keys(a.hidden)) }

// hideSecrets strikes values from Secrets out of problems, some of which quote a name, an annotation or an address.
func (a *attempt) hideSecrets(problems diag.Problems) {
	for i, p := range problems {
		problems[i] = p.Redacted(func(text string) string { return redact.Variables(text, a.secrets()) })
	}
}
