package render

import (
	"cmp"
	"regexp"
	"strconv"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

var imageVersion = regexp.MustCompile(`(?::[^:/@]*)?(?:@[^/]*)?$`)

// changeImages looks at the containers of every kind, as Kustomize does.
func (r *renderer) changeImages() {
	for i, image := range r.spec.Images {
		at := r.at("images", strconv.Itoa(i))
		for _, field := range []*string{&image.Name, &image.NewName, &image.NewTag, &image.Digest} {
			var err error
			*field, err = r.env.Values.Expand(*field)
			if err != nil {
				r.Errors.Note(diag.From(err).Within(at, ""))
				return
			}
		}
		used := false
		for _, o := range r.out.Objects {
			used = changeImage(o, image) || used
		}
		if !used && !r.failed() {
			r.Warn(at, "no container has this image", "Compare its name with the output of `garboard images`, or remove it.")
		}
	}
}

func changeImage(o *object.Object, image v1alpha1.Image) (used bool) {
	if o.ID().Is(object.CRD) {
		return false
	}
	object.EachString(o.Object, func(at object.Trail, text string) any {
		if len(at) < 3 || at[len(at)-1].Key != "image" || (at[len(at)-3].Key != "containers" && at[len(at)-3].Key != "initContainers") {
			return nil
		}
		version := imageVersion.FindString(text)
		if text[:len(text)-len(version)] != image.Name {
			return nil
		}
		used = true
		stated := ""
		if image.NewTag != "" {
			stated = ":" + image.NewTag
		}
		if image.Digest != "" {
			stated += "@" + image.Digest
		}
		return cmp.Or(image.NewName, image.Name) + cmp.Or(stated, version)
	})
	return used
}
