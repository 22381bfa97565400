package object

import "k8s.io/apimachinery/pkg/runtime/schema"

// Resource says how a kind is addressed at one version.
type Resource struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
}

// ID names an object of this resource.
func (r Resource) ID(namespace, name string) ID {
	return ID{Group: r.Group, Kind: r.Kind, Namespace: namespace, Name: name}
}

// CRD names the definition that this resource has if it is a custom one.
func (r Resource) CRD() ID {
	return CRD.ID("", r.Plural+"."+r.Group)
}

// APIService names what registers this resource's group and version.
func (r Resource) APIService() ID {
	return APIService.ID("", r.Version+"."+r.Group)
}

// DefinedBy returns the resource that a CRD defines, without a version.
func DefinedBy(crd map[string]any) Resource {
	return Resource{
		GroupVersionKind: schema.GroupVersionKind{
			Group: String(crd, "spec", "group"),
			Kind:  String(crd, "spec", "names", "kind"),
		},
		Plural:     String(crd, "spec", "names", "plural"),
		Namespaced: String(crd, "spec", "scope") == "Namespaced",
	}
}
