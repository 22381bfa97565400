package apply

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
)

// withAccount makes a pod template lose the ServiceAccount that its manifest has dropped.
// The server fills in serviceAccountName and its old alias from each other, so no longer stating one would change nothing.
func (u *update) withAccount(ctx context.Context, body map[string]any) (map[string]any, *outcome.Blocker) {
	it, pod := u.it, object.PodSpecPath(u.it.ID.Type())
	name, alias := slices.Concat(pod, []string{"serviceAccountName"}), slices.Concat(pod, []string{"serviceAccount"})
	if pod == nil || it.ID.Is(object.Pod) || object.Map(body, pod...) == nil || object.String(body, name...) != "" {
		return body, nil
	}
	managed := it.Live.Managed()
	holders := slices.Concat(managed.Holders(object.Fields(name...)), managed.Holders(object.Fields(alias...)))
	if len(holders) == 0 || slices.ContainsFunc(holders, func(holder string) bool { return holder != it.Manager() }) {
		return body, nil
	}
	if b := u.applier.reread(ctx, it); b != nil {
		return nil, b
	}
	wanted := object.String(body, alias...)
	if object.String(it.Live.Content, name...) == wanted {
		return body, nil
	}
	body = runtime.DeepCopyJSON(body)
	for _, path := range [][]string{name, alias} {
		_ = unstructured.SetNestedField(body, wanted, path...) // Its parent is a mapping.
	}
	return body, nil
}
