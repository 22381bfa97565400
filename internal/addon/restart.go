package addon

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/prune"
	"garboard.dev/garboard/internal/redact"
)

// restartKey returns the key of the digests that restart pods. Without one, a password could be guessed from a pod.
func (a *attempt) restartKey(objects []*object.Object, findings *diag.Findings) string {
	hasSecret := slices.ContainsFunc(objects, func(o *object.Object) bool { return o.ID().Is(object.Secret) })
	if !a.RestartOnChange || (!hasSecret && len(a.hidden) == 0 && a.secretUIDs == "" && a.Secret == "") {
		return ""
	}
	if err := a.openStore(); err != nil {
		findings.Errors.Note(diag.From(err).Within(a.Position("restartOnChange"), ""))
		return ""
	}
	return a.store.EnsureSalt()
}

// markRestarts puts into each pod template a digest of the add-on's ConfigMaps and Secrets that it uses.
func (a *attempt) markRestarts(objects []*object.Object, key string, mask *redact.Mask) {
	placed := func(o *object.Object) object.ID {
		id := o.ID()
		id.Namespace = cmp.Or(id.Namespace, a.namespace())
		return id
	}
	configs := map[object.ID]map[string]any{}
	for _, o := range objects {
		if o.ID().Is(object.ConfigMap) || o.ID().Is(object.Secret) {
			configs[placed(o)] = o.Object
		}
	}
	for _, o := range objects {
		if !prune.RollsOut(o.ID()) {
			continue
		}
		var used []any
		// A running pod has no more use for the login that pulled its image.
		pod := object.Fields("imagePullSecrets").Without(object.Map(o.Object, "spec", "template", "spec"))
		for _, id := range plan.Used(placed(o).Namespace, pod) {
			if content := configs[id]; content != nil {
				used = append(used, content["data"], content["stringData"], content["binaryData"])
			}
		}
		if len(used) == 0 {
			continue
		}
		mac := hmac.New(sha256.New, []byte(key))
		_ = json.NewEncoder(mac).Encode(used) // Planning reports what has no encoding.
		digest := fmt.Sprintf("%.16x", mac.Sum(nil))
		if metadata := object.Map(o.Object, "spec", "template", "metadata"); metadata != nil && metadata["annotations"] == nil {
			delete(metadata, "annotations")
		}
		_ = unstructured.SetNestedField(o.Object, digest, "spec", "template", "metadata", "annotations", object.AnnotationConfig) // And what is no mapping.
		if mask != nil && mask.Public[o.ID()] != nil {
			mask.Public[o.ID()][digest] = true
		}
	}
}
