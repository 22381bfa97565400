package v1alpha1

import "encoding/json"

// The apiVersion and kind of garboard.yaml.
const (
	APIVersion = "garboard.dev/v1alpha1"
	KindAddons = "Addons"
)

// Addons is the content of garboard.yaml. Its paths are relative to the file.
type Addons struct {
	// APIVersion is the version of the file's format.
	APIVersion string `json:"apiVersion"`
	// Kind says what the file is.
	Kind string `json:"kind"`

	// Vars are the values of ${vars.NAME} for every add-on: text, lists and maps. They may hold references.
	Vars map[string]Value `json:"vars,omitempty"`
	// VarsFiles hold more variables: a mapping, a ConfigMap, a Secret or a .env file, which SOPS may have encrypted.
	// Later ones override earlier ones, and vars overrides them all.
	VarsFiles []File `json:"varsFiles,omitempty"`
	// VarsFrom reads variables from live objects. An add-on that uses one waits for it.
	VarsFrom []VarFrom `json:"varsFrom,omitempty"`
	// ReserveIPs are Service addresses that someone else will claim later.
	ReserveIPs []string `json:"reserveIPs,omitempty"`
	// Environments override the variables. --env picks one by its name, and without it the one named default applies.
	Environments map[string]Environment `json:"environments,omitempty"`
	// Include names other lists, or their folders, whose add-ons join this one's.
	Include []File `json:"include,omitempty"`
	// Addons are applied together, as one graph.
	Addons []Addon `json:"addons,omitempty"`
}

// Environment is what one kind of cluster has otherwise than the rest.
type Environment struct {
	// Context is the kubeconfig context to use, unless --context is given.
	Context string `json:"context,omitempty"`
	// Vars override the file's variables. Maps are merged.
	Vars map[string]Value `json:"vars,omitempty"`
	// VarsFiles hold more variables for this environment.
	VarsFiles []File `json:"varsFiles,omitempty"`
	// VarsFrom reads variables from live objects for this environment.
	VarsFrom []VarFrom `json:"varsFrom,omitempty"`
}

// Addon is a set of objects with one source, one field manager and one inventory.
// +kubebuilder:validation:XValidation:rule="has(self.source) || (has(self.alternatives) && size(self.alternatives) > 0)",message="give source, alternatives or both"
type Addon struct {
	// Name identifies the add-on in the cluster. For a chart it is also the default release name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=100
	Name string `json:"name"`
	// Enabled, if false, leaves the add-on out. It may be a reference to a variable or to a label.
	Enabled Switch `json:"enabled,omitempty"`
	// Source is where its manifests, chart or kustomization come from. With Alternatives it is the default, and may be left out.
	// +optional
	Source Source `json:"source,omitzero"`
	// Namespace is for objects that name none. It is created if it is missing.
	Namespace string `json:"namespace,omitempty"`
	// NamespaceLabels are put on that Namespace.
	NamespaceLabels map[string]string `json:"namespaceLabels,omitempty"`
	// DependsOn names the add-ons that must be ready first.
	DependsOn []string `json:"dependsOn,omitempty"`

	// ReleaseName is what a chart sees as .Release.Name. The default is the add-on's name.
	ReleaseName string `json:"releaseName,omitempty"`
	// Values are a chart's values. They override ValuesFiles.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Values json.RawMessage `json:"values,omitempty"`
	// ValuesTemplate is a Go template that gives a chart's values in YAML. They override valuesFiles, and values overrides them.
	ValuesTemplate string `json:"valuesTemplate,omitempty"`
	// ValuesFiles are a chart's values files, which SOPS may have encrypted. Later ones override earlier ones.
	// One whose name ends in .gotmpl is a Go template.
	ValuesFiles []File `json:"valuesFiles,omitempty"`
	// ValuesFrom reads a chart's values from live objects. Later ones override earlier ones, and valuesFiles overrides them all.
	ValuesFrom []ValuesFrom `json:"valuesFrom,omitempty"`

	// Vars override the file's variables for this add-on.
	Vars map[string]Value `json:"vars,omitempty"`
	// VarsFiles hold more variables for this add-on.
	VarsFiles []File `json:"varsFiles,omitempty"`
	// VarsFrom reads variables from live objects for this add-on.
	VarsFrom []VarFrom `json:"varsFrom,omitempty"`
	// PublicVars names variables from Secrets or encrypted files that are not masked, and so may be part of an object's name.
	PublicVars []string `json:"publicVars,omitempty"`
	// Envsubst also fills in ${NAME}, ${NAME:=default} and the other forms of Flux's postBuild, in manifests and in a chart's values.
	Envsubst bool `json:"envsubst,omitempty"`
	// Substitute, if false, leaves the references to facts and variables in the manifests as they are.
	// If true, it also fills in the facts within an AddonSet and its sources, which are otherwise refused.
	Substitute *bool `json:"substitute,omitempty"`
	// Replace maps a literal placeholder, such as __DNS_SERVER__, to its value.
	Replace map[string]string `json:"replace,omitempty"`
	// Template renders the manifests, or a chart's values and values files, as Go templates, with facts and variables.
	Template bool `json:"template,omitempty"`
	// Patches change objects, as in Kustomize.
	Patches []Patch `json:"patches,omitempty"`
	// Images change the images of containers, as in Kustomize.
	Images []Image `json:"images,omitempty"`
	// Exclude leaves files or objects out.
	Exclude []Exclude `json:"exclude,omitempty"`
	// OpenShift chooses among manifests by their release annotations.
	OpenShift *OpenShift `json:"openshift,omitempty"`

	// HealthChecks say when objects of a kind are ready, in place of the built-in rules.
	HealthChecks []HealthCheck `json:"healthChecks,omitempty"`
	// WaitForWebhooks, if false, applies custom resources before their own add-on's webhook, which then never checks them.
	WaitForWebhooks *bool `json:"waitForWebhooks,omitempty"`
	// RunLevels, if false, lets an upgrade go ahead although a lower run level (0000_NN_ in a file's name) is not ready.
	RunLevels *bool `json:"runLevels,omitempty"`
	// PostHooksWait says whether Helm's post hooks wait until the add-on's objects are ready. By default they do only with --wait=ready.
	PostHooksWait *bool `json:"postHooksWait,omitempty"`
	// RestartOnChange rolls a workload when one of the add-on's ConfigMaps or Secrets that its pods use changes.
	RestartOnChange bool `json:"restartOnChange,omitempty"`
	// Prune, if false, keeps what the source no longer holds.
	Prune *bool `json:"prune,omitempty"`
	// CreateOnly creates the objects that are absent, and changes none.
	CreateOnly bool `json:"createOnly,omitempty"`
	// Adopt takes over objects that kubectl, Helm, Flux or Argo CD installed.
	Adopt bool `json:"adopt,omitempty"`
	// OnConflict decides a stated field that another manager holds: take (the default), yield or fail.
	OnConflict OnConflict `json:"onConflict,omitempty"`

	// Alternatives, in a set, are sources for some of its clusters. A cluster gets the first that matches it, or else Source.
	// +kubebuilder:validation:MaxItems=20
	Alternatives []Alternative `json:"alternatives,omitempty" jsonschema:"-"`
	// BeforeUpgrade, in a set, picks the alternative by the version that a Cluster is to have, and holds its upgrade until the add-on is ready.
	BeforeUpgrade bool `json:"beforeUpgrade,omitempty" jsonschema:"-"`
}

// VarFrom is a variable that is read from a field of a live object. One that comes from a Secret is masked in all output.
type VarFrom struct {
	// Name is the variable's name. Without name and field, each key of a ConfigMap or Secret is a variable, unless something else defines it.
	Name string `json:"name,omitempty"`
	// From, if it is management, makes a set read a ConfigMap or Secret in the cluster's namespace on the management cluster.
	From Origin `json:"from,omitempty"`
	// APIVersion is the object's API version. The default is v1.
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is the object's kind.
	Kind string `json:"kind"`
	// Object is its "namespace/name", or its "name" at cluster scope. On the management cluster it is a name, which may refer to the cluster's facts.
	Object string `json:"object"`
	// Field is a path such as status.apiServerURL or data["ca.crt"]. A Secret's data is decoded.
	Field string `json:"field,omitempty"`
	// Optional leaves the variable undefined if the object or the field is absent, and does not wait for it.
	Optional bool `json:"optional,omitempty"`
}

// Origin is the cluster that an object is read from. The zero value is the one that gets the add-on.
// +kubebuilder:validation:Enum=management
type Origin string

// FromManagement is the cluster that holds the set.
const FromManagement Origin = "management"

// ValuesFrom is a values file in a live ConfigMap or Secret. Values from a Secret are masked in all output.
type ValuesFrom struct {
	// From, if it is management, makes a set read in the cluster's namespace on the management cluster.
	From Origin `json:"from,omitempty"`
	// Kind is ConfigMap or Secret.
	Kind string `json:"kind"`
	// Object is its "namespace/name". On the management cluster it is a name, which may refer to the cluster's facts.
	Object string `json:"object"`
	// Key is the key that holds the values. The default is values.yaml.
	Key string `json:"key,omitempty"`
	// Optional goes without these values if the object or the key is absent, and does not wait for it.
	Optional bool `json:"optional,omitempty"`
}

// Patch is a strategic merge patch or a JSON patch. It has either Patch or Path.
type Patch struct {
	// Patch is the patch's text.
	Patch string `json:"patch,omitempty"`
	// Path is a file that holds the patch.
	Path string `json:"path,omitempty"`
	// Target selects the objects to patch. A strategic merge patch may name its object itself.
	Target *Target `json:"target,omitempty"`
}

// Image gives the containers that use one image another name, tag or digest.
type Image struct {
	// Name is the image as it is written, without its tag and digest.
	Name string `json:"name"`
	// NewName takes the place of Name.
	NewName string `json:"newName,omitempty"`
	// NewTag takes the place of the tag and the digest.
	NewTag string `json:"newTag,omitempty"`
	// Digest takes the place of the tag and the digest. With NewTag, the image has both.
	Digest string `json:"digest,omitempty"`
}

// Target selects objects, as in Kustomize. All stated fields must match, and names are regular expressions.
type Target struct {
	// Group is the objects' API group.
	Group string `json:"group,omitempty"`
	// Version is the objects' API version, without the group.
	Version string `json:"version,omitempty"`
	// Kind is the objects' kind.
	Kind string `json:"kind,omitempty"`
	// Namespace is a regular expression for the objects' namespace.
	Namespace string `json:"namespace,omitempty"`
	// Name is a regular expression for the objects' names.
	Name string `json:"name,omitempty"`
	// LabelSelector selects by labels, written as for kubectl -l.
	LabelSelector string `json:"labelSelector,omitempty"`
	// AnnotationSelector selects by annotations, written like a label selector.
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// Exclude selects files or objects. All stated fields must match, and each may hold * as a wildcard.
type Exclude struct {
	// File is a path within the source, or a base name.
	File string `json:"file,omitempty"`
	// Kind is the objects' kind.
	Kind string `json:"kind,omitempty"`
	// Namespace is the objects' namespace.
	Namespace string `json:"namespace,omitempty"`
	// Name is the objects' name.
	Name string `json:"name,omitempty"`
}

// OpenShift describes a cluster as OpenShift's release annotations see it.
type OpenShift struct {
	// Profile is the cluster profile. The default is self-managed-high-availability.
	Profile string `json:"profile,omitempty"`
	// FeatureSet is the active feature set. The default is Default.
	FeatureSet string `json:"featureSet,omitempty"`
	// FeatureGates are the enabled feature gates.
	FeatureGates []string `json:"featureGates,omitempty"`
	// Capabilities are the enabled capabilities. If this is absent, all are enabled.
	Capabilities *[]string `json:"capabilities,omitempty"`
	// Exclude is the identifier that exclude.release.openshift.io annotations name.
	Exclude string `json:"exclude,omitempty"`
}

// HealthCheck judges the objects of one kind with CEL. An expression sees the
// object as self, and its apiVersion, kind, metadata, spec and status by those names.
type HealthCheck struct {
	// Kind is the objects' kind: "Kind", or "Kind.group" where that is ambiguous.
	Kind string `json:"kind"`
	// Name limits the check to one object.
	Name string `json:"name,omitempty"`
	// Ready is true when the object is ready.
	Ready string `json:"ready"`
	// Failed is true when waiting is pointless.
	Failed string `json:"failed,omitempty"`
}

// OnConflict decides a stated field that another manager holds with another value.
// +kubebuilder:validation:Enum=take;yield;fail
type OnConflict string

// The ways to decide a conflict. The zero value takes.
const (
	ConflictTake  OnConflict = "take"
	ConflictYield OnConflict = "yield"
	ConflictFail  OnConflict = "fail"
)
