package render

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render/kustomize"
)

// decrypt returns a file's plain text, which is empty after an error, and whether the file was encrypted.
func (r *renderer) decrypt(name string, data []byte) (plain []byte, encrypted bool) {
	if r.env.Decrypt == nil {
		return data, false
	}
	plain, err := r.env.Decrypt(name, data)
	if err != nil {
		r.Errors.Note(diag.From(err))
	}
	return plain, !bytes.Equal(plain, data)
}

// asTemplateText keeps a password that holds {{ from being run.
func asTemplateText(data []byte) []byte {
	return bytes.ReplaceAll(data, []byte("{{"), []byte(`{{"{{"}}`))
}

// loadKustomization decrypts what Kustomize reads. Where an object may be meant to hold ciphertext,
// the files of generators stay as they are: one that should not have is refused later, and the opposite would be a leak.
func (r *renderer) loadKustomization(ctx context.Context, patches []kustomize.Patch) []*object.Object {
	allows := slices.ContainsFunc(patches, func(p kustomize.Patch) bool {
		text, _ := p.MarshalJSON() // It came from YAML.
		return mentionsAllowance(text)
	})
	tooLate := false
	decryptedData := false
	r.tree.Decrypt = func(name string, data []byte, isManifest bool) []byte {
		if mentionsAllowance(data) && !allows {
			allows, tooLate = true, decryptedData
		}
		if allows && !isManifest {
			return data
		}
		plain, encrypted := r.decrypt(name, data)
		decryptedData = decryptedData || encrypted && !isManifest
		return plain
	}
	excluded := func(o *object.Object) bool { return r.excluded(o) != "" }
	out := kustomize.Build(ctx, r.tree, r.inflate, excluded, &r.Findings)
	if tooLate && !r.failed() {
		r.out.Generated = nil
		out = kustomize.Build(ctx, r.tree, r.inflate, excluded, &r.Findings)
	}
	r.out.LocalSecrets = out.LocalSecrets
	if r.spec.Raw {
		r.out.Files = out.Files
	}
	r.traceCiphertext(out.Objects, nil, out.Files)
	return out.Objects
}

func mentionsAllowance(data []byte) bool {
	// A JSON patch writes the slash as ~1.
	_, name, _ := strings.Cut(manifest.AnnotationAllowCiphertext, "/")
	return bytes.Contains(data, []byte(name))
}
