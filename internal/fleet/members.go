package fleet

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/member"
)

func partial(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

// metadata returns a Secret's or ConfigMap's from the cache. It is empty if there is none.
func (f *fleet) metadata(ctx context.Context, kind, namespace, name string) (*metav1.PartialObjectMetadata, error) {
	found := partial(kind)
	return found, client.IgnoreNotFound(f.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, found))
}

func membersIn(ctx context.Context, reader client.Reader, namespace string, clusters []*unstructured.Unstructured) ([]member.Member, error) {
	secrets := &metav1.PartialObjectMetadataList{TypeMeta: partial("SecretList").TypeMeta}
	if err := reader.List(ctx, secrets, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.LabelCluster: "true"}); err != nil {
		return nil, fmt.Errorf("listing the clusters' Secrets: %w", err)
	}
	return member.Of(clusters, secrets.Items), nil
}

func (f *fleet) members(ctx context.Context, namespace string) ([]member.Member, error) {
	clusters, known := f.capi.find(namespace, "")
	if !known {
		return nil, errBehind
	}
	return membersIn(ctx, f.client, namespace, clusters)
}

// member returns nil if there is no such cluster.
func (f *fleet) member(ctx context.Context, key types.NamespacedName) (found *member.Member, _ error) {
	clusters, known := f.capi.find(key.Namespace, key.Name)
	secret, err := f.metadata(ctx, "Secret", key.Namespace, key.Name)
	if all := member.Of(clusters, []metav1.PartialObjectMetadata{*secret}); len(all) > 0 {
		found = &all[0]
	} else if !known {
		err = errBehind
	}
	return found, err
}
