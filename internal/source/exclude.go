package source

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/object"
)

// skip moves each object for which there is a reason to Skipped.
func (r *renderer) skip(reasonFor func(*object.Object) string) {
	r.out.Objects = slices.DeleteFunc(r.out.Objects, func(o *object.Object) bool {
		reason := reasonFor(o)
		if reason != "" {
			r.placeholders.unmaskAll(o)
			r.out.Skipped = append(r.out.Skipped, object.Skipped{Object: o, Reason: reason})
		}
		return reason != ""
	})
}

func (r *renderer) excluded(o *object.Object) string {
	if len(r.excludes) > 0 && r.excludes.dropsObject(o.ID(), r.within(o.Pos), r.releaseNamespace()) {
		return "it is excluded"
	}
	return ""
}

// choose skips what is left out on purpose. It follows the patches, so that
// one of them can change an annotation that decides it.
func (r *renderer) choose() {
	r.skip(r.excluded)
	r.skip(r.idleHook)
	r.skip(newOpenShift(r.spec.OpenShift).rejects)
	for i, e := range r.excludes {
		if !e.used && !r.failed() {
			r.Warn(r.at("exclude", strconv.Itoa(i)), "this exclude matches nothing", "Check its spelling, or remove it.")
		}
	}
}

// idleHook returns the reason to skip a hook that no install or upgrade runs, or "".
// It holds for every format, because a chart may have been rendered beforehand.
func (r *renderer) idleHook(o *object.Object) string {
	var idle []string
	runs := false
	for _, event := range object.HelmEvents(o.Object) {
		switch event.Action {
		case object.HelmInstall, object.HelmUpgrade:
			runs = true
		case "":
			// Helm drops these from its output. Elsewhere it is a leftover, such as Helm 2's crd-install on a CRD.
			if r.format == chartFormat {
				return "Helm does not know its hook " + event.Name
			}
		default:
			idle = append(idle, string(event.Action))
		}
	}
	if runs || len(idle) == 0 {
		return ""
	}
	slices.Sort(idle)
	return "it is a Helm " + strings.Join(slices.Compact(idle), " and ") + " hook"
}

type exclude struct {
	file, kind, namespace, name wildcard
	used                        bool
}

type excludes []*exclude

func (r *renderer) readExcludes() excludes {
	var all excludes
	for _, e := range r.spec.Exclude {
		if e.File != "" {
			e.File = path.Clean(e.File)
		}
		all = append(all, &exclude{file: newWildcard(e.File), kind: newWildcard(e.Kind), namespace: newWildcard(e.Namespace), name: newWildcard(e.Name)})
	}
	return all
}

// dropsFile reports whether a file or folder is excluded whatever it holds.
func (es excludes) dropsFile(file string) bool {
	return es.mark(func(e *exclude) bool {
		return e.kind == wildcard{} && e.namespace == wildcard{} && e.name == wildcard{} && e.covers(file)
	})
}

func (es excludes) dropsObject(id object.ID, file, defaultNamespace string) bool {
	return es.mark(func(e *exclude) bool {
		namespace := id.Namespace
		// A namespace alone must not match what names none, which may be at cluster scope.
		if namespace == "" && (e.kind != wildcard{} || e.name != wildcard{}) {
			namespace = defaultNamespace
		}
		return e.kind.matches(id.Kind) && e.namespace.matches(namespace) && e.name.matches(id.Name) && e.covers(file)
	})
}

// mark asks every exclude, so that one that overlaps another counts as used.
func (es excludes) mark(matches func(*exclude) bool) (found bool) {
	for _, e := range es {
		if matches(e) {
			e.used, found = true, true
		}
	}
	return found
}

// covers matches the path or base name of a file, or of a folder above it.
func (e *exclude) covers(file string) bool {
	for !e.file.matches(file) && !e.file.matches(path.Base(file)) {
		slash := strings.LastIndexByte(file, '/')
		if slash <= 0 {
			return false
		}
		file = file[:slash]
	}
	return true
}

// wildcard is text in which * stands for anything. The zero value matches everything.
type wildcard struct{ pattern *regexp.Regexp }

func newWildcard(text string) wildcard {
	if text == "" {
		return wildcard{}
	}
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD"))
	return wildcard{regexp.MustCompile("^" + strings.ReplaceAll(quoted, `\*`, ".*") + "$")}
}

func (w wildcard) matches(text string) bool { return w.pattern == nil || w.pattern.MatchString(text) }
