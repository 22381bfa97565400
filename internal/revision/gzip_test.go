package revision

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/test/remote"
)

func TestKeysExpandToFiles(t *testing.T) {
	text := []byte(named("a"))
	packed := zipped(t, text)
	chart := remote.Tree{"templates/a.yaml": named("a")}.Chart(t, "app", "1.0.0")
	half := zipped(t, make([]byte, maxSource/2+1))
	kinds := map[string]string{string(text): "text", string(packed): "packed", string(chart): "chart", string(text) + string(text): "twice"}
	type keys = map[string][]byte
	for want, stated := range map[string]keys{
		"a.yaml=text b=text c.gz=text": {"a.yaml.gz": packed, "b": packed, "c.gz": text},
		"joined=twice":                 {"joined.gz": slices.Concat(packed, packed)},
		".gz=text":                     {".gz": packed},
		"app.tgz=chart values=text":    {"app.tgz": chart, "values.gz": packed},
		"app-1.tgz=chart":              {"app-1.tar.gz": chart},
		"a.yaml=text blob=packed board.json.gz=packed kustomization.yaml=": {
			"a.yaml.gz": packed, "board.json.gz": packed, "blob": packed,
			"kustomization.yaml.gz": zipped(t, []byte("{resources: [a.yaml], configMapGenerator: [{name: b, files: [board.json.gz, blob]}]}")),
		},
		"two keys stand for the file a, of which one is gzipped": {"a": text, "a.gz": packed},
		"the key a.gz is gzipped, but damaged or cut off":        {"a.gz": packed[:len(packed)-3]},
		"the key a.gz is gzipped twice":                          {"a.gz": zipped(t, packed)},
		"the key a.gz holds gzip data that is still in base64":   {"a.gz": base64.StdEncoding.AppendEncode(nil, packed)},
		"the key b.gz expands the source to more than 32 MiB":    {"a.gz": half, "b.gz": half},
	} {
		files, err := expand(stated)
		var got []string
		for _, name := range slices.Sorted(maps.Keys(files)) {
			got = append(got, name+"="+kinds[string(files[name])])
		}
		if strings.Join(got, " ") != want && (err == nil || !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("got %v and %v, want %s", got, err, want)
		}
	}
}

func TestSetThatExpandsTooFarIsRefused(t *testing.T) {
	sources := Sources{Reader: keys{data: map[string][]byte{"a.gz": zipped(t, bytes.Repeat([]byte("#\n"), maxSource/2))}}}
	a := v1alpha1.Addon{Name: "app"}
	for i := range 20 {
		a.Alternatives = append(a.Alternatives, v1alpha1.Alternative{KubernetesVersion: fmt.Sprint("1.", i), Source: fromConfigMap("big")})
	}
	if got := take(t, sources, a).Problems.Error(); !strings.Contains(got, "expand to more than 200 MiB") {
		t.Errorf("got %q", got)
	}
}

func TestCompressingASourceIsNoChange(t *testing.T) {
	a := v1alpha1.Addon{Name: "app", Source: fromConfigMap("app")}
	plain := take(t, Sources{Reader: keys{data: map[string][]byte{"a.yaml": []byte(named("a"))}}}, a).Over(nil)
	packed := take(t, Sources{Reader: keys{data: map[string][]byte{"a.yaml.gz": zipped(t, []byte(named("a")))}}}, a).Over(nil)
	if packed == nil || packed.Supersedes(plain) {
		t.Errorf("got %v after %v", packed, plain)
	}
}
