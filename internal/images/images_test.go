package images_test

import (
	"strings"
	"testing"

	"garboard.dev/garboard/internal/images"
	"garboard.dev/garboard/test/fixture"
)

func TestImagesOfAnObject(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	pod := func(container string) string { return "{kind: Pod, spec: {containers: [" + container + "]}}" }
	for name, c := range map[string]struct{ object, want string }{
		"containers":        {"{kind: Pod, spec: {initContainers: [{image: busybox}], containers: [{image: 'a/b:1'}, {image: 'a/b:1'}]}}", "a/b:1 busybox"},
		"a port and digest": {pod("{image: 'mirror:5000/app:1" + digest + "'}"), "mirror:5000/app:1" + digest},
		"a volume":          {"{kind: Pod, spec: {volumes: [{image: {reference: 'example.com/data:1'}}]}}", "example.com/data:1"},
		"arguments":         {pod("{args: ['--reloader=example.com/reload:v1', '--solver-image=solver:2', --engine-image, 'next:3', 'db:5432']}"), "example.com/reload:v1 next:3 solver:2"},
		"variables":         {pod("{env: [{name: RELATED_IMAGE_DB, value: 'db:16'}, {name: AGENT, value: 'example.com/agent:1'}]}"), "db:16 example.com/agent:1"},
		"addresses":         {pod("{args: ['--server=db.example.com:5432', 'https://example.com/a:1', '--image-pull-policy=Always'], env: [{name: DB, value: 'db:5432'}]}"), ""},
		"a custom resource": {"{kind: Prometheus, spec: {image: 'example.com/prometheus:v3', sidecar: {image: {registry: example.com, repository: side, tag: v1}}}}", "example.com/prometheus:v3 example.com/side:v1"},
		"a ConfigMap":       {`{apiVersion: v1, kind: ConfigMap, data: {pod.yaml: "containers:\n- image: helper:1.2\n- image: {{ .Image }}\n"}}`, "helper:1.2"},
		"an injector's":     {pod("{image: auto}"), ""},
		"a Secret":          {"{apiVersion: v1, kind: Secret, stringData: {image: 'a:1'}}", ""},
		"a CRD's default":   {"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {default: {image: 'a:1'}}}", ""},
		"a label":           {"{kind: Deployment, spec: {template: {metadata: {labels: {image: web}}}, selector: {matchLabels: {image: web}}}}", ""},
	} {
		if got := strings.Join(images.Of(fixture.Content(t, c.object)), " "); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
