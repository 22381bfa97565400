package render

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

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
	if len(r.excludes) > 0 && r.excludes.dropsObject(o.ID(), r.tree.Within(o.Pos), r.namespace()) {
		return "it is excluded"
	}
	return ""
}

// choose skips what is left out on purpose. It follows the patches, so that
// one of them can change an annotation that decides it.
func (r *renderer) choose() {
	r.skip(r.excluded)
	r.skip(r.unknownHook)
	r.skip(newOpenShift(r.spec.OpenShift).rejects)
	r.skip(r.otherMajorVersion)
	for i, e := range r.excludes {
		if !e.used && !r.failed() {
			r.Warn(r.at("exclude", strconv.Itoa(i)), "this exclude matches nothing", "Check its spelling, or remove it.")
		}
	}
}

// unknownHook returns the reason to skip what Helm drops from a chart's output, or "".
// Elsewhere such an annotation is a leftover, such as Helm 2's crd-install on a CRD.
func (r *renderer) unknownHook(o *object.Object) string {
	for _, event := range object.HelmEvents(o.Object) {
		if event.Action == "" && r.tree.Format == source.Chart {
			return "Helm does not know its hook " + event.Name
		}
	}
	return ""
}

type exclude struct {
	file, kind, namespace, name wildcard
	used                        bool
}

type excludes []*exclude

func newExcludes(stated []v1alpha1.Exclude) excludes {
	var all excludes
	for _, e := range stated {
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
			e.used = true
			found = true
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

const (
	includePrefix          = "include.release.openshift.io/"
	excludePrefix          = "exclude.release.openshift.io/"
	capabilityAnnotation   = "capability.openshift.io/name"
	featureSetAnnotation   = "release.openshift.io/feature-set"
	featureGateAnnotation  = "release.openshift.io/feature-gate"
	majorVersionAnnotation = "release.openshift.io/major-version"

	kindFeatureGate object.Kind = "FeatureGate.config.openshift.io"
)

// openShift chooses manifests as OpenShift's cluster version operator does.
type openShift struct {
	v1alpha1.OpenShift
	stated bool
}

// newOpenShift has defaults, because variants of one object cannot all be
// applied. Without options it keeps the objects that name no profile.
func newOpenShift(options *v1alpha1.OpenShift) *openShift {
	s := &openShift{OpenShift: *cmp.Or(options, &v1alpha1.OpenShift{}), stated: options != nil}
	s.Profile = cmp.Or(s.Profile, "self-managed-high-availability")
	s.FeatureSet = cmp.Or(s.FeatureSet, "Default")
	return s
}

// rejects returns the reason to skip an object, or "".
func (s *openShift) rejects(o *object.Object) string {
	annotations := object.Map(o.Object, "metadata", "annotations")
	if len(annotations) == 0 && !s.stated {
		return ""
	}
	sets, gates := listIn(annotations, featureSetAnnotation, ","), listIn(annotations, featureGateAnnotation, ",")
	switch {
	case s.Exclude != "" && annotations[excludePrefix+s.Exclude] == "true":
		return "it is excluded for " + s.Exclude
	case annotations[includePrefix+s.Profile] != "true" && (s.stated || namesProfile(annotations)):
		return "it is not in the profile " + s.Profile
	case len(sets) > 0 && len(gates) > 0:
		return "it has both a feature set and a feature gate"
	}
	return cmp.Or(s.rejectsSets(sets), s.rejectsGates(gates), s.rejectsCapabilities(listIn(annotations, capabilityAnnotation, "+")))
}

func (s *openShift) rejectsSets(sets []string) string {
	known := []string{s.FeatureSet, "Default", "TechPreviewNoUpgrade", "DevPreviewNoUpgrade", "CustomNoUpgrade", "OKD"}
	for _, set := range sets {
		if !slices.Contains(known, set) {
			return "it names the unknown feature set " + set
		}
	}
	if len(sets) > 0 && !slices.Contains(sets, s.FeatureSet) {
		return "it is for the feature set " + strings.Join(sets, " or ")
	}
	return ""
}

func (s *openShift) rejectsGates(gates []string) string {
	for _, gate := range gates {
		name, wantOff := strings.CutPrefix(gate, "-")
		switch on := slices.Contains(s.FeatureGates, name); {
		case on && wantOff:
			return "it needs the feature gate " + name + " to be off"
		case !on && !wantOff:
			return "it needs the feature gate " + name
		}
	}
	return ""
}

func (s *openShift) rejectsCapabilities(needed []string) string {
	for _, capability := range needed {
		if s.Capabilities != nil && !slices.Contains(*s.Capabilities, capability) {
			return "it needs the capability " + capability
		}
	}
	return ""
}

// otherMajorVersion returns the reason to skip an object that is not for the cluster's major version of OpenShift, or "".
// Its annotation lists the versions that it is for, or with a minus those that it is not for.
func (r *renderer) otherMajorVersion(o *object.Object) string {
	versions := listIn(object.Map(o.Object, "metadata", "annotations"), majorVersionAnnotation, ",")
	if len(versions) == 0 {
		return ""
	}
	if !o.ID().Is(object.CRD) && !o.ID().Is(kindFeatureGate) {
		return "only a CRD or a FeatureGate can name a major version"
	}
	onlyExcludes := true
	for _, version := range versions {
		number, excluded := strings.CutPrefix(version, "-")
		if strings.Trim(number, "0123456789") != "" || number == "" || excluded && slices.Contains(versions, number) {
			return "its list of major versions is malformed"
		}
		onlyExcludes = onlyExcludes && excluded
	}
	version, err := r.env.Values.Fact("openShiftVersion")
	if err != nil {
		r.Errors.Note(diag.From(err).Within(o.At("metadata", "annotations", majorVersionAnnotation), o.ID().String()+" is only for some versions of OpenShift: "))
		return "the version of OpenShift is not known"
	}
	major, _, _ := strings.Cut(version, ".")
	if slices.Contains(versions, major) || onlyExcludes && !slices.Contains(versions, "-"+major) {
		return ""
	}
	return "it is not for OpenShift " + major
}

func namesProfile(annotations map[string]any) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(annotations)), func(key string) bool { return strings.HasPrefix(key, includePrefix) })
}

func listIn(annotations map[string]any, key, separator string) []string {
	var items []string
	for item := range strings.SplitSeq(object.String(annotations, key), separator) {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}
