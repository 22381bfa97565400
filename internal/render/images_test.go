package render_test

import (
	"strings"
	"testing"

	"garboard.dev/garboard/test/remote"
)

func TestImagesChangeAsInKustomize(t *testing.T) {
	pod := remote.Tree{"app/a.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {initContainers: [{image: 'host:5000/app:1@sha256:aa'}], containers: [{image: 'host:5000/app-two'}]}}"}
	for image, want := range map[string]string{
		"{name: 'host:5000/app', newName: mirror/app}":                `"containers":[{"image":"host:5000/app-two"}],"initContainers":[{"image":"mirror/app:1@sha256:aa"}]`,
		"{name: 'host:5000/app', newTag: '${vars.n}'}":                `"host:5000/app:3"`,
		"{name: 'host:5000/app-two', newTag: v2, digest: 'sha256:b'}": `"host:5000/app-two:v2@sha256:b"`,
		"{name: app, newTag: v2}":                                     "no container has this image",
	} {
		t.Chdir(t.TempDir())
		if got := rendered(t, "images: ["+image+"]", pod); !strings.Contains(got, want) {
			t.Errorf("%s: got\n%s\nwant %s", image, got, want)
		}
	}
}
