package crs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/internal/work"
)

const (
	secretType corev1.SecretType = "addons.cluster.x-k8s.io/resource-set"
	// manager is the name under which Cluster API writes, like many an operator.
	manager = "manager"
)

// Source is what a Resource holds.
type Source struct {
	Resource
	Files map[string][]byte
	// Hash is empty if there is a Fault.
	Hash  string
	Fault *Fault

	secretUID string
}

// Hash is Cluster API's: of the values alone, in the order of their keys.
func Hash(files map[string][]byte) string {
	sum := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(files)) {
		sum.Write(files[key])
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

// Read returns the set's sources. One that is missing or unfit has a Fault; an error may pass.
func (s Set) Read(ctx context.Context, reader client.Reader) ([]Source, error) {
	all := make([]Source, len(s.Spec.Resources))
	for i, r := range s.Spec.Resources {
		source := Source{Resource: r, Files: map[string][]byte{}}
		key := client.ObjectKey{Namespace: s.GetNamespace(), Name: r.Name}
		var configMap corev1.ConfigMap
		var secret corev1.Secret
		var into client.Object = &configMap
		if r.Kind == "Secret" {
			into = &secret
		}
		err := reader.Get(ctx, key, into)
		maps.Copy(source.Files, secret.Data)
		for name, text := range configMap.Data {
			source.Files[name] = []byte(text)
		}
		switch name := r.Kind + " " + key.String(); {
		case apierrors.IsNotFound(err):
			source.Fault = &Fault{Unreadable, name + " does not exist"}
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", name, err)
		case r.Kind == "Secret" && secret.Type != secretType:
			source.Fault = &Fault{WrongSecretType, name + " is not of type " + string(secretType)}
			source.Files = nil
		case len(source.Files) == 0:
			source.Fault = &Fault{Unreadable, name + " has nothing under data"}
		default:
			source.Hash = Hash(source.Files)
			source.secretUID = string(secret.UID)
		}
		all[i] = source
	}
	return all, nil
}

func (source Source) label() string { return strings.ToLower(source.Kind) + "/" + source.Name }

func filesOf(label string, files map[string][]byte) []manifest.File {
	all := []manifest.File{}
	for _, key := range slices.Sorted(maps.Keys(files)) {
		all = append(all, manifest.File{Name: label + "/" + key, Data: files[key]})
	}
	return all
}

// Open makes an add-on of each source. Original is the sources as they were at the takeover.
func (s Set) Open(ctx context.Context, sources []Source, original *revision.Snapshot) *revision.Opened {
	o := &revision.Opened{Policies: map[string]work.Policy{}}
	predecessor := predecessorOf(original)
	for _, source := range sources {
		a := addon.Source{Secret: source.secretUID}
		a.Addon = v1alpha1.Addon{Name: s.AddonName(source.Resource), Substitute: new(false), CreateOnly: s.Once()}
		a.Path = source.label()
		a.Files = filesOf(a.Path, source.Files)
		if source.Fault != nil {
			a.Spoil(diag.Problems{{Message: source.Fault.Message}})
		} else {
			_ = a.Prerender(ctx, revision.Settings(inventory.DefaultNamespace)) // Each cluster's run reports the problems.
		}
		o.Sources = append(o.Sources, a)
		o.Policies[a.Name] = work.Policy{NoPrune: true, MayBeEmpty: true, Predecessor: predecessor, Writer: inventory.Writer{Owner: s.Place()}}
	}
	return o
}

// Check returns what would stop the sources that can be read, alone or together, on a new cluster.
func (s Set) Check(ctx context.Context, sources []Source) diag.Problems {
	sound := slices.DeleteFunc(slices.Clone(sources), func(source Source) bool { return source.Fault != nil })
	loader := addon.NewLoader(s.Open(ctx, sound, nil).Sources, revision.Settings(inventory.DefaultNamespace))
	_, problems := loader.Order(loader.Early(ctx), plan.Offline)
	return problems
}

// A set's original is its sources at the takeover, kept as its only revision. Nothing
// else can tell the fields that Cluster API wrote from an operator's under the same name.
const originalNumber = 1

// Original returns sources as one.
func (s Set) Original(sources []Source) *revision.Snapshot {
	original := &revision.Snapshot{}
	for _, source := range sources {
		original.Addons = append(original.Addons, revision.Pinned{Addon: v1alpha1.Addon{Name: s.AddonName(source.Resource)}, Content: revision.Content{Files: source.Files}})
	}
	return original
}

// SaveOriginal fails if there is one.
func (s Set) SaveOriginal(ctx context.Context, writer client.Writer, sources []Source) error {
	return revision.Save(ctx, writer, s.Owner(), s.Original(sources), revision.Info{Number: originalNumber})
}

// LoadOriginal fails with revision.ErrLost if there is none.
func (s Set) LoadOriginal(ctx context.Context, reader client.Reader) (*revision.Snapshot, error) {
	return revision.Load(ctx, reader, s.Owner(), originalNumber)
}

// DropOriginal is for a set that Cluster API has had since, and so may have applied otherwise.
func (s Set) DropOriginal(ctx context.Context, c client.Client) error {
	all, err := revision.List(ctx, c, s.Owner())
	for _, info := range all {
		err = cmp.Or(err, info.Delete(ctx, c))
	}
	return err
}

func predecessorOf(original *revision.Snapshot) *work.Predecessor {
	stated := map[object.ID]map[string]any{}
	for _, pinned := range cmp.Or(original, &revision.Snapshot{}).Addons {
		// What does not parse was not applied. The work is shared, so no caller's context may cut it short.
		objects, _ := manifest.ParseFiles(context.Background(), pinned.Name, filesOf(pinned.Name, pinned.Files))
		for _, o := range objects {
			id := o.ID()
			stated[id] = o.Object
			// A manifest may give a namespace to a kind that has none.
			id.Namespace = ""
			if stated[id] == nil {
				stated[id] = o.Object
			}
		}
		// This leaves out stand-ins such as a caBundle's, whose real value is an operator's.
		plan.Prepare(plan.Addon{Name: pinned.Name, Objects: objects})
	}
	return &work.Predecessor{Manager: manager, Stated: stated, OwnerPrefix: Kind + " "}
}
