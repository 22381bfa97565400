package management

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/member"
)

// labelClusterName is on what Cluster API makes for a cluster, and on much that people make for one.
const labelClusterName = "cluster.x-k8s.io/cluster-name"

// GuardedError is about a Secret that the controller can read only because it is the controller.
type GuardedError struct {
	Key client.ObjectKey
	// Holds completes a sentence.
	Holds string
}

func (e *GuardedError) Error() string {
	return fmt.Sprintf("the Secret %s holds %s, so no set may use it", e.Key, e.Holds)
}

// CheckSecret returns a *GuardedError if no set may use a Secret, whether as a source, a login, a key or a value.
func CheckSecret(ctx context.Context, api client.Reader, secret *corev1.Secret) error {
	holds := guardedContent(secret)
	if cluster, named := clusterOfKeyPair(secret.Name); holds == "" && named {
		// A name alone proves nothing: registry-ca may well hold a login's certificate.
		found, err := findCluster(ctx, api, client.ObjectKey{Namespace: secret.Namespace, Name: cluster})
		if err != nil {
			return err
		}
		if found != nil || secret.Labels[labelClusterName] != "" || len(secret.Data[corev1.TLSPrivateKeyKey]) > 0 {
			holds = "a cluster's credentials"
		}
	}
	if holds == "" {
		return nil
	}
	return &GuardedError{Key: client.ObjectKeyFromObject(secret), Holds: holds}
}

func guardedContent(secret *corev1.Secret) string {
	switch kind := string(secret.Type); {
	case secret.Type == corev1.SecretTypeServiceAccountToken, secret.Type == corev1.SecretTypeBootstrapToken, secret.Annotations[corev1.ServiceAccountNameKey] != "":
		return "a token"
	case strings.HasPrefix(kind, "garboard.dev/"), strings.HasPrefix(kind, "helm.sh/release."):
		return "a revision"
	case kind == "cluster.x-k8s.io/secret", secret.Labels[v1alpha1.LabelCluster] == "true", strings.HasSuffix(secret.Name, member.KubeconfigSuffix):
		return "a cluster's credentials"
	case isBootstrapData(secret), slices.ContainsFunc(secret.OwnerReferences, makesCredentials):
		return "a cluster's credentials"
	}
	return ""
}

// clusterOfKeyPair knows the names under which Cluster API looks for the certificates that a user brings, whatever their type.
func clusterOfKeyPair(name string) (cluster string, named bool) {
	for _, purpose := range []string{"-ca", "-etcd", "-sa", "-proxy", "-apiserver-etcd-client"} {
		if cluster, named := strings.CutSuffix(name, purpose); named {
			return cluster, true
		}
	}
	return "", false
}

// isBootstrapData goes by the form that Cluster API's contract gives it. A provider may choose any name and type.
func isBootstrapData(secret *corev1.Secret) bool {
	keys := strings.Join(slices.Sorted(maps.Keys(secret.Data)), " ")
	return keys == "format value" || (keys == "value" && secret.Labels[labelClusterName] != "")
}

func makesCredentials(owner metav1.OwnerReference) bool {
	group, _, _ := strings.Cut(owner.APIVersion, "/")
	return group == "bootstrap.cluster.x-k8s.io" || group == "controlplane.cluster.x-k8s.io"
}
