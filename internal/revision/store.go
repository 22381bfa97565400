package revision

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
)

const (
	secretType           = "garboard.dev/revision"
	labelNumber          = "garboard.dev/revision"
	annotationChanged    = "garboard.dev/changed"
	annotationRolledBack = "garboard.dev/rolled-back"
	annotationPurpose    = "garboard.dev/purpose"
	// The first Secret of a revision names the others under partsKey.
	snapshotKey, partsKey = "snapshot.json.gz", "parts"
	partSize              = 900 << 10
)

// Info is what a revision's metadata says. That holds no digest, which would let a Secret's values be guessed.
type Info struct {
	Number  int64
	Created metav1.Time
	Changed []string
	// RolledBack is as in Snapshot.
	RolledBack []string
	Purpose    Purpose

	secrets []metav1.PartialObjectMetadata
}

// Purpose is why a revision was made, if not for a change to the sources.
type Purpose string

const (
	// Restoration stands in for an earlier revision that a rollback cannot take as it is.
	Restoration Purpose = "restoration"
	// Arrival is the sources as a set had them when it came without its revisions. It is never rolled out.
	Arrival Purpose = "arrival"
)

// Owner is a set, as the objects that it owns know it.
type Owner struct {
	// Namespace holds its revisions.
	Namespace string
	// Label is its value of LabelSet.
	Label string
	Ref   metav1.OwnerReference
}

func OwnerOf(set *addonset.Set) Owner {
	return Owner{set.SourceNamespace(), set.Name, metav1.OwnerReference{APIVersion: v1alpha1.APIVersion, Kind: set.Kind, Name: set.Name, UID: set.UID}}
}

// Meta returns the metadata of an object that is found by its set, and goes with it.
func (o Owner) Meta(name string) metav1.ObjectMeta {
	o.Ref.Controller = new(true)
	return metav1.ObjectMeta{Namespace: o.Namespace, Name: name, Labels: map[string]string{v1alpha1.LabelSet: o.Label}, OwnerReferences: []metav1.OwnerReference{o.Ref}}
}

// Owns is false for what an earlier set of the same name has left.
func (o Owner) Owns(owned metav1.Object) bool {
	ref := metav1.GetControllerOfNoCopy(owned)
	return ref != nil && ref.UID == o.Ref.UID
}

// BindingName has a hash, because set a-b on cluster c is not set a on cluster b-c.
func (o Owner) BindingName(cluster string) string {
	const longestPrefix = 240
	prefix := o.Label + "-" + cluster
	if o.Ref.Kind == v1alpha1.KindClusterAddonSet {
		prefix = "cluster." + prefix
		cluster += "/" + o.Ref.Kind
	}
	sum := sha256.Sum256([]byte(o.Label + "/" + cluster))
	return fmt.Sprintf("%s-%x", strings.TrimRight(prefix[:min(len(prefix), longestPrefix)], ".-"), sum[:3])
}

// NewBinding returns the set's binding for a cluster, with no revision yet. It lies in the cluster's namespace.
func (o Owner) NewBinding(cluster types.NamespacedName) *v1alpha1.AddonBinding {
	b := &v1alpha1.AddonBinding{ObjectMeta: o.Meta(o.BindingName(cluster.Name)), Spec: v1alpha1.AddonBindingSpec{Set: o.Ref.Name, Cluster: cluster.Name}}
	b.Namespace = cluster.Namespace
	if o.Ref.Kind != v1alpha1.KindAddonSet {
		b.Spec.SetKind = o.Ref.Kind
	}
	return b
}

// The UID keeps a set that is made again from meeting its predecessor's revisions.
func secretName(set Owner, number int64) string {
	return fmt.Sprintf("garboard.%s.%.8s.v%d", set.Label, set.Ref.UID, number)
}

// List returns a set's revisions, oldest first.
func List(ctx context.Context, reader client.Reader, set Owner) ([]Info, error) {
	secrets := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	if err := reader.List(ctx, secrets, client.InNamespace(set.Namespace), client.MatchingLabels{v1alpha1.LabelSet: set.Label}); err != nil {
		return nil, fmt.Errorf("listing revisions: %w", err)
	}
	var all []Info
	parts := map[int64][]metav1.PartialObjectMetadata{}
	for _, secret := range secrets.Items {
		number, err := strconv.ParseInt(secret.Labels[labelNumber], 10, 64)
		// The name tells, even after an orphaning delete has taken the owner reference.
		if err != nil || !strings.HasPrefix(secret.Name, secretName(set, number)) {
			continue
		}
		parts[number] = append(parts[number], secret)
		if secret.Name == secretName(set, number) {
			lines := func(key string) []string {
				return strings.FieldsFunc(secret.Annotations[key], func(r rune) bool { return r == '\n' })
			}
			all = append(all, Info{
				Number: number, Created: secret.CreationTimestamp, Purpose: Purpose(secret.Annotations[annotationPurpose]),
				Changed: lines(annotationChanged), RolledBack: lines(annotationRolledBack),
			})
		}
	}
	for i := range all {
		all[i].secrets = parts[all[i].Number]
	}
	slices.SortFunc(all, func(a, b Info) int { return cmp.Compare(a.Number, b.Number) })
	return all, nil
}

// Save stores a revision. Its first Secret comes last, so that it appears whole or not at all.
func Save(ctx context.Context, writer client.Writer, set Owner, s *Snapshot, info Info) error {
	number := info.Number
	packed, err := s.encode()
	if err != nil {
		return err
	}
	var secrets []*corev1.Secret
	for part := range slices.Chunk(packed, partSize) {
		secret := &corev1.Secret{ObjectMeta: set.Meta(""), Type: secretType, Immutable: new(true), Data: map[string][]byte{snapshotKey: part}}
		secret.Labels[labelNumber] = strconv.FormatInt(number, 10)
		secrets = append(secrets, secret)
	}
	first := secrets[0]
	for _, part := range secrets[1:] {
		part.GenerateName = secretName(set, number) + ".part-"
		if err := writer.Create(ctx, part); err != nil {
			return fmt.Errorf("storing revision %d: %w", number, err)
		}
		first.Data[partsKey] = fmt.Appendln(first.Data[partsKey], part.Name)
	}
	first.Name = secretName(set, number)
	first.Annotations = map[string]string{annotationChanged: strings.Join(info.Changed, "\n")}
	if len(s.Rejected) > 0 {
		first.Annotations[annotationRolledBack] = strings.Join(s.RolledBack(), "\n")
	}
	if info.Purpose != "" {
		first.Annotations[annotationPurpose] = string(info.Purpose)
	}
	if err := writer.Create(ctx, first); err != nil {
		return fmt.Errorf("storing revision %d: %w", number, err)
	}
	return nil
}

func Load(ctx context.Context, reader client.Reader, set Owner, number int64) (s *Snapshot, err error) {
	var packed []byte
	for names := []string{secretName(set, number)}; len(names) > 0 && err == nil; names = names[1:] {
		var secret corev1.Secret
		err = reader.Get(ctx, client.ObjectKey{Namespace: set.Namespace, Name: names[0]}, &secret)
		if apierrors.IsNotFound(err) || (err == nil && (secret.Type != secretType || len(packed) > maxExpanded)) {
			err = ErrLost
		}
		if packed == nil {
			names = append(names, strings.Fields(string(secret.Data[partsKey]))...)
		}
		packed = append(packed, secret.Data[snapshotKey]...)
		if len(packed) == 0 {
			err = cmp.Or(err, ErrLost)
		}
	}
	if err == nil {
		s, err = decode(packed)
	}
	if err != nil {
		return nil, fmt.Errorf("reading revision %d: %w", number, err)
	}
	return s, nil
}

func (i Info) Delete(ctx context.Context, writer client.Writer) error {
	for _, secret := range i.secrets {
		secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
		if err := writer.Delete(ctx, &secret, client.Preconditions{UID: &secret.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting revision %d: %w", i.Number, err)
		}
	}
	return nil
}

// RollBack marks a set to stay at a revision until there is one after latest. A mark leaves the spec
// alone, which a GitOps tool would put back, and the sources too, which may be someone else's.
func RollBack(ctx context.Context, writer client.Writer, set *addonset.Set, latest, to int64) error {
	before := set.DeepCopy()
	if to == latest {
		delete(set.Annotations, v1alpha1.AnnotationRollbackTo)
		delete(set.Annotations, v1alpha1.AnnotationRollbackFrom)
	} else {
		metav1.SetMetaDataAnnotation(set.ObjectMeta, v1alpha1.AnnotationRollbackTo, strconv.FormatInt(to, 10))
		metav1.SetMetaDataAnnotation(set.ObjectMeta, v1alpha1.AnnotationRollbackFrom, strconv.FormatInt(latest, 10))
	}
	return set.Patch(ctx, writer, before)
}

// Marked reads one of those marks. One that is no number reads as 0, which is no revision.
func Marked(set *addonset.Set, key string) (number int64, is bool) {
	text, is := set.Annotations[key]
	number, _ = strconv.ParseInt(text, 10, 64)
	return number, is
}

// Pick checks a revision to go back to. For 0 it picks the last good one before the current.
func Pick(set *addonset.Set, wanted int64) (int64, error) {
	status := set.Status
	if wanted == 0 && status.LastGoodRevision < status.Revision {
		wanted = status.LastGoodRevision
	}
	for _, entry := range slices.Backward(status.History) {
		if entry.Revision == wanted || (wanted == 0 && entry.Revision < status.Revision && entry.Rollout == v1alpha1.RolloutComplete) {
			return entry.Revision, nil
		}
	}
	switch {
	case len(status.History) == 0:
		return 0, fmt.Errorf("set %s has no revision yet", set.Name)
	case wanted == 0:
		return 0, fmt.Errorf("set %s has no good revision before %d", set.Name, status.Revision)
	}
	return 0, fmt.Errorf("set %s has no revision %d", set.Name, wanted)
}
