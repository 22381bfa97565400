package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strict "sigs.k8s.io/json"

	"k8s.io/apimachinery/pkg/labels"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/internal/rollout"
)

// Draft reads a management cluster as it would be once some files were applied.
type Draft struct {
	client.Reader
	// Sets holds those in the files, and those that use a source in the files.
	Sets []DraftSet

	configMaps map[client.ObjectKey]*corev1.ConfigMap
	secrets    map[client.ObjectKey]*corev1.Secret
	// entries holds the Clusters, and the Secrets that stand for one.
	entries []*object.Object
	// namespaces holds the labels of the Namespaces in the files.
	namespaces map[string]labels.Set
}

// DraftSet is a valid set.
type DraftSet struct {
	*addonset.Set
	File *config.File
}

// NewDraft puts objects that name no namespace into the given one.
func NewDraft(ctx context.Context, live client.Reader, namespace string, objects []*object.Object) (*Draft, error) {
	d := &Draft{Reader: live, configMaps: map[client.ObjectKey]*corev1.ConfigMap{}, secrets: map[client.ObjectKey]*corev1.Secret{}}
	d.namespaces = map[string]labels.Set{}
	var problems diag.Problems
	namespaces := map[string]bool{}
	for _, o := range objects {
		if o.ID().Is(object.Namespace) {
			d.namespaces[o.GetName()] = labels.Merge(o.GetLabels(), labels.Set{corev1.LabelMetadataName: o.GetName()})
			continue
		}
		o.SetNamespace(cmp.Or(o.GetNamespace(), namespace))
		if isEntry(o) {
			namespaces[o.GetNamespace()] = true
			d.entries = append(d.entries, o)
		}
		switch key := client.ObjectKeyFromObject(o); o.ID().Type() {
		case object.ConfigMap:
			namespaces[key.Namespace] = true
			d.configMaps[key] = &corev1.ConfigMap{}
			problems = append(problems, decode(o, d.configMaps[key])...)
		case object.Secret:
			namespaces[key.Namespace] = true
			d.secrets[key] = &corev1.Secret{}
			problems = append(problems, decode(o, d.secrets[key])...)
		default:
			if strings.EqualFold(o.GetKind(), v1alpha1.KindAddonSet) || strings.EqualFold(o.ID().Group, v1alpha1.GroupVersion().Group) {
				problems = append(problems, d.addStated(o)...)
			}
		}
	}
	found, err := d.addAffected(ctx, slices.Sorted(maps.Keys(namespaces)))
	if err != nil {
		return nil, err
	}
	problems = append(problems, found...)
	if len(problems) == 0 && len(d.Sets) == 0 {
		problems = diag.Problems{{Message: "the files hold no AddonSet, and no source or cluster that one uses", Hint: "Check the files, and -n."}}
	}
	if len(problems) > 0 {
		return nil, problems.For(diag.Preview)
	}
	return d, nil
}

// addAffected adds the live sets that the files feed, or whose clusters they state. The files' objects lie in some namespaces.
func (d *Draft) addAffected(ctx context.Context, namespaces []string) (problems diag.Problems, _ error) {
	all, err := addonset.ListWide(ctx, d.Reader)
	if err != nil && !addonset.Unavailable(err) {
		return nil, err
	}
	for _, namespace := range namespaces {
		more, err := addonset.List(ctx, d.Reader, client.InNamespace(namespace))
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
		all = append(all, more...)
	}
	for _, set := range all {
		covers, err := d.coversEntry(ctx, set)
		if err != nil {
			return nil, err
		}
		reaches, err := d.reachesNamespace(ctx, set)
		if err != nil {
			return nil, err
		}
		if !d.states(set) && (covers || reaches || d.feeds(set) || d.holdsValues(set)) {
			problems = append(problems, d.add(set, set.Place(), nil)...)
		}
	}
	return problems, nil
}

func (d *Draft) addStated(o *object.Object) diag.Problems {
	set := addonset.Of(&v1alpha1.AddonSet{})
	if o.GetKind() == v1alpha1.KindClusterAddonSet {
		o.SetNamespace("")
		set = addonset.From(&v1alpha1.ClusterAddonSet{})
	}
	if o.GetAPIVersion() != v1alpha1.APIVersion || o.GetKind() != set.Kind {
		return diag.Problems{{Pos: o.Pos, Message: "this is not an AddonSet of " + v1alpha1.APIVersion, Hint: "Correct apiVersion and kind, or upgrade Garboard."}}
	}
	if len(validation.IsDNS1123Subdomain(o.GetName()))+len(validation.IsValidLabelValue(o.GetName())) > 0 {
		return diag.Problems{{Pos: o.At("metadata", "name"), Message: "this cannot name a set", Hint: "Use at most 63 lower-case letters, digits, dots and dashes."}}
	}
	if problems := decode(o, set.Object); len(problems) > 0 {
		return problems
	}
	if err := rollout.Check(set.Spec.Rollout, time.Now()); err != nil {
		return diag.Problems{{Pos: o.At("spec", "rollout"), Message: err.Error(), Hint: "Correct it."}}
	}
	if _, err := member.Selector(set.Spec.ClusterSelector); err != nil {
		return diag.Problems{{Pos: o.At("spec", "clusterSelector"), Message: err.Error(), Hint: "Name labels under matchLabels."}}
	}
	if _, err := set.Selector(); err != nil {
		return diag.Problems{{Pos: o.At("spec", "namespaceSelector"), Message: err.Error(), Hint: "Name labels under matchLabels."}}
	}
	if set.SourceNamespace() == "" {
		return diag.Problems{{Pos: o.At("spec"), Message: "sourceNamespace is missing", Hint: "Name the namespace for the set's sources and revisions."}}
	}
	set.Spec.InventoryNamespace = cmp.Or(set.Spec.InventoryNamespace, inventory.DefaultNamespace)
	return d.add(set, o.Pos.File, func(path ...string) int { return o.At(append([]string{"spec"}, path...)...).Line })
}

func (d *Draft) add(set *addonset.Set, name string, line func(path ...string) int) diag.Problems {
	file, problems := revision.Validate(set, name, line)
	d.Sets = append(d.Sets, DraftSet{set, file})
	return problems
}

func (d *Draft) states(set *addonset.Set) bool {
	return slices.ContainsFunc(d.Sets, func(stated DraftSet) bool { return stated.Place() == set.Place() })
}

// feeds reports whether the files hold a source of a set.
func (d *Draft) feeds(set *addonset.Set) bool {
	return slices.ContainsFunc(revision.References(set), func(ref revision.Reference) bool {
		key := client.ObjectKey{Namespace: set.SourceNamespace(), Name: ref.Name}
		return (ref.Kind == "ConfigMap" && d.configMaps[key] != nil) || (ref.Kind == "Secret" && d.secrets[key] != nil)
	})
}

var pathStep = regexp.MustCompile(`[^.\[\]]+`)

// decode names the field at fault, and never its value.
func decode(o *object.Object, into client.Object) (problems diag.Problems) {
	text, _ := json.Marshal(o.Object) // It holds JSON values only.
	unknown, err := strict.UnmarshalStrict(text, into)
	for _, fault := range unknown {
		if field, ok := errors.AsType[strict.FieldError](fault); ok {
			problems = append(problems, diag.Problem{
				Pos: o.At(pathStep.FindAllString(field.FieldPath(), -1)...), Message: "the field " + field.FieldPath() + " is not known", Hint: "Check its spelling and indentation.",
			})
		}
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return diag.Problems{{Pos: o.At(strings.Split(mismatch.Field, ".")...), Message: mismatch.Field + " has a value of the wrong type", Hint: "Correct it; a string may need quotes."}}
	} else if err != nil {
		return diag.Problems{{Pos: o.Pos, Message: o.ID().String() + " has a duration or base64 text that cannot be read", Hint: "Correct it."}}
	}
	return problems
}

// List implements client.Reader. Of the options, only the namespace applies to the objects in the files.
func (d *Draft) List(ctx context.Context, into client.ObjectList, opts ...client.ListOption) error {
	err := d.Reader.List(ctx, into, opts...)
	namespace := new(client.ListOptions).ApplyOptions(opts).Namespace
	d.putEntries(into, namespace)
	for _, set := range d.Sets {
		switch list := into.(type) {
		case *v1alpha1.AddonSetList:
			if stated, is := set.Object.(*v1alpha1.AddonSet); is && set.Namespace == cmp.Or(namespace, set.Namespace) {
				others := slices.DeleteFunc(list.Items, func(live v1alpha1.AddonSet) bool { return client.ObjectKeyFromObject(&live) == set.Key() })
				list.Items = slices.Concat(others, []v1alpha1.AddonSet{*stated})
			}
		case *v1alpha1.ClusterAddonSetList:
			if stated, is := set.Object.(*v1alpha1.ClusterAddonSet); is {
				others := slices.DeleteFunc(list.Items, func(live v1alpha1.ClusterAddonSet) bool { return live.Name == set.Name })
				list.Items = slices.Concat(others, []v1alpha1.ClusterAddonSet{*stated})
			}
		}
	}
	return err
}

func (d *Draft) Get(ctx context.Context, key client.ObjectKey, into client.Object, opts ...client.GetOption) error {
	if configMap, ok := into.(*corev1.ConfigMap); ok && d.configMaps[key] != nil {
		d.configMaps[key].DeepCopyInto(configMap)
		return nil
	}
	err := d.Reader.Get(ctx, key, into, opts...)
	secret, ok := into.(*corev1.Secret)
	if !ok || d.secrets[key] == nil || client.IgnoreNotFound(err) != nil {
		return err
	}
	// A cluster's entry may be given for its labels alone.
	if stated := d.secrets[key]; stated.Labels[v1alpha1.LabelCluster] == "true" && len(stated.Data)+len(stated.StringData) == 0 {
		return err
	}
	// The UID goes into digests, and its presence makes the content masked.
	uid := cmp.Or(secret.UID, "draft")
	d.secrets[key].DeepCopyInto(secret)
	secret.UID = uid
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for name, text := range secret.StringData {
		secret.Data[name] = []byte(text)
	}
	return nil
}
