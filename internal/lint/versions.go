package lint

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"garboard.dev/garboard/internal/plan"
)

// The minor versions of Kubernetes that Garboard supports. A removal after the newest is only a plan.
const (
	oldestMinor = 24
	newestMinor = 37
)

func (l *linter) apiVersion(s *plan.Step) {
	gvk := s.Source.GroupVersionKind()
	// The run itself may make the cluster serve a custom kind.
	provided := !plan.BuiltIn(gvk.Group) && (l.plan.Find(s.Resource.CRD()) != nil || l.plan.Find(s.Resource.APIService()) != nil)
	// A kind that is unknown altogether may get its CRD from an operator.
	if !s.Known || provided {
		return
	}
	var served, known bool
	if l.cluster.Served != nil {
		served, known = l.cluster.Served(gvk)
	}
	if served && known {
		return
	}
	path := []string{"apiVersion"}
	uses := "uses " + gvk.GroupVersion().String()
	minor, hint := Removal(gvk)
	if minor > newestMinor {
		minor, hint = 0, "Enable that version on the API server, or use one that `kubectl api-resources` lists."
	}
	switch {
	case known:
		l.report(RuleAPIVersion, Error, s, path, uses+", in which the cluster does not serve that kind", hint)
	case minor > 0:
		severity := Warning
		if minor <= oldestMinor {
			severity = Error
		}
		l.report(RuleAPIVersion, severity, s, path, fmt.Sprintf("%s, from which Kubernetes 1.%d removed that kind", uses, minor), hint)
	}
}

// Removal returns the minor version that has removed a built-in kind or is planned to, or 0, and what to do.
func Removal(gvk schema.GroupVersionKind) (minor int, hint string) {
	minor, successor := untypedRemoval(gvk)
	if typed, err := scheme.Scheme.New(gvk); err == nil && minor == 0 {
		if t, ok := typed.(interface{ APILifecycleRemoved() (int, int) }); ok {
			_, minor = t.APILifecycleRemoved()
		}
		if t, ok := typed.(interface {
			APILifecycleReplacement() schema.GroupVersionKind
		}); ok {
			successor = t.APILifecycleReplacement().GroupVersion().String()
		}
	}
	switch {
	case gvk.Kind == "PodSecurityPolicy":
		return minor, "Leave it out, and label the Namespace for Pod Security admission."
	case successor != "":
		return minor, "Move it to " + successor + "; its fields may differ."
	default:
		return minor, "Use a version that `kubectl api-resources` lists."
	}
}

// untypedRemoval knows the removals for which client-go has no type.
func untypedRemoval(gvk schema.GroupVersionKind) (minor int, successor string) {
	switch apiVersion := gvk.GroupVersion().String(); {
	case gvk.Kind == "PodSecurityPolicy" && apiVersion == "extensions/v1beta1":
		return 16, ""
	case gvk.Kind == "PodSecurityPolicy" && apiVersion == "policy/v1beta1":
		return 25, ""
	case slices.Contains([]string{"apiextensions.k8s.io/v1beta1", "apiregistration.k8s.io/v1beta1"}, apiVersion):
		return 22, gvk.Group + "/v1"
	case apiVersion == "autoscaling/v2beta1":
		return 25, "autoscaling/v2"
	case apiVersion == "autoscaling/v2beta2":
		return 26, "autoscaling/v2"
	case gvk.Kind == "PriorityClass" && apiVersion == "scheduling.k8s.io/v1beta1":
		return 22, "scheduling.k8s.io/v1"
	default:
		return 0, ""
	}
}
