---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/move: ""
    clusterctl.cluster.x-k8s.io/move-hierarchy: ""
  name: addonsets.garboard.dev
spec:
  group: garboard.dev
  names:
    categories:
    - garboard
    kind: AddonSet
    listKind: AddonSetList
    plural: addonsets
    singular: addonset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.rollout
      name: Rollout
      type: string
    - jsonPath: .status.clusters
      name: Clusters
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AddonSet keeps add-ons on every matching cluster of its namespace.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: |-
              AddonSetSpec says what goes where. A change to addons, the variables, the environments or
              reserveIPs makes a revision, which is rolled out. The rest takes effect at once.
            properties:
              addons:
                description: Addons are as in garboard.yaml.
                items:
                  description: Addon is a set of objects with one source, one field
                    manager and one inventory.
                  properties:
                    adopt:
                      description: Adopt takes over objects that kubectl, Helm, Flux
                        or Argo CD installed.
                      type: boolean
                    alternatives:
                      description: Alternatives, in a set, are sources for some of
                        its clusters. A cluster gets the first that matches it, or
                        else Source.
                      items:
                        description: Alternative is an add-on's source for some of
                          a set's clusters. It has KubernetesVersion, ClusterSelector
                          or both, and all that it has must match.
                        properties:
                          clusterSelector:
                            description: ClusterSelector picks clusters by their labels.
                            properties:
                              matchExpressions:
                                description: matchExpressions is a list of label selector
                                  requirements. The requirements are ANDed.
                                items:
                                  description: |-
                                    A label selector requirement is a selector that contains values, a key, and an operator that
                                    relates the key and values.
                                  properties:
                                    key:
                                      description: key is the label key that the selector
                                        applies to.
                                      type: string
                                    operator:
                                      description: |-
                                        operator represents a key's relationship to a set of values.
                                        Valid operators are In, NotIn, Exists and DoesNotExist.
                                      type: string
                                    values:
                                      description: |-
                                        values is an array of string values. If the operator is In or NotIn,
                                        the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                        the values array must be empty. This array is replaced during a strategic
                                        merge patch.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                                x-kubernetes-list-type: atomic
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: |-
                                  matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                  map is equivalent to an element of matchExpressions, whose key field is "key", the
                                  operator is "In", and the values array contains only "value". The requirements are ANDed.
                                type: object
                            type: object
                            x-kubernetes-map-type: atomic
                          kubernetesVersion:
                            description: KubernetesVersion is a minor version, as
                              in "1.31", or a range, as in ">=1.31 <1.34". A provider's
                              suffix to a cluster's version is ignored.
                            maxLength: 200
                            type: string
                          source:
                            description: Source is what those clusters get.
                            properties:
                              configMap:
                                description: ConfigMap is in the set's namespace.
                                  Each key is a file, which may be gzipped.
                                properties:
                                  name:
                                    description: Name is the object's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                                x-kubernetes-validations:
                                - message: 'the name cannot be a reference; list each
                                    source under the add-on''s alternatives, as in
                                    {clusterSelector: {matchLabels: {cni: cilium}},
                                    source: {configMap: {name: cilium}}}'
                                  rule: '!self.name.contains(''${'')'
                              git:
                                description: Git is a git repository.
                                properties:
                                  path:
                                    description: Path is within the repository. The
                                      default is its root.
                                    type: string
                                  ref:
                                    description: Ref is a branch, a tag or a full
                                      commit hash. The default is the repository's
                                      HEAD.
                                    type: string
                                  url:
                                    description: URL is the repository's HTTPS or
                                      SSH address.
                                    type: string
                                required:
                                - url
                                type: object
                              helm:
                                description: Helm is a chart in a Helm repository.
                                properties:
                                  chart:
                                    description: Chart is the chart's name.
                                    type: string
                                  repo:
                                    description: Repo is the repository's https://
                                      or oci:// address.
                                    type: string
                                  version:
                                    description: Version is a version or a range.
                                      The default is the newest that is not a pre-release.
                                    type: string
                                required:
                                - chart
                                - repo
                                type: object
                              oci:
                                description: OCI is an artifact in an OCI registry.
                                properties:
                                  path:
                                    description: Path is within the artifact. The
                                      default is its root.
                                    type: string
                                  url:
                                    description: 'URL is the artifact''s address:
                                      oci://HOST/NAME:TAG or oci://HOST/NAME@DIGEST.'
                                    type: string
                                required:
                                - url
                                type: object
                              path:
                                description: 'Path is a local file or folder: manifests,
                                  a chart or a kustomization.'
                                type: string
                              secret:
                                description: Secret is in the set's namespace. Each
                                  key is a file, which may be gzipped. All in it but
                                  the objects' names is masked.
                                properties:
                                  name:
                                    description: Name is the object's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                                x-kubernetes-validations:
                                - message: 'the name cannot be a reference; list each
                                    source under the add-on''s alternatives, as in
                                    {clusterSelector: {matchLabels: {cni: cilium}},
                                    source: {secret: {name: cilium}}}'
                                  rule: '!self.name.contains(''${'')'
                              secretRef:
                                description: |-
                                  SecretRef holds the login for a remote source, under the keys username, password,
                                  token, identity, known_hosts, ca.crt, and .dockerconfigjson or config.json.
                                properties:
                                  name:
                                    description: Name is the object's name.
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    type: string
                                required:
                                - name
                                type: object
                              sha256:
                                description: SHA256 is the checksum that the content
                                  at URL must have.
                                type: string
                              url:
                                description: URL is an HTTPS address of a manifest,
                                  or of a .tar.gz archive.
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: a set cannot read the controller's files; use
                                configMap, secret, url, git, oci or helm
                              rule: '!has(self.path)'
                            - message: give exactly one of configMap, secret, url,
                                git, oci and helm
                              rule: has(self.path) || [has(self.configMap), has(self.secret),
                                has(self.url), has(self.git), has(self.oci), has(self.helm)].exists_one(x,
                                x)
                        required:
                        - source
                        type: object
                        x-kubernetes-validations:
                        - message: give kubernetesVersion, clusterSelector or both;
                            the add-on's own source is the default
                          rule: has(self.kubernetesVersion) || has(self.clusterSelector)
                      maxItems: 20
                      type: array
                    beforeUpgrade:
                      description: BeforeUpgrade, in a set, picks the alternative
                        by the version that a Cluster is to have, and holds its upgrade
                        until the add-on is ready.
                      type: boolean
                    createOnly:
                      description: CreateOnly creates the objects that are absent,
                        and changes none.
                      type: boolean
                    dependsOn:
                      description: DependsOn names the add-ons that must be ready
                        first.
                      items:
                        type: string
                      type: array
                    enabled:
                      description: Enabled, if false, leaves the add-on out. It may
                        be a reference to a variable or to a label.
                      x-kubernetes-preserve-unknown-fields: true
                    envsubst:
                      description: Envsubst also fills in ${NAME}, ${NAME:=default}
                        and the other forms of Flux's postBuild, in manifests and
                        in a chart's values.
                      type: boolean
                    exclude:
                      description: Exclude leaves files or objects out.
                      items:
                        description: Exclude selects files or objects. All stated
                          fields must match, and each may hold * as a wildcard.
                        properties:
                          file:
                            description: File is a path within the source, or a base
                              name.
                            type: string
                          kind:
                            description: Kind is the objects' kind.
                            type: string
                          name:
                            description: Name is the objects' name.
                            type: string
                          namespace:
                            description: Namespace is the objects' namespace.
                            type: string
                        type: object
                      type: array
                    healthChecks:
                      description: HealthChecks say when objects of a kind are ready,
                        in place of the built-in rules.
                      items:
                        description: |-
                          HealthCheck judges the objects of one kind with CEL. An expression sees the
                          object as self, and its apiVersion, kind, metadata, spec and status by those names.
                        properties:
                          failed:
                            description: Failed is true when waiting is pointless.
                            type: string
                          kind:
                            description: 'Kind is the objects'' kind: "Kind", or "Kind.group"
                              where that is ambiguous.'
                            type: string
                          name:
                            description: Name limits the check to one object.
                            type: string
                          ready:
                            description: Ready is true when the object is ready.
                            type: string
                        required:
                        - kind
                        - ready
                        type: object
                      type: array
                    images:
                      description: Images change the images of containers, as in Kustomize.
                      items:
                        description: Image gives the containers that use one image
                          another name, tag or digest.
                        properties:
                          digest:
                            description: Digest takes the place of the tag and the
                              digest. With NewTag, the image has both.
                            type: string
                          name:
                            description: Name is the image as it is written, without
                              its tag and digest.
                            type: string
                          newName:
                            description: NewName takes the place of Name.
                            type: string
                          newTag:
                            description: NewTag takes the place of the tag and the
                              digest.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    name:
                      description: Name identifies the add-on in the cluster. For
                        a chart it is also the default release name.
                      maxLength: 100
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace is for objects that name none. It is
                        created if it is missing.
                      type: string
                    namespaceLabels:
                      additionalProperties:
                        type: string
                      description: NamespaceLabels are put on that Namespace.
                      type: object
                    onConflict:
                      description: 'OnConflict decides a stated field that another
                        manager holds: take (the default), yield or fail.'
                      enum:
                      - take
                      - yield
                      - fail
                      type: string
                    openshift:
                      description: OpenShift chooses among manifests by their release
                        annotations.
                      properties:
                        capabilities:
                          description: Capabilities are the enabled capabilities.
                            If this is absent, all are enabled.
                          items:
                            type: string
                          type: array
                        exclude:
                          description: Exclude is the identifier that exclude.release.openshift.io
                            annotations name.
                          type: string
                        featureGates:
                          description: FeatureGates are the enabled feature gates.
                          items:
                            type: string
                          type: array
                        featureSet:
                          description: FeatureSet is the active feature set. The default
                            is Default.
                          type: string
                        profile:
                          description: Profile is the cluster profile. The default
                            is self-managed-high-availability.
                          type: string
                      type: object
                    patches:
                      description: Patches change objects, as in Kustomize.
                      items:
                        description: Patch is a strategic merge patch or a JSON patch.
                          It has either Patch or Path.
                        properties:
                          patch:
                            description: Patch is the patch's text.
                            type: string
                          path:
                            description: Path is a file that holds the patch.
                            type: string
                          target:
                            description: Target selects the objects to patch. A strategic
                              merge patch may name its object itself.
                            properties:
                              annotationSelector:
                                description: AnnotationSelector selects by annotations,
                                  written like a label selector.
                                type: string
                              group:
                                description: Group is the objects' API group.
                                type: string
                              kind:
                                description: Kind is the objects' kind.
                                type: string
                              labelSelector:
                                description: LabelSelector selects by labels, written
                                  as for kubectl -l.
                                type: string
                              name:
                                description: Name is a regular expression for the
                                  objects' names.
                                type: string
                              namespace:
                                description: Namespace is a regular expression for
                                  the objects' namespace.
                                type: string
                              version:
                                description: Version is the objects' API version,
                                  without the group.
                                type: string
                            type: object
                        type: object
                      type: array
                    postHooksWait:
                      description: PostHooksWait says whether Helm's post hooks wait
                        until the add-on's objects are ready. By default they do only
                        with --wait=ready.
                      type: boolean
                    prune:
                      description: Prune, if false, keeps what the source no longer
                        holds.
                      type: boolean
                    publicVars:
                      description: PublicVars names variables from Secrets or encrypted
                        files that are not masked, and so may be part of an object's
                        name.
                      items:
                        type: string
                      type: array
                    releaseName:
                      description: ReleaseName is what a chart sees as .Release.Name.
                        The default is the add-on's name.
                      type: string
                    replace:
                      additionalProperties:
                        type: string
                      description: Replace maps a literal placeholder, such as __DNS_SERVER__,
                        to its value.
                      type: object
                    restartOnChange:
                      description: RestartOnChange rolls a workload when one of the
                        add-on's ConfigMaps or Secrets that its pods use changes.
                      type: boolean
                    runLevels:
                      description: RunLevels, if false, lets an upgrade go ahead although
                        a lower run level (0000_NN_ in a file's name) is not ready.
                      type: boolean
                    source:
                      description: Source is where its manifests, chart or kustomization
                        come from. With Alternatives it is the default, and may be
                        left out.
                      properties:
                        configMap:
                          description: ConfigMap is in the set's namespace. Each key
                            is a file, which may be gzipped.
                          properties:
                            name:
                              description: Name is the object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: 'the name cannot be a reference; list each source
                              under the add-on''s alternatives, as in {clusterSelector:
                              {matchLabels: {cni: cilium}}, source: {configMap: {name:
                              cilium}}}'
                            rule: '!self.name.contains(''${'')'
                        git:
                          description: Git is a git repository.
                          properties:
                            path:
                              description: Path is within the repository. The default
                                is its root.
                              type: string
                            ref:
                              description: Ref is a branch, a tag or a full commit
                                hash. The default is the repository's HEAD.
                              type: string
                            url:
                              description: URL is the repository's HTTPS or SSH address.
                              type: string
                          required:
                          - url
                          type: object
                        helm:
                          description: Helm is a chart in a Helm repository.
                          properties:
                            chart:
                              description: Chart is the chart's name.
                              type: string
                            repo:
                              description: Repo is the repository's https:// or oci://
                                address.
                              type: string
                            version:
                              description: Version is a version or a range. The default
                                is the newest that is not a pre-release.
                              type: string
                          required:
                          - chart
                          - repo
                          type: object
                        oci:
                          description: OCI is an artifact in an OCI registry.
                          properties:
                            path:
                              description: Path is within the artifact. The default
                                is its root.
                              type: string
                            url:
                              description: 'URL is the artifact''s address: oci://HOST/NAME:TAG
                                or oci://HOST/NAME@DIGEST.'
                              type: string
                          required:
                          - url
                          type: object
                        path:
                          description: 'Path is a local file or folder: manifests,
                            a chart or a kustomization.'
                          type: string
                        secret:
                          description: Secret is in the set's namespace. Each key
                            is a file, which may be gzipped. All in it but the objects'
                            names is masked.
                          properties:
                            name:
                              description: Name is the object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: 'the name cannot be a reference; list each source
                              under the add-on''s alternatives, as in {clusterSelector:
                              {matchLabels: {cni: cilium}}, source: {secret: {name:
                              cilium}}}'
                            rule: '!self.name.contains(''${'')'
                        secretRef:
                          description: |-
                            SecretRef holds the login for a remote source, under the keys username, password,
                            token, identity, known_hosts, ca.crt, and .dockerconfigjson or config.json.
                          properties:
                            name:
                              description: Name is the object's name.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        sha256:
                          description: SHA256 is the checksum that the content at
                            URL must have.
                          type: string
                        url:
                          description: URL is an HTTPS address of a manifest, or of
                            a .tar.gz archive.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: a set cannot read the controller's files; use configMap,
                          secret, url, git, oci or helm
                        rule: '!has(self.path)'
                      - message: give exactly one of configMap, secret, url, git,
                          oci and helm
                        rule: has(self.path) || [has(self.configMap), has(self.secret),
                          has(self.url), has(self.git), has(self.oci), has(self.helm)].exists_one(x,
                          x)
                    substitute:
                      description: |-
                        Substitute, if false, leaves the references to facts and variables in the manifests as they are.
                        If true, it also fills in the facts within an AddonSet and its sources, which are otherwise refused.
                      type: boolean
                    template:
                      description: Template renders the manifests, or a chart's values
                        and values files, as Go templates, with facts and variables.
                      type: boolean
                    values:
                      description: Values are a chart's values. They override ValuesFiles.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    valuesFiles:
                      description: |-
                        ValuesFiles are a chart's values files, which SOPS may have encrypted. Later ones override earlier ones.
                        One whose name ends in .gotmpl is a Go template.
                      items:
                        description: File is a path, or a mapping with path and optional.
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    valuesFrom:
                      description: ValuesFrom reads a chart's values from live objects.
                        Later ones override earlier ones, and valuesFiles overrides
                        them all.
                      items:
                        description: ValuesFrom is a values file in a live ConfigMap
                          or Secret. Values from a Secret are masked in all output.
                        properties:
                          from:
                            description: From, if it is management, makes a set read
                              in the cluster's namespace on the management cluster.
                            enum:
                            - management
                            type: string
                          key:
                            description: Key is the key that holds the values. The
                              default is values.yaml.
                            type: string
                          kind:
                            description: Kind is ConfigMap or Secret.
                            type: string
                          object:
                            description: Object is its "namespace/name". On the management
                              cluster it is a name, which may refer to the cluster's
                              facts.
                            type: string
                          optional:
                            description: Optional goes without these values if the
                              object or the key is absent, and does not wait for it.
                            type: boolean
                        required:
                        - kind
                        - object
                        type: object
                      type: array
                    valuesTemplate:
                      description: ValuesTemplate is a Go template that gives a chart's
                        values in YAML. They override valuesFiles, and values overrides
                        them.
                      type: string
                    vars:
                      additionalProperties:
                        description: 'Value is a variable''s value: text, a list or
                          a map.'
                        x-kubernetes-preserve-unknown-fields: true
                      description: Vars override the file's variables for this add-on.
                      type: object
                    varsFiles:
                      description: VarsFiles hold more variables for this add-on.
                      items:
                        description: File is a path, or a mapping with path and optional.
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    varsFrom:
                      description: VarsFrom reads variables from live objects for
                        this add-on.
                      items:
                        description: VarFrom is a variable that is read from a field
                          of a live object. One that comes from a Secret is masked
                          in all output.
                        properties:
                          apiVersion:
                            description: APIVersion is the object's API version. The
                              default is v1.
                            type: string
                          field:
                            description: Field is a path such as status.apiServerURL
                              or data["ca.crt"]. A Secret's data is decoded.
                            type: string
                          from:
                            description: From, if it is management, makes a set read
                              a ConfigMap or Secret in the cluster's namespace on
                              the management cluster.
                            enum:
                            - management
                            type: string
                          kind:
                            description: Kind is the object's kind.
                            type: string
                          name:
                            description: Name is the variable's name. Without name
                              and field, each key of a ConfigMap or Secret is a variable,
                              unless something else defines it.
                            type: string
                          object:
                            description: Object is its "namespace/name", or its "name"
                              at cluster scope. On the management cluster it is a
                              name, which may refer to the cluster's facts.
                            type: string
                          optional:
                            description: Optional leaves the variable undefined if
                              the object or the field is absent, and does not wait
                              for it.
                            type: boolean
                        required:
                        - kind
                        - object
                        type: object
                      type: array
                    waitForWebhooks:
                      description: WaitForWebhooks, if false, applies custom resources
                        before their own add-on's webhook, which then never checks
                        them.
                      type: boolean
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give source, alternatives or both
                    rule: has(self.source) || (has(self.alternatives) && size(self.alternatives)
                      > 0)
                maxItems: 200
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              allowMassPrune:
                description: |-
                  AllowMassPrune prunes even if a source looks empty, wrong or cut off, if most clusters leave a set
                  that deletes, or if an add-on that is to be deleted is still needed.
                type: boolean
              clusterSelector:
                description: ClusterSelector picks Cluster API Clusters, and Secrets
                  labelled garboard.dev/cluster.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: 'clusterSelector must not be empty: it would pick every
                    cluster'
                  rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions)
                    && size(self.matchExpressions) > 0)
              decryption:
                description: Decryption has the keys for files that SOPS has encrypted.
                properties:
                  secretRef:
                    description: SecretRef holds age keys under any key, and logins
                      under sops.aws-kms, sops.gcp-kms, sops.azure-kv and sops.vault-token.
                    properties:
                      name:
                        description: Name is the object's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
              deletionPolicy:
                description: |-
                  DeletionPolicy decides the objects of an add-on that leaves the set, of a
                  cluster that stops matching, and of a set that is deleted. The default is Orphan.
                enum:
                - Orphan
                - Delete
                type: string
              environment:
                description: 'Environment picks one of them: a name, or a reference
                  to a label, which picks one for each cluster.'
                type: string
              environments:
                additionalProperties:
                  description: Environment is what one kind of cluster has otherwise
                    than the rest.
                  properties:
                    context:
                      description: Context is the kubeconfig context to use, unless
                        --context is given.
                      type: string
                    vars:
                      additionalProperties:
                        description: 'Value is a variable''s value: text, a list or
                          a map.'
                        x-kubernetes-preserve-unknown-fields: true
                      description: Vars override the file's variables. Maps are merged.
                      type: object
                    varsFiles:
                      description: VarsFiles hold more variables for this environment.
                      items:
                        description: File is a path, or a mapping with path and optional.
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    varsFrom:
                      description: VarsFrom reads variables from live objects for
                        this environment.
                      items:
                        description: VarFrom is a variable that is read from a field
                          of a live object. One that comes from a Secret is masked
                          in all output.
                        properties:
                          apiVersion:
                            description: APIVersion is the object's API version. The
                              default is v1.
                            type: string
                          field:
                            description: Field is a path such as status.apiServerURL
                              or data["ca.crt"]. A Secret's data is decoded.
                            type: string
                          from:
                            description: From, if it is management, makes a set read
                              a ConfigMap or Secret in the cluster's namespace on
                              the management cluster.
                            enum:
                            - management
                            type: string
                          kind:
                            description: Kind is the object's kind.
                            type: string
                          name:
                            description: Name is the variable's name. Without name
                              and field, each key of a ConfigMap or Secret is a variable,
                              unless something else defines it.
                            type: string
                          object:
                            description: Object is its "namespace/name", or its "name"
                              at cluster scope. On the management cluster it is a
                              name, which may refer to the cluster's facts.
                            type: string
                          optional:
                            description: Optional leaves the variable undefined if
                              the object or the field is absent, and does not wait
                              for it.
                            type: boolean
                        required:
                        - kind
                        - object
                        type: object
                      type: array
                  type: object
                description: Environments override the variables. In a set they have
                  vars and varsFrom only.
                type: object
              impersonate:
                description: Impersonate is whom to act as in the clusters.
                properties:
                  groups:
                    description: Groups are the groups to act as a member of.
                    items:
                      type: string
                    type: array
                  user:
                    description: User is a name such as system:serviceaccount:kube-system:addons.
                    minLength: 1
                    type: string
                required:
                - user
                type: object
              interval:
                description: Interval is how often a remote source that is not pinned
                  is checked. The default is 10m.
                maxLength: 16
                pattern: ^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                type: string
                x-kubernetes-validations:
                - message: interval must be at least 1s
                  rule: duration(self) >= duration('1s')
              inventoryNamespace:
                default: kube-system
                description: InventoryNamespace is where the add-ons' inventories
                  are kept in each cluster.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: 'inventoryNamespace cannot change: the inventories would
                    be lost'
                  rule: self == oldSelf
              lifecycle:
                description: Lifecycle takes part in Cluster API's upgrade and deletion
                  of the clusters.
                properties:
                  deleteLoadBalancers:
                    description: DeleteLoadBalancers deletes all LoadBalancer Services
                      of a Cluster that is being deleted, before its Machines go.
                    properties:
                      timeout:
                        description: Timeout is how long the Machines wait for the
                          Services to go. The default is 10m.
                        maxLength: 16
                        pattern: ^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                        type: string
                        x-kubernetes-validations:
                        - message: timeout must be at least 1s
                          rule: duration(self) >= duration('1s')
                    type: object
                  holdForRemovedAPIs:
                    description: HoldForRemovedAPIs holds an upgrade of Kubernetes
                      that would remove an API which one of the set's add-ons uses.
                    type: boolean
                type: object
              reserveIPs:
                description: ReserveIPs are Service addresses that someone else will
                  claim later.
                items:
                  type: string
                type: array
              revisionHistoryLimit:
                description: RevisionHistoryLimit is how many revisions are kept,
                  beside those in use. The default is 10.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
              rollout:
                description: Rollout says how a change spreads.
                properties:
                  autoRollback:
                    description: AutoRollback returns to the last good revision when
                      a newer one halts.
                    type: boolean
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'MaxUnavailable is how many clusters change at a
                      time: a number, or a share of all of them. The default is 25%.'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: give a number from 1, or a percentage from 1% to 100%
                      rule: 'type(self) == int ? self >= 1 : self.matches(''^(100|[1-9][0-9]?)%$'')'
                  soak:
                    description: Soak is how long a cluster must stay sound before
                      the next takes its place.
                    maxLength: 16
                    pattern: ^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                    type: string
                    x-kubernetes-validations:
                    - message: soak must be a duration such as 5m
                      rule: duration(self) >= duration('0s')
                  stages:
                    description: Stages go in order. A cluster is in the first that
                      matches it, and the rest come last.
                    items:
                      description: Stage is some clusters that change before the later
                        ones.
                      properties:
                        approval:
                          description: Approval makes each revision wait for `garboard
                            fleet approve` before it enters the stage.
                          type: boolean
                        clusterSelector:
                          description: ClusterSelector picks the stage's clusters
                            from among the set's. It must not be empty.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        name:
                          description: Name identifies the stage in the status.
                          maxLength: 63
                          minLength: 1
                          type: string
                        optional:
                          description: Optional lets a rollout pass the stage although
                            none of its clusters has proved the revision.
                          type: boolean
                        windows:
                          description: Windows are when the stage's clusters may begin
                            a change.
                          items:
                            description: Window is a span of time that recurs.
                            properties:
                              duration:
                                description: Duration is how long it stays open.
                                maxLength: 16
                                pattern: ^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                                type: string
                              schedule:
                                description: 'Schedule is when it opens, in the five
                                  fields of cron: "0 22 * * MON-THU".'
                                maxLength: 200
                                type: string
                              timeZone:
                                description: TimeZone is a name such as Europe/Berlin.
                                  The default is UTC.
                                maxLength: 63
                                type: string
                            required:
                            - duration
                            - schedule
                            type: object
                          maxItems: 20
                          type: array
                      required:
                      - clusterSelector
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  timeout:
                    description: Timeout is how long a changed cluster may be less
                      healthy than before, or not answer. The default is 10m.
                    maxLength: 16
                    pattern: ^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                    type: string
                    x-kubernetes-validations:
                    - message: timeout must be at least 1s
                      rule: duration(self) >= duration('1s')
                  windows:
                    description: Windows are when a cluster may begin a change, unless
                      its stage has windows of its own. The default is always.
                    items:
                      description: Window is a span of time that recurs.
                      properties:
                        duration:
                          description: Duration is how long it stays open.
                          maxLength: 16
                          pattern: ^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                          type: string
                        schedule:
                          description: 'Schedule is when it opens, in the five fields
                            of cron: "0 22 * * MON-THU".'
                          maxLength: 200
                          type: string
                        timeZone:
                          description: TimeZone is a name such as Europe/Berlin. The
                            default is UTC.
                          maxLength: 63
                          type: string
                      required:
                      - duration
                      - schedule
                      type: object
                    maxItems: 20
                    type: array
                type: object
              suspend:
                description: Suspend stops all writes to the clusters, repairs and
                  deletions included.
                type: boolean
              takeOwnership:
                description: TakeOwnership takes over add-ons that the command line
                  or another set applied.
                type: boolean
              vars:
                additionalProperties:
                  description: 'Value is a variable''s value: text, a list or a map.'
                  x-kubernetes-preserve-unknown-fields: true
                description: Vars are variables for every add-on.
                type: object
              varsFrom:
                description: VarsFrom reads variables from objects of each target
                  cluster.
                items:
                  description: VarFrom is a variable that is read from a field of
                    a live object. One that comes from a Secret is masked in all output.
                  properties:
                    apiVersion:
                      description: APIVersion is the object's API version. The default
                        is v1.
                      type: string
                    field:
                      description: Field is a path such as status.apiServerURL or
                        data["ca.crt"]. A Secret's data is decoded.
                      type: string
                    from:
                      description: From, if it is management, makes a set read a ConfigMap
                        or Secret in the cluster's namespace on the management cluster.
                      enum:
                      - management
                      type: string
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    name:
                      description: Name is the variable's name. Without name and field,
                        each key of a ConfigMap or Secret is a variable, unless something
                        else defines it.
                      type: string
                    object:
                      description: Object is its "namespace/name", or its "name" at
                        cluster scope. On the management cluster it is a name, which
                        may refer to the cluster's facts.
                      type: string
                    optional:
                      description: Optional leaves the variable undefined if the object
                        or the field is absent, and does not wait for it.
                      type: boolean
                  required:
                  - kind
                  - object
                  type: object
                type: array
            required:
            - addons
            - clusterSelector
            type: object
          status:
            description: AddonSetStatus sums up the set's bindings.
            properties:
              clusters:
                description: Clusters counts the clusters that match.
                format: int32
                type: integer
              conditions:
                description: Conditions has Ready, which is true only if every binding
                  is Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              halt:
                description: Halt is set while the rollout is halted.
                properties:
                  clusters:
                    description: Clusters are those that were harmed, and have not
                      been seen to recover.
                    items:
                      type: string
                    type: array
                  message:
                    description: Message says what happened to the first.
                    type: string
                  number:
                    description: Number tells this halt from the set's others. The
                      annotation garboard.dev/lift-halt names it.
                    format: int64
                    type: integer
                  revision:
                    description: Revision is the one that was being rolled out.
                    format: int64
                    type: integer
                required:
                - clusters
                - message
                - number
                - revision
                type: object
              halts:
                description: Halts counts the halts so far.
                format: int64
                type: integer
              heartbeats:
                description: Heartbeats has one entry for each shard of the controller.
                  A status is current only while they are renewed.
                items:
                  description: Heartbeat says that one shard of the controller serves
                    a set.
                  properties:
                    shard:
                      description: Shard is its --shard.
                      format: int32
                      type: integer
                    shards:
                      description: Shards is its --shards.
                      format: int32
                      type: integer
                    time:
                      description: Time is renewed every 15 s, and counts for 45 s.
                      format: date-time
                      type: string
                  required:
                  - shard
                  - shards
                  - time
                  type: object
                type: array
              history:
                description: History has the revisions that are kept, oldest first.
                items:
                  description: RevisionStatus is what became of a revision.
                  properties:
                    changed:
                      description: Changed names the add-ons that differ from the
                        revision that was in force before it.
                      items:
                        type: string
                      type: array
                    created:
                      description: Created is when the revision was made.
                      format: date-time
                      type: string
                    message:
                      description: Message says why it halted, if it did.
                      type: string
                    revision:
                      description: Revision is the revision's number, from 1.
                      format: int64
                      type: integer
                    rollout:
                      description: 'Rollout is what became of the revision: Progressing,
                        Halted, Complete, Suspended, RolledBack or Superseded.'
                      type: string
                  required:
                  - created
                  - revision
                  type: object
                type: array
              lastGoodRevision:
                description: LastGoodRevision is the last whose rollout completed.
                  A new cluster gets it.
                format: int64
                type: integer
              lifecycle:
                description: Lifecycle has the first few upgrades that the set holds,
                  and requests that have no effect. The object of each is its first
                  cluster.
                items:
                  description: Cause is why something is not as it should be.
                  properties:
                    addon:
                      description: Addon is the add-on that has the object. Only a
                        fight states it.
                      type: string
                    blockedBy:
                      description: BlockedBy is the add-on in the way, if there is
                        one. It is named as in the status of its own binding, which
                        may be another set's.
                      type: string
                    code:
                      description: Code is for programs.
                      type: string
                    detail:
                      description: Detail is what lies behind it.
                      type: string
                    hint:
                      description: Hint is what to do next.
                      type: string
                    message:
                      description: Message says what is wrong.
                      type: string
                    object:
                      description: Object is the first object that it holds up.
                      type: string
                    others:
                      description: Others counts the other objects that it holds up.
                      format: int32
                      type: integer
                    source:
                      description: Source is the file and line of that object's manifest.
                      type: string
                  required:
                  - code
                  - message
                  type: object
                type: array
              nextStep:
                description: NextStep says what a person can do, if the set needs
                  one.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  the status is about.
                format: int64
                type: integer
              readyClusters:
                description: ReadyClusters counts the clusters whose binding is Ready.
                format: int32
                type: integer
              revision:
                description: Revision is the one that the clusters should have.
                format: int64
                type: integer
              rolledBack:
                description: RolledBack names the add-ons that stay behind their sources,
                  until those change.
                items:
                  type: string
                type: array
              rollout:
                description: 'Rollout is how far Revision has come: Progressing, Halted,
                  Complete or Suspended.'
                type: string
              selector:
                description: Selector is the clusterSelector that is in force.
                type: string
              stage:
                description: Stage is the one that is under way, if it has a name.
                type: string
              unloaded:
                description: Unloaded names the add-ons whose sources do not load.
                items:
                  type: string
                type: array
              updatedClusters:
                description: UpdatedClusters counts the clusters that Revision has
                  reached.
                format: int32
                type: integer
              waiting:
                description: Waiting is set while the rollout waits for a person or
                  a window.
                properties:
                  message:
                    description: Message says it in words.
                    type: string
                  reason:
                    description: Reason is Held, AwaitingApproval, OutsideWindow,
                      Unproven or MassPrune.
                    type: string
                  stage:
                    description: Stage is the one that it concerns. The clusters of
                      no named stage are in the stage "rest".
                    type: string
                required:
                - message
                - reason
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a set's name has at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
