package v1alpha1

// Source is where an add-on comes from. It has exactly one of Path, URL, Git, OCI and Helm,
// or in an AddonSet, ConfigMap or Secret in place of Path.
// +kubebuilder:validation:XValidation:rule="!has(self.path)",message="a set cannot read the controller's files; use configMap, secret, url, git, oci or helm"
// +kubebuilder:validation:XValidation:rule="has(self.path) || [has(self.configMap), has(self.secret), has(self.url), has(self.git), has(self.oci), has(self.helm)].exists_one(x, x)",message="give exactly one of configMap, secret, url, git, oci and helm"
type Source struct {
	// Path is a local file or folder: manifests, a chart or a kustomization.
	Path string `json:"path,omitempty"`
	// URL is an HTTPS address of a manifest, or of a .tar.gz archive.
	URL string `json:"url,omitempty"`
	// SHA256 is the checksum that the content at URL must have.
	SHA256 string `json:"sha256,omitempty"`
	// Git is a git repository.
	Git *GitSource `json:"git,omitempty"`
	// OCI is an artifact in an OCI registry.
	OCI *OCISource `json:"oci,omitempty"`
	// Helm is a chart in a Helm repository.
	Helm *HelmSource `json:"helm,omitempty"`

	// ConfigMap is in the set's namespace. Each key is a file, which may be gzipped.
	// +kubebuilder:validation:XValidation:rule="!self.name.contains('${')",message="the name cannot be a reference; list each source under the add-on's alternatives, as in {clusterSelector: {matchLabels: {cni: cilium}}, source: {configMap: {name: cilium}}}"
	ConfigMap *Reference `json:"configMap,omitempty" jsonschema:"-"`
	// Secret is in the set's namespace. Each key is a file, which may be gzipped. All in it but the objects' names is masked.
	// +kubebuilder:validation:XValidation:rule="!self.name.contains('${')",message="the name cannot be a reference; list each source under the add-on's alternatives, as in {clusterSelector: {matchLabels: {cni: cilium}}, source: {secret: {name: cilium}}}"
	Secret *Reference `json:"secret,omitempty" jsonschema:"-"`
	// SecretRef holds the login for a remote source, under the keys username, password,
	// token, identity, known_hosts, ca.crt, and .dockerconfigjson or config.json.
	SecretRef *Reference `json:"secretRef,omitempty" jsonschema:"-"`
}

// Reference names an object in the set's namespace.
type Reference struct {
	// Name is the object's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// GitSource is a folder or file in a git repository.
type GitSource struct {
	// URL is the repository's HTTPS or SSH address.
	URL string `json:"url"`
	// Ref is a branch, a tag or a full commit hash. The default is the repository's HEAD.
	Ref string `json:"ref,omitempty"`
	// Path is within the repository. The default is its root.
	Path string `json:"path,omitempty"`
}

// OCISource is a folder or file in an OCI artifact.
type OCISource struct {
	// URL is the artifact's address: oci://HOST/NAME:TAG or oci://HOST/NAME@DIGEST.
	URL string `json:"url"`
	// Path is within the artifact. The default is its root.
	Path string `json:"path,omitempty"`
}

// HelmSource is a chart in a classic or an OCI repository.
type HelmSource struct {
	// Repo is the repository's https:// or oci:// address.
	Repo string `json:"repo"`
	// Chart is the chart's name.
	Chart string `json:"chart"`
	// Version is a version or a range. The default is the newest that is not a pre-release.
	Version string `json:"version,omitempty"`
}
