package revision

import (
	"reflect"
	"slices"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fetch"
)

// Content is what a revision holds of one source.
type Content struct {
	Files map[string][]byte `json:"files,omitempty"`
	// Nested pins the sources that the source names itself.
	Nested []fetch.Pin `json:"nested,omitempty"`
	// SecretUID is set if the files come from a Secret.
	SecretUID string `json:"secretUID,omitempty"`
}

// forms returns the add-on once with each of its sources, as addon.Source.Forms does.
func (p Pinned) forms() []Pinned {
	if len(p.Alternatives) == 0 {
		return []Pinned{p}
	}
	var forms []Pinned
	for i, from := range p.Sources() {
		form := p
		form.Source, form.Alternatives, form.Others = from, nil, nil
		if i < len(p.Others) {
			form.Content = p.Others[i]
		}
		forms = append(forms, form)
	}
	return forms
}

// withForms is the inverse of forms.
func (p Pinned) withForms(forms []Pinned) Pinned {
	p.Alternatives, p.Others = slices.Clone(p.Alternatives), nil
	for i, form := range forms {
		if i < len(p.Alternatives) {
			p.Alternatives[i].Source = form.Source
			p.Others = append(p.Others, form.Content)
		} else {
			p.Source, p.Content = form.Source, form.Content
		}
	}
	return p
}

// condition is that of one of the forms, and is empty for the default.
func (p Pinned) condition(form int) v1alpha1.Alternative {
	if form >= len(p.Alternatives) {
		return v1alpha1.Alternative{}
	}
	return v1alpha1.Alternative{KubernetesVersion: p.Alternatives[form].KubernetesVersion, ClusterSelector: p.Alternatives[form].ClusterSelector}
}

// counterpart returns the files that another revision of the add-on has in place of one form's: those of the same source,
// or else those for the same clusters. No other will do, or one cluster could get another's Secrets.
func (p Pinned) counterpart(form int, other Pinned) map[string][]byte {
	own, others := p.forms()[form], other.forms()
	for _, o := range others {
		if reflect.DeepEqual(o.Source, own.Source) {
			return o.Files
		}
	}
	for i, o := range others {
		if reflect.DeepEqual(other.condition(i), p.condition(form)) {
			return o.Files
		}
	}
	return nil
}
