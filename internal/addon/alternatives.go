package addon

import (
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/plan"
)

// choice is the sources that an add-on with alternatives may still get, in order.
type choice struct {
	candidates []candidate
	// desired is set if the version has been decided on already.
	desired string
}

// candidate is the add-on with one of its sources. A condition that is nil holds for every cluster.
type candidate struct {
	source   *Source
	index    int
	selector labels.Selector
	versions *semver.Constraints
}

// Forms returns the add-on once with each of its sources, in the order of v1alpha1.Addon.Sources.
func (s Source) Forms() []Source {
	if len(s.Alternatives) == 0 {
		return []Source{s}
	}
	var forms []Source
	for i, from := range s.Sources() {
		form := s
		form.Source, form.Alternatives = from, nil
		form.isAlternative = true
		if s.At != nil && i < len(s.Alternatives) {
			form.At = func(path ...string) diag.Position {
				if len(path) > 0 && path[0] == "source" {
					path = slices.Concat([]string{"alternatives", strconv.Itoa(i)}, path)
				}
				return s.At(path...)
			}
		}
		forms = append(forms, form)
	}
	return forms
}

// WithForms takes the add-on's Forms back, once they are ready to load. Its conditions must have been validated.
func (s Source) WithForms(forms []Source) Source {
	if len(s.Alternatives) == 0 {
		return forms[0]
	}
	s.choice = &choice{}
	for i := range forms {
		forms[i].makeCaches()
		c := candidate{source: &forms[i], index: i}
		if i < len(s.Alternatives) {
			if stated := s.Alternatives[i].ClusterSelector; stated != nil {
				c.selector, _ = metav1.LabelSelectorAsSelector(stated)
			}
			if stated := s.Alternatives[i].KubernetesVersion; stated != "" {
				c.versions, _ = semver.NewConstraint(stated)
			}
		}
		s.choice.candidates = append(s.choice.candidates, c)
	}
	return s
}

// Narrowed drops the alternatives that a cluster with these labels cannot get. The version that it runs decides among the rest
// when the add-on is loaded, unless the add-on goes before an upgrade and the cluster has a desired version.
func (s Source) Narrowed(of labels.Set, desired string) Source {
	if s.choice == nil {
		return s
	}
	left := &choice{}
	if s.BeforeUpgrade {
		left.desired = desired
	}
	for _, c := range s.choice.candidates {
		if (c.selector != nil && !c.selector.Matches(of)) || (left.desired != "" && !c.allows(desired)) {
			continue
		}
		if left.desired != "" {
			c.versions = nil
		}
		left.candidates = append(left.candidates, c)
		if c.versions == nil {
			break
		}
	}
	s.choice = left
	return s
}

// Choice differs for two clusters if Narrowed has left them different alternatives.
func (s Source) Choice() string {
	if s.choice == nil {
		return ""
	}
	var indexes []string
	for _, c := range s.choice.candidates {
		indexes = append(indexes, strconv.Itoa(c.index))
	}
	return strings.Join(indexes, ",")
}

// allows compares without the suffix: to semver, v1.31.2-eks-7f9249a is a pre-release, which no range holds.
func (c candidate) allows(kubernetes string) bool {
	if c.versions == nil {
		return true
	}
	v, err := version.ParseGeneric(kubernetes)
	return err == nil && c.versions.Check(semver.New(uint64(v.Major()), uint64(v.Minor()), uint64(v.Patch()), "", ""))
}

// choose gives the attempt the first source that fits the cluster. With none, the add-on waits, so that nothing of it is pruned.
func (a *attempt) choose() error {
	if a.choice == nil {
		return nil
	}
	kubernetes := a.choice.desired
	candidates := a.choice.candidates
	if len(candidates) > 0 && candidates[0].versions != nil {
		var err error
		kubernetes, err = a.screenedFact("version")
		err = a.answer(err)
		if err != nil {
			return err
		}
	}
	i := slices.IndexFunc(candidates, func(c candidate) bool { return c.allows(kubernetes) })
	if i < 0 {
		what := "a source for this cluster: none of its alternatives matches the cluster's labels"
		if kubernetes != "" {
			what += " and Kubernetes " + kubernetes
		}
		return new(diag.Needs(diag.Waiting, diag.NoAlternative, what).WithHint("Add an alternative that does, or give the add-on a source as its default."))
	}
	chosen := *candidates[i].source
	chosen.List, chosen.Disabled, chosen.DependsOn = a.List, a.Disabled, a.DependsOn
	chosen.Screen, chosen.DefaultNamespace = a.Screen, a.DefaultNamespace
	a.Source, a.asGiven = chosen, chosen
	return nil
}

func (a *attempt) loadAlternative() load {
	var l load
	err := a.choose()
	asked := a.asked
	switch {
	case err != nil:
		l.input = plan.Unloaded(a.Name, diag.From(err))
	case a.loaded != nil:
		l = *a.loaded
	default:
		l = a.load()
	}
	l.asked = l.asked || asked
	return l
}
