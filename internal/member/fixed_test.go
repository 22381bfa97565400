package member_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/member"
)

func TestNoClusterCanTakeAnothersUniqueName(t *testing.T) {
	long := strings.Repeat("n", 63)
	seen := map[string]bool{}
	for _, entry := range [][2]string{{"a-b", "c"}, {"a", "b-c"}, {"a", "b.c"}, {long, "x"}, {long, "y"}, {"a", long}} {
		facts := member.Of(nil, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace: entry[0], Name: entry[1], Labels: map[string]string{v1alpha1.LabelCluster: "true"},
			Annotations: map[string]string{v1alpha1.AnnotationFact + "namespace": "a-b", v1alpha1.AnnotationFact + "uniqueName": "a-b.c", v1alpha1.AnnotationFact + "name": "c"},
		}}).Facts
		name := facts["uniqueName"]
		if facts["namespace"] != entry[0] || seen[name] || len(validation.IsValidLabelValue(name)) > 0 {
			t.Errorf("%s has the facts %v", entry, facts)
		}
		seen[name] = true
	}
	if !seen["a-b.c"] || !seen["a.b-c"] {
		t.Errorf("the names are %v", seen)
	}
}
