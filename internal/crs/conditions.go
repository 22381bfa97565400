package crs

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/internal/object"
)

const (
	conditionApplied = "ResourcesApplied"
	// Repairing is its message when it is true, and drift is repaired on every cluster.
	Repairing = "drift is repaired"
)

// Reason is why a set is not applied, as the standard conditions and Cluster API's older ones spell it.
type Reason struct{ standard, older, severity string }

// The reasons that Cluster API gives.
var (
	NotApplied      = Reason{"NotApplied", "ApplyFailed", "Warning"}
	WrongSecretType = Reason{"WrongSecretType", "WrongSecretType", "Warning"}
	Unreadable      = Reason{"InternalError", "RetrievingResourceFailed", "Warning"}
	Unreachable     = Reason{"InternalError", "RemoteClusterClientFailed", "Error"}
	BadSelector     = Reason{"InternalError", "ClusterMatchFailed", "Warning"}
)

// UnderWay is NotApplied while nothing is wrong, which the older conditions tell by their severity.
var UnderWay = Reason{NotApplied.standard, NotApplied.older, "Info"}

// Fault is a Reason, with the particulars that Cluster API leaves to its log.
type Fault struct {
	Reason
	Message string
}

// conditionPaths returns where the set's version keeps the standard conditions, and the older ones.
func (s Set) conditionPaths() (standard, older []string) {
	if s.GroupVersionKind().Version == "v1beta1" {
		return []string{"status", "v1beta2", "conditions"}, []string{"status", "conditions"}
	}
	return []string{"status", "conditions"}, []string{"status", "deprecated", "v1beta1", "conditions"}
}

func (s Set) applied(path []string) map[string]any {
	for _, condition := range object.Maps(s.Object, path...) {
		if condition["type"] == conditionApplied {
			return condition
		}
	}
	return nil
}

// Applied returns the status and message of ResourcesApplied. They are empty if it is not set.
func (s Set) Applied() (status, message string) {
	_, older := s.conditionPaths() // Every release has these.
	return object.String(s.applied(older), "status"), object.String(s.applied(older), "message")
}

// Progressing reports whether ResourcesApplied is false only because the work is UnderWay.
func (s Set) Progressing() bool {
	_, older := s.conditionPaths()
	return object.String(s.applied(older), "severity") == UnderWay.severity
}

// SetApplied sets ResourcesApplied in both forms, to True if fault is nil. It reports whether that changed anything.
func (s Set) SetApplied(fault *Fault) bool {
	before := s.DeepCopy().Object["status"]
	standard := map[string]any{"status": "True", "reason": "Applied", "message": "", "observedGeneration": s.GetGeneration()}
	older := map[string]any{"status": "True"}
	if s.Repairs() {
		standard["message"], older["message"] = Repairing, Repairing
	}
	if fault != nil {
		standard["status"], standard["reason"], standard["message"] = "False", fault.standard, fault.Message
		older = map[string]any{"status": "False", "reason": fault.older, "severity": fault.severity, "message": fault.Message}
	} else {
		_ = unstructured.SetNestedField(s.Object, s.GetGeneration(), "status", "observedGeneration") // Status is a mapping.
	}
	standardPath, olderPath := s.conditionPaths()
	s.setCondition(standardPath, standard)
	s.setCondition(olderPath, older)
	return !reflect.DeepEqual(before, s.Object["status"])
}

func (s Set) setCondition(path []string, condition map[string]any) {
	since, all := "", object.List(s.Object, path...)
	if last := s.applied(path); last["status"] == condition["status"] {
		since = object.String(last, "lastTransitionTime")
	}
	condition["type"], condition["lastTransitionTime"] = conditionApplied, cmp.Or(since, time.Now().UTC().Format(time.RFC3339))
	if i := slices.IndexFunc(object.Maps(s.Object, path...), func(c map[string]any) bool { return c["type"] == conditionApplied }); i >= 0 {
		all[i] = condition
	} else {
		_ = unstructured.SetNestedSlice(s.Object, append(all, condition), path...)
	}
}
