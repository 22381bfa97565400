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
)

// restartKey returns the key of the digests that restart pods. Without one, a password could be guessed from a pod.
func (a *attempt) restartKey(objects []*object.Object, usesSecrets bool, findings *diag.Findings) string {
	hasSecret := slices.ContainsFunc(objects, func(o *object.Object) bool { return o.ID().Is(object.Secret) })
	if !a.RestartOnChange || (!hasSecret && !usesSecrets) {
		return ""
	}
	if err := a.openStore(); err != nil {
		findings.Errors.Note(diag.From(err).Within(a.Position("restartOnChange"), ""))
		return ""
	}
	return a.store.EnsureSalt()
}

// markRestarts puts into each pod template a digest of the add-on's ConfigMaps and Secrets that it uses.
func markRestarts(addon plan.Addon, key string) {
	objects, mask := addon.Objects, addon.Mask
	placed := func(o *object.Object) object.ID {
		id := o.ID()
		id.Namespace = cmp.Or(id.Namespace, addon.Namespace, "default")
		return id
	}
	configs := map[object.ID]*object.Object{}
	for _, o := range objects {
		if (o.ID().Is(object.ConfigMap) || o.ID().Is(object.Secret)) && (configs[placed(o)] == nil || !isHook(o)) {
			configs[placed(o)] = o
		}
	}
	for _, o := range objects {
		if !prune.RollsOut(o.ID()) {
			continue
		}
		var used []map[string][]byte
		// A running pod has no more use for the login that pulled its image.
		pod := object.Fields("imagePullSecrets").Without(object.Map(o.Object, "spec", "template", "spec"))
		for _, id := range plan.Used(placed(o).Namespace, pod) {
			if config := configs[id]; config != nil {
				used = append(used, filesOf(config))
			}
		}
		if len(used) == 0 {
			continue
		}
		mac := hmac.New(sha256.New, []byte(key))
		_ = json.NewEncoder(mac).Encode(used) // It is plain data.
		digest := fmt.Sprintf("%.16x", mac.Sum(nil))
		if metadata := object.Map(o.Object, "spec", "template", "metadata"); metadata != nil && metadata["annotations"] == nil {
			delete(metadata, "annotations")
		}
		_ = unstructured.SetNestedField(o.Object, digest, "spec", "template", "metadata", "annotations", object.AnnotationConfig) // Planning reports what is no mapping.
		if mask != nil && mask.Public[o.ID()] != nil {
			mask.Public[o.ID()][digest] = true
		}
	}
}

// filesOf returns what a pod gets from a ConfigMap or a Secret, however the manifest spells it.
func filesOf(o *object.Object) map[string][]byte {
	encoded, plain := "binaryData", "data"
	if o.ID().Is(object.Secret) {
		encoded, plain = "data", "stringData"
	}
	files := map[string][]byte{}
	for key, text := range decoded(object.Map(o.Object, encoded)) {
		files[key] = []byte(text)
	}
	for key := range object.Map(o.Object, plain) {
		files[key] = []byte(object.String(o.Object, plain, key))
	}
	return files
}
