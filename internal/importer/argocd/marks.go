package argocd

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
)

func markOf(o *object.Object, name string) string {
	return object.String(o.Object, "metadata", "annotations", markPrefix+name)
}

func hookOf(o *object.Object) string { return markOf(o, "hook") }

// translate returns Helm's words for a list of Argo CD's.
func translate(list string, words map[string]string) string {
	var all []string
	for word := range strings.SplitSeq(list, ",") {
		if ours := words[strings.TrimSpace(word)]; ours != "" && !slices.Contains(all, ours) {
			all = append(all, ours)
		}
	}
	return strings.Join(all, ",")
}

func helmEvents(hook string) string {
	return translate(hook, map[string]string{
		"PreSync": "pre-install,pre-upgrade", "Sync": "post-install,post-upgrade", "PostSync": "post-install,post-upgrade", "PreDelete": "pre-delete", "PostDelete": "post-delete",
	})
}

// translateMarks gives an object the annotations that Garboard reads, for each of Argo CD's.
func (c *conversion) translateMarks(a *importer.Addon, o *object.Object) {
	marks := map[string]string{}
	if hook := hookOf(o); hook != "" {
		marks["helm.sh/hook"] = helmEvents(hook)
		marks["helm.sh/hook-weight"] = strconv.Itoa(wave(o))
		marks["helm.sh/hook-delete-policy"] = translate(markOf(o, "hook-delete-policy")+",BeforeHookCreation", map[string]string{
			"HookSucceeded": "hook-succeeded", "HookFailed": "hook-failed", "BeforeHookCreation": "before-hook-creation",
		})
		c.Drop(o.Pos, "this hook is patched into one of Helm's, which runs when the add-on changes, and not on every sync")
	} else if wave(o) != 0 {
		c.Drop(o.At("metadata", "annotations", markPrefix+"sync-wave"), "within an add-on, Garboard orders objects by what they need. For any other order, add garboard.dev/depends-on")
	}
	options := strings.Split(strings.ReplaceAll(markOf(o, "sync-options"), " ", ""), ",")
	if slices.ContainsFunc(options, func(option string) bool {
		return slices.Contains([]string{"Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm"}, option)
	}) {
		marks["garboard.dev/prune"] = "false"
	}
	if slices.Contains(options, "Replace=true") && slices.Contains(options, "Force=true") {
		marks["garboard.dev/recreate"] = "true"
	}
	a.AddMetadata(targetOf(o), "annotations", marks)
}

func targetOf(o *object.Object) *v1alpha1.Target {
	return &v1alpha1.Target{Kind: o.GetKind(), Name: regexp.QuoteMeta(o.GetName()), Namespace: o.GetNamespace()}
}

// ignoreFields leaves alone the stated fields that ignoreDifferences names by keys. Garboard owns no other.
func (c *conversion) ignoreFields(a *importer.Addon, o *object.Object) {
	var paths []string
	// The rules are read on a copy, so that the note on them stays.
	for _, rule := range importer.Read(c.app.Object).Items("spec", "ignoreDifferences") {
		matches := func(key, value string) bool { return slices.Contains([]string{"", "*", value}, rule.String(key)) }
		if !matches("kind", o.GetKind()) || !matches("group", o.GroupVersionKind().Group) || !matches("name", o.GetName()) || !matches("namespace", cmp.Or(o.GetNamespace(), a.Namespace)) {
			continue
		}
		for _, pointer := range rule.Strings("jsonPointers") {
			keys := strings.Split(strings.TrimPrefix(pointer, "/"), "/")
			for i, key := range keys {
				keys[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(key)
			}
			if object.Has(o.Object, keys...) && (keys[0] != "metadata" || len(keys) > 2) {
				paths = append(paths, object.Fields(keys...).String())
			}
		}
	}
	if len(paths) > 0 {
		a.AddMetadata(targetOf(o), "annotations", map[string]string{"garboard.dev/ignore-fields": strings.Join(paths, ", ")})
	}
}

var listIndex = regexp.MustCompile(`/(\d+|-)(/|$)`)

// reportIgnoreRules names the rules that ignoreFields cannot carry over.
func (c *conversion) reportIgnoreRules(sources []importer.Fields) {
	published := slices.ContainsFunc(sources, func(from importer.Fields) bool { return from.Has("chart") })
	for _, rule := range importer.Read(c.app.Object).Items("spec", "ignoreDifferences") {
		for _, key := range []string{"jqPathExpressions", "managedFieldsManagers", "jsonPointers"} {
			paths := rule.Strings(key)
			if len(paths) > 0 && (key != "jsonPointers" || published || slices.ContainsFunc(paths, listIndex.MatchString)) {
				c.Unignored(rule.Pos(key), "ignoreDifferences."+key)
			}
		}
	}
}
