apiVersion: v1
kind: ServiceAccount
metadata:
  name: garboard
  namespace: garboard-system
---
# It needs nothing of the add-ons' own kinds: it reaches each cluster with that cluster's kubeconfig.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: garboard
rules:
- apiGroups: [garboard.dev]
  resources: [addonsets, clusteraddonsets]
  verbs: [get, list, watch, patch]
- apiGroups: [garboard.dev]
  resources: [addonbindings]
  verbs: [list, watch, create, update, delete]
- apiGroups: [garboard.dev]
  resources: [addonsets/status, clusteraddonsets/status, addonbindings/status]
  verbs: [update]
# It reads kubeconfigs and sources, and creates and deletes revisions.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
  - clusters.cluster.x-k8s.io
  - clusterresourcesets.addons.cluster.x-k8s.io
  - clusterresourcesetbindings.addons.cluster.x-k8s.io
  verbs: [list, watch]
# These reads are for facts, and for telling whether an upgrade has started. A CRD's labels say which version to read.
- apiGroups: [infrastructure.cluster.x-k8s.io, controlplane.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get]
- apiGroups: [addons.cluster.x-k8s.io]
  resources: [clusterresourcesets, clusterresourcesetbindings]
  verbs: [list, watch]
# These writes are only for ClusterResourceSets that are taken over. Their sources get an owner reference.
- apiGroups: [addons.cluster.x-k8s.io]
  resources: [clusterresourcesets, clusterresourcesets/status]
  verbs: [update]
- apiGroups: [addons.cluster.x-k8s.io]
  resources: [clusterresourcesetbindings]
  verbs: [create, update, delete]
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [patch]
# These are only for sets that hold a cluster's upgrade or deletion. The Deployment's flags tell whether Cluster API obeys that.
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machines]
  verbs: [get, list, watch, patch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [machines.cluster.x-k8s.io]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [capi-controller-manager]
  verbs: [list]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: garboard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: garboard}
subjects:
- {kind: ServiceAccount, name: garboard, namespace: garboard-system}
---
# A provider in another API group adds its kinds with a ClusterRole that has this label. Cluster API's own label would bring rights to write.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: garboard-providers
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {garboard.dev/aggregate-to-controller: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: garboard-providers
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: garboard-providers}
subjects:
- {kind: ServiceAccount, name: garboard, namespace: garboard-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: garboard-election
  namespace: garboard-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: garboard-election
  namespace: garboard-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: garboard-election}
subjects:
- {kind: ServiceAccount, name: garboard, namespace: garboard-system}
