package fleet

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
)

// RollBack marks a set to stay at a revision until there is one after latest. A mark leaves the spec
// alone, which a GitOps tool would put back, and the sources too, which may be someone else's.
func RollBack(ctx context.Context, writer client.Writer, set *v1alpha1.AddonSet, latest, to int64) error {
	before := set.DeepCopy()
	if to == latest {
		delete(set.Annotations, v1alpha1.AnnotationRollbackTo)
		delete(set.Annotations, v1alpha1.AnnotationRollbackFrom)
	} else {
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1alpha1.AnnotationRollbackTo, strconv.FormatInt(to, 10))
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1alpha1.AnnotationRollbackFrom, strconv.FormatInt(latest, 10))
	}
	return patchSet(ctx, writer, set, before)
}

// marked reads one of those marks. One that is no number reads as 0, which is no revision.
func marked(set *v1alpha1.AddonSet, key string) (number int64, is bool) {
	text, is := set.Annotations[key]
	number, _ = strconv.ParseInt(text, 10, 64)
	return number, is
}

// target returns the revision that the clusters should have, and keeps the marks true.
func (t *turn) target(ctx context.Context) (int64, error) {
	to, held := marked(t.set, v1alpha1.AnnotationRollbackTo)
	from, dated := marked(t.set, v1alpha1.AnnotationRollbackFrom)
	switch {
	case !held && !dated:
		return t.latest(), nil
	case held && from >= t.latest():
		return to, nil
	case !held || dated:
		to = t.latest() // A newer change has ended the rollback.
	}
	return to, t.written.note(t.set, RollBack(ctx, t.client, t.set, t.latest(), to))
}

// PickRevision checks a revision to go back to. For 0 it picks the last good one before the current.
func PickRevision(set *v1alpha1.AddonSet, wanted int64) (int64, error) {
	status := set.Status
	if wanted == 0 && status.LastGoodRevision < status.Revision {
		wanted = status.LastGoodRevision
	}
	for _, entry := range slices.Backward(status.History) {
		if entry.Revision == wanted || (wanted == 0 && entry.Revision < status.Revision && entry.Rollout == v1alpha1.RolloutComplete) {
			return entry.Revision, nil
		}
	}
	switch {
	case len(status.History) == 0:
		return 0, fmt.Errorf("set %s has no revision yet", set.Name)
	case wanted == 0:
		return 0, fmt.Errorf("set %s has no good revision before %d", set.Name, status.Revision)
	}
	return 0, fmt.Errorf("set %s has no revision %d", set.Name, wanted)
}
