package config

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/facts"
)

const noAddonHint = "List at least one under `addons`, with a name and a source."

func (r *reader) validate() {
	file := r.file.Addons
	r.require(path{"apiVersion"}, file.APIVersion, headerHint)
	r.require(path{"kind"}, file.Kind, headerHint)
	r.variables(nil, file.Vars, file.VarsFiles, file.VarsFrom)
	r.environments()
	r.files(path{"include"}, file.Include)
	for i, text := range file.ReserveIPs {
		if ip, err := netip.ParseAddr(text); err != nil || ip.Zone() != "" {
			r.fail(path{"reserveIPs"}.index(i), fmt.Sprintf("%.60q in reserveIPs is not an IP address", text),
				"Give single addresses such as 10.96.0.10, one to an item.")
		}
	}
	whole := !r.included && len(file.Include) == 0 && !r.anyUnread(nil, "include")
	if len(file.Addons) == 0 && whole {
		r.fail(path{"addons"}, "the file lists no add-on", noAddonHint)
	}
	for i, addon := range file.Addons {
		r.addon(addonPath(i), addon)
	}
	r.names()
	if whole {
		var elsewhere []string
		if r.file.inSet {
			elsewhere = Outside(file.Addons)
		}
		checkDependencies(r.file.Entries(), elsewhere, func(_ Entry, at path, message, hint string) { r.fail(at, message, hint) })
	}
}

func addonPath(i int) path { return path{"addons"}.index(i) }

func (r *reader) addon(at path, addon v1alpha1.Addon) {
	r.sources(at, addon)
	r.variables(at, addon.Vars, addon.VarsFiles, addon.VarsFrom)
	r.placement(at, addon)
	if text := string(addon.Enabled); !slices.Contains([]string{"", "true", "false"}, text) && !facts.HasReference(text) {
		r.fail(at.key("enabled"), at.key("enabled").String()+" must be true, false or a reference", "A reference is written as in ${vars.monitoring:bool}.")
	}
	if !slices.Contains([]v1alpha1.OnConflict{"", v1alpha1.ConflictTake, v1alpha1.ConflictYield, v1alpha1.ConflictFail}, addon.OnConflict) {
		r.fail(at.key("onConflict"), fmt.Sprintf("onConflict cannot be %.60q", addon.OnConflict), "Write take, yield or fail.")
	}
	if _, ok := addon.Replace[""]; ok {
		r.fail(at.key("replace").key(""), "a placeholder in replace is empty", "Give the text to replace as the key.")
	}
	r.files(at.key("valuesFiles"), addon.ValuesFiles)
	for i, from := range addon.ValuesFrom {
		r.valuesFrom(at.key("valuesFrom").index(i), from)
	}
	for i, patch := range addon.Patches {
		if at := at.key("patches").index(i); (patch.Patch == "") == (patch.Path == "") && !r.anyUnread(at, "patch", "path") {
			r.fail(at, at.String()+" needs exactly one of patch and path", "Give the patch's text as patch, or its file as path.")
		}
	}
	for i, image := range addon.Images {
		r.require(at.key("images").index(i).key("name"), image.Name, "Name the image to change, without its tag.")
	}
	for i, exclude := range addon.Exclude {
		if at := at.key("exclude").index(i); exclude == (v1alpha1.Exclude{}) && !r.anyUnread(at, "file", "kind", "namespace", "name") {
			r.fail(at, at.String()+" is empty, and would leave everything out", "Give it a file, kind, namespace or name.")
		}
	}
	for i, check := range addon.HealthChecks {
		at := at.key("healthChecks").index(i)
		r.require(at.key("kind"), check.Kind, "Name the kind of the objects to judge.")
		r.require(at.key("ready"), check.Ready, "Give a CEL expression, such as `status.phase == 'Ready'`.")
	}
}

func (r *reader) placement(at path, addon v1alpha1.Addon) {
	invalid := func(text string, check func(string) []string) bool {
		return text != "" && !facts.HasReference(text) && len(check(text)) > 0
	}
	if invalid(addon.Namespace, validation.IsDNS1123Label) {
		r.fail(at.key("namespace"), fmt.Sprintf("%.70q is not a valid namespace", addon.Namespace),
			"Use at most 63 lower-case letters, digits and -, with no - at either end.")
	}
	if invalid(addon.ReleaseName, ReleaseNameFaults) {
		r.fail(at.key("releaseName"), fmt.Sprintf("%.70q is not a valid release name", addon.ReleaseName), "Use at most 53 lower-case letters, digits, - and dots.")
	}
	labels := at.key("namespaceLabels")
	if len(addon.NamespaceLabels) > 0 && addon.Namespace == "" && !r.anyUnread(at, "namespace") {
		r.fail(labels, "namespaceLabels needs a namespace", "State the add-on's namespace.")
	}
	for _, key := range slices.Sorted(maps.Keys(addon.NamespaceLabels)) {
		if len(validation.IsQualifiedName(key)) > 0 || invalid(addon.NamespaceLabels[key], validation.IsValidLabelValue) {
			r.fail(labels.key(key), "an entry of "+labels.String()+" is not a valid label", "Use at most 63 letters, digits, -, _ and dots. A key may have a prefix, as in example.com/team.")
		}
	}
}

// ReleaseNameFaults says why Helm would refuse a release name, in the form of Kubernetes' own checks.
func ReleaseNameFaults(name string) []string {
	const longest = 53
	if len(name) > longest {
		return []string{validation.MaxLenError(longest)}
	}
	return validation.IsDNS1123Subdomain(name)
}

// MaxName leaves room for a prefix in a field manager, which takes 128 bytes.
const MaxName = 100

func ValidName(name string) bool {
	return len(name) <= MaxName && utf8.ValidString(name) && !strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsPrint(c) })
}

// names checks the add-ons' names.
func (r *reader) names() {
	index := map[string]int{}
	for i, addon := range r.file.Addons.Addons {
		at := addonPath(i).key("name")
		first, repeated := index[addon.Name]
		switch {
		case !r.require(at, addon.Name, "Give the add-on a name."):
			continue
		case repeated:
			line := r.file.At(addonPath(first).key("name")...).Line
			r.fail(at, fmt.Sprintf("the name %.100q is taken by the add-on on line %d", addon.Name, line), "Rename one of them.")
			continue
		case len(addon.Name) > MaxName:
			r.fail(at, fmt.Sprintf("%s is longer than %d bytes", at, MaxName), "Shorten it.")
		case !ValidName(addon.Name):
			r.fail(at, fmt.Sprintf("the name %q holds a character that does not print", addon.Name), "Type the name again.")
		}
		index[addon.Name] = i
	}
}
