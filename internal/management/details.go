package management

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/variables"
)

// largestDetail keeps a binding, which stores each detail in use, well within what the server takes.
const largestDetail = 64 << 10

func (r *Reader) detail(ctx context.Context, name string, ask facts.Ask) (string, error) {
	root, path, _ := strings.Cut(name, ".")
	content, err := r.root(ctx, root)
	if err != nil {
		return "", err
	}
	var value any
	if path != "" {
		value = variables.Within(content, path)
	} else if content != nil {
		value = content
	}
	// Older versions of the API hold an empty string until a controller knows better.
	unset := value == nil || (value == "" && root != facts.TopologyVariables)
	if unset && ask == facts.Required {
		hint := "If it never will be, correct the name or give it a default."
		if !r.managed {
			hint = "Only a Cluster API Cluster has it. Give it a default."
		}
		return "", missing("${cluster."+name+"}, which is not set yet", hint)
	}
	answer := ask.Answer(value)
	if len(answer) > largestDetail {
		return "", &diag.Problem{Message: fmt.Sprintf("${cluster.%s} is larger than %d KiB", name, largestDetail>>10), Hint: "Name the fields within it that are needed."}
	}
	return answer, nil
}

// root returns the object that a detail's name begins with, or nil if the cluster has none.
func (r *Reader) root(ctx context.Context, name string) (map[string]any, error) {
	if !r.managed {
		return nil, nil //nolint:nilnil // It has none.
	}
	cluster, err := r.object(ctx, place{clusters(), r.cluster}, func(ctx context.Context) (*unstructured.Unstructured, error) {
		found, err := findCluster(ctx, r.api, r.cluster)
		return withoutNoise(found), err
	})
	switch {
	case err != nil:
		return nil, err
	case cluster == nil:
		return nil, missing("Cluster "+r.cluster.String()+", which does not exist", "")
	case name == facts.ControlPlane:
		return r.referenced(ctx, cluster, "controlPlaneRef")
	case name == facts.Infrastructure:
		return r.referenced(ctx, cluster, "infrastructureRef")
	case name == facts.TopologyVariables:
		byName := map[string]any{}
		for _, variable := range object.Maps(cluster, "spec", "topology", "variables") {
			byName[object.String(variable, "name")] = variable["value"]
		}
		return byName, nil
	}
	return cluster, nil
}

func clusters() schema.GroupResource {
	return schema.GroupResource{Group: member.ClusterKind().Group, Resource: "clusters"}
}

// findCluster returns nil if there is none. It lists, because the controller has no right to get one.
func findCluster(ctx context.Context, api client.Reader, key client.ObjectKey) (*unstructured.Unstructured, error) {
	all, _, err := member.List(ctx, api, member.ClusterKind(), key.Namespace, client.MatchingFields{"metadata.name": key.Name})
	for _, cluster := range all {
		if cluster.GetName() == key.Name {
			return cluster, nil
		}
	}
	return nil, err
}

// referenced follows one of a Cluster's references, which a tenant may have written.
func (r *Reader) referenced(ctx context.Context, cluster map[string]any, field string) (map[string]any, error) {
	ref := object.Map(cluster, "spec", field)
	key := client.ObjectKey{Namespace: r.cluster.Namespace, Name: object.String(ref, "name")}
	if key.Name == "" && object.Has(cluster, "spec", "topology") {
		return nil, missing("spec."+field+" of Cluster "+r.cluster.String()+", which is not set yet", "Cluster API sets it from the ClusterClass.")
	} else if key.Name == "" {
		return nil, nil //nolint:nilnil // It has none.
	}
	refuse := func(why string) error {
		return &diag.Problem{Message: "spec." + field + " of Cluster " + r.cluster.String() + " " + why, Hint: "Only a provider's object in the Cluster's own namespace is read."}
	}
	// Version v1beta1 states an apiVersion, and v1beta2 only an apiGroup.
	gvk := schema.FromAPIVersionAndKind(object.String(ref, "apiVersion"), object.String(ref, "kind"))
	if gvk.Version == "" {
		gvk.Group = object.String(ref, "apiGroup")
	}
	resource, _ := meta.UnsafeGuessKindToResource(gvk) // Cluster API's contract wants a CRD to be named so.
	switch namespace := object.String(ref, "namespace"); {
	case namespace != "" && namespace != key.Namespace:
		return nil, refuse("names another namespace")
	case !isName(key.Name):
		return nil, refuse("has no valid name")
	case !mayBeProvider(gvk.Group) || !isName(resource.GroupResource().String()):
		return nil, refuse("names no provider's kind")
	}
	content, err := r.object(ctx, place{resource.GroupResource(), key}, func(ctx context.Context) (*unstructured.Unstructured, error) {
		versions, err := r.contractVersions(ctx, resource.GroupResource())
		if err != nil {
			return nil, err
		} else if len(versions) == 0 {
			return nil, refuse("names no provider's kind: its CRD has no contract label")
		}
		found := &unstructured.Unstructured{}
		found.SetGroupVersionKind(gvk)
		if !slices.Contains(versions, gvk.Version) {
			found.SetGroupVersionKind(gvk.GroupKind().WithVersion(versions[0]))
		}
		err = r.api.Get(ctx, key, found)
		// The client drops the namespace for a kind that has none. Not even whether that object exists may show.
		if err == nil && found.GetNamespace() != key.Namespace {
			found.Object = map[string]any{"apiVersion": found.GetAPIVersion()}
		}
		return withoutBootstrapData(withoutNoise(found)), client.IgnoreNotFound(err)
	})
	if err == nil && content == nil {
		err = missing(fmt.Sprintf("%s %s, which does not exist yet", gvk.Kind, key), "It is the Cluster's "+field+".")
	}
	return content, err
}

func isName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

// mayBeProvider rules out Kubernetes' own groups, and those of Cluster API that are for other things, such as bootstrap data.
func mayBeProvider(group string) bool {
	if strings.HasSuffix(group, member.ClusterKind().Group) {
		return group == "infrastructure.cluster.x-k8s.io" || group == "controlplane.cluster.x-k8s.io"
	}
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") && !strings.HasPrefix(group, "bootstrap.")
}

// contractVersions lists the versions that a provider's CRD offers to Cluster API. The one that Cluster API takes comes first.
func (r *Reader) contractVersions(ctx context.Context, resource schema.GroupResource) (versions []string, _ error) {
	crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	err := r.api.Get(ctx, client.ObjectKey{Name: resource.String()}, crd)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	} else if err != nil {
		return nil, missing("the CRD "+resource.String()+", which does not exist yet", "Install the provider on the management cluster.")
	}
	for _, contract := range member.Versions() {
		offered := strings.FieldsFunc(crd.Labels["cluster.x-k8s.io/"+contract], func(c rune) bool { return c == '_' })
		slices.SortFunc(offered, func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
		versions = append(versions, offered...)
	}
	return versions, nil
}

// withoutNoise drops what changes with every write, and kubectl's copy of the whole object.
func withoutNoise(o *unstructured.Unstructured) *unstructured.Unstructured {
	if o != nil {
		o.SetManagedFields(nil)
		o.SetResourceVersion("")
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	}
	return o
}

// withoutBootstrapData drops the parts of a KubeadmControlPlane that can hold a token, a key or a password.
func withoutBootstrapData(o *unstructured.Unstructured) *unstructured.Unstructured {
	for _, path := range [][]string{
		{"files"}, {"users"}, {"ignition"}, {"bootCommands"}, {"preKubeadmCommands"}, {"postKubeadmCommands"},
		{"initConfiguration", "bootstrapTokens"}, {"joinConfiguration", "discovery"},
	} {
		unstructured.RemoveNestedField(object.Map(o.Object, "spec", "kubeadmConfigSpec"), path...)
	}
	return o
}
