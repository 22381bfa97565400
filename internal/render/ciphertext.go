package render

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render/helm"
)

// refuseCiphertext judges objects as they would be applied, and so covers every way by which a value gets into one.
func (r *renderer) refuseCiphertext() {
	r.keepSound(func(o *object.Object) {
		if found := unwantedCiphertext(o); len(found) > 0 {
			r.Fail(o.At(found[0].path...), o.ID().String()+" holds a value that is "+found[0].what,
				found[0].hint+" If the object is meant to hold it, annotate the object with "+manifest.AnnotationAllowCiphertext+`: "true".`)
		}
		// It speaks to this check only.
		delete(object.Map(o.Object, "metadata", "annotations"), manifest.AnnotationAllowCiphertext)
	})
}

// unwantedCiphertext passes over a CRD, whose text only describes values.
func unwantedCiphertext(o *object.Object) []ciphertext {
	if manifest.MayHoldCiphertext(o.Object) || o.ID().Is(object.CRD) {
		return nil
	}
	return ciphertextIn(o.Object)
}

// traceCiphertext places each object that is about to be refused where its ciphertext was written.
// That is the file to decrypt, and the kustomization or template that read it is not.
func (r *renderer) traceCiphertext(objects, layers []*object.Object, files []manifest.File) {
	for _, o := range objects {
		found := unwantedCiphertext(o)
		if len(found) == 0 || r.excluded(o) != "" {
			continue
		}
		if pos, ok := found[0].writtenAt(layers, files); ok && pos.File != o.Pos.File {
			o.Pos, o.Locate = pos, nil
		}
	}
}

func (c ciphertext) writtenAt(layers []*object.Object, files []manifest.File) (diag.Position, bool) {
	for _, layer := range slices.Backward(layers) {
		for _, found := range ciphertextIn(layer.Object) {
			if found.text == c.text {
				return layer.At(found.path...), true
			}
		}
	}
	for _, file := range files {
		if before, _, found := bytes.Cut(file.Data, []byte(c.text)); found {
			return diag.Position{File: file.Name, Line: 1 + bytes.Count(before, []byte("\n"))}, true
		}
	}
	return diag.Position{}, false
}

// checkChartValues refuses ciphertext in the values that the objects do not show. The chart
// may have hashed it, or taken an encrypted false for true.
func (r *renderer) checkChartValues(release helm.Release, out helm.Output) {
	encrypted := ciphertextIn(out.Merged)
	if len(encrypted) == 0 || r.failed() {
		return
	}
	shown := map[string]bool{}
	for _, o := range out.Objects {
		for _, found := range ciphertextIn(o.Object) {
			shown[found.text] = true
		}
	}
	for _, found := range encrypted {
		if shown[found.text] {
			continue
		}
		pos, ok := found.writtenAt(release.Layers, out.Files)
		if !ok {
			pos = release.WhereSet(found.path)
		}
		r.Fail(pos, "the value "+strings.Join(found.path, ".")+" is "+found.what, found.hint)
		return
	}
}

// marker is text that stands in for content which is not at hand.
type marker struct {
	// start is what the text starts with. It is much cheaper to look for than pattern.
	start   string
	pattern *regexp.Regexp
	// what completes "the value is".
	what, hint string
}

var markers = []marker{
	{
		start: "ENC[AES256_GCM,", pattern: regexp.MustCompile(`ENC\[AES256_GCM,data:[\w+/=]*(?:,\w+:[\w+/=]+)+\]`),
		what: "encrypted with SOPS", hint: "Decrypt it first.",
	},
	{
		start: "\x00GITCRYPT\x00", pattern: regexp.MustCompile(`^\x00GITCRYPT\x00(?s:.{0,12})`),
		what: "encrypted with git-crypt", hint: "Run `git-crypt unlock` in a checkout, and name that as the source.",
	},
	{
		start: "version https://git-lfs.", pattern: regexp.MustCompile(`^version https://git-lfs\.\S+\s+oid sha256:\w+`),
		what: "a Git LFS pointer", hint: "Run `git lfs pull` in a checkout, and name that as the source.",
	},
}

// ciphertext is one occurrence of a marker.
type ciphertext struct {
	marker
	text string
	// path leads to the string that holds it.
	path []string
}

// ciphertextIn returns what the strings in a value hold, in a fixed order.
func ciphertextIn(value any) (found []ciphertext) {
	below := func(step string, inner []ciphertext) {
		for _, c := range inner {
			c.path = slices.Concat([]string{step}, c.path)
			found = append(found, c)
		}
	}
	switch value := value.(type) {
	case string:
		return findCiphertext(value, maxEncodings)
	case []any:
		for i, item := range value {
			below(strconv.Itoa(i), ciphertextIn(item))
		}
	case map[string]any:
		for key, child := range value {
			below(key, ciphertextIn(child))
		}
		slices.SortStableFunc(found, func(a, b ciphertext) int { return strings.Compare(a.path[0], b.path[0]) })
	}
	return found
}

const (
	// The password in a registry's Secret is in base64 twice.
	maxEncodings = 2
	// minEncoded is the length in base64 of the shortest marker.
	minEncoded = 28
)

// findCiphertext looks at text, and through so many layers of base64.
func findCiphertext(text string, encodings int) (found []ciphertext) {
	for _, m := range markers {
		if !strings.Contains(text, m.start) {
			continue
		}
		for _, span := range m.pattern.FindAllStringIndex(text, -1) {
			if match := text[span[0]:span[1]]; !isExample(text[:span[0]], match) {
				found = append(found, ciphertext{marker: m, text: match})
			}
		}
	}
	if encodings == 0 || len(text) < minEncoded {
		return found
	}
	for run := range strings.FieldsFuncSeq(text, endsBase64) {
		if len(run) >= minEncoded {
			decoded, _ := base64.RawStdEncoding.DecodeString(run) // The part before a fault will do.
			found = append(found, findCiphertext(string(decoded), encodings-1)...)
		}
	}
	return found
}

// endsBase64 lets line breaks pass, because Kustomize wraps long values.
func endsBase64(r rune) bool {
	letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	return !letter && (r < '/' || r > '9') && r != '+' && r != '\n' && r != '\r'
}

var (
	// SOPS writes a nonce of 32 bytes and a tag of 16.
	genuineSOPS = regexp.MustCompile(`,iv:[^,]{44},tag:[^,]{24},`)
	inSentence  = regexp.MustCompile("(?:[\\pL.,]\\s|`)$")
)

// isExample recognizes documentation: SOPS cannot have written the match, and it stands in a sentence.
func isExample(before, match string) bool {
	return !genuineSOPS.MatchString(match) && inSentence.MatchString(before[max(0, len(before)-8):])
}
