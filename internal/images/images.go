// Package images finds the container images that objects name, without I/O.
package images

import (
	"regexp"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/object"
)

const (
	hostPattern   = `(?:[a-zA-Z0-9-]+(?:\.[a-zA-Z0-9-]+)+|localhost)(?::\d+)?`
	namePattern   = `[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*`
	tagPattern    = `:\w[\w.-]*`
	digestPattern = `@sha\d+:[0-9a-f]{64,}`
	fixedPattern  = `(?:` + tagPattern + `(?:` + digestPattern + `)?|` + digestPattern + `)`
)

var (
	// reference is all that a field named image may hold.
	reference = regexp.MustCompile(`^(?:[a-zA-Z0-9.-]+(?::\d+)?/)?` + namePattern + fixedPattern + `?$`)
	// unmistakable has a registry and a tag or digest, so it is an image wherever it stands.
	unmistakable = regexp.MustCompile(`^` + hostPattern + `/` + namePattern + fixedPattern + `$`)
	// tagged is an image where the name of its field or flag says so.
	tagged = regexp.MustCompile(`^(?:[a-zA-Z0-9.-]+(?::\d+)?/)?` + namePattern + fixedPattern + `$`)
	// embedded finds a setting in a file that a ConfigMap holds.
	embedded = regexp.MustCompile(`(?mi)image"?[ \t]*[:=][ \t]*["']?([^\s"',]+)`)
)

// Of returns the images of one object, sorted and as they are written. Besides those of its containers, these
// are the ones that it hands to an operator: in a field, an argument, a variable or a file of settings.
func Of(content map[string]any) []string {
	o := object.Object{}
	o.Object = content
	if o.ID().Is(object.CRD) || o.ID().Is(object.Secret) {
		return nil
	}
	var found finder
	for key, value := range content {
		if key != "metadata" && key != "status" {
			found.walk(key, value)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

type finder []string

// walk looks at a value, whose field, flag or variable has that name.
func (f *finder) walk(name string, value any) {
	switch value := value.(type) {
	case string:
		f.text(name, value)
	case []any:
		next := name
		for _, item := range value {
			f.walk(next, item)
			// A flag's value may be the next argument.
			next = name
			if flag, _ := item.(string); strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") {
				next = flag
			}
		}
	case map[string]any:
		if name == "image" {
			f.parts(value)
		}
		for key, below := range value {
			switch key {
			case "metadata", "selector", "matchLabels", "nodeSelector":
			case "value":
				f.walk(object.String(value, "name"), below)
			default:
				f.walk(key, below)
			}
		}
	}
}

func (f *finder) text(name, text string) {
	if strings.ContainsAny(text, "\n ") {
		for _, match := range embedded.FindAllStringSubmatch(text, -1) {
			f.addIf(tagged, match[1])
		}
		return
	}
	if flag, value, found := strings.Cut(text, "="); found {
		name, text = flag, value
	}
	switch {
	case name == "image":
		f.addIf(reference, text)
	case strings.Contains(strings.ToLower(name), "image"):
		f.addIf(tagged, text)
	default:
		f.addIf(unmistakable, text)
	}
}

// parts reads an image volume, or an image that a custom resource states as charts do.
func (f *finder) parts(image map[string]any) {
	f.addIf(reference, object.String(image, "reference"))
	joined := strings.TrimPrefix(object.String(image, "registry")+"/"+object.String(image, "repository"), "/")
	if tag := object.String(image, "tag"); tag != "" {
		joined += ":" + tag
	}
	if digest := object.String(image, "digest"); digest != "" {
		joined += "@" + digest
	}
	f.addIf(tagged, joined)
}

func (f *finder) addIf(form *regexp.Regexp, text string) {
	// Istio's injector replaces the word auto.
	if form.MatchString(text) && text != "auto" {
		*f = append(*f, text)
	}
}
