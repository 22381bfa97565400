package object

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// LabelSelector reads matchLabels and matchExpressions, and reports whether they are valid. With neither, it selects everything.
func LabelSelector(content map[string]any) (labels.Selector, bool) {
	var stated metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, &stated) != nil {
		return nil, false
	}
	selector, err := metav1.LabelSelectorAsSelector(&stated)
	return selector, err == nil
}
