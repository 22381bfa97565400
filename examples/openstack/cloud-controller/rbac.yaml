apiVersion: v1
kind: ServiceAccount
metadata: {name: cloud-controller-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cloud-controller-manager}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update, patch, delete]}
- {apiGroups: [""], resources: [services], verbs: [get, list, watch, update, patch]}
- {apiGroups: [""], resources: [nodes/status, services/status], verbs: [update, patch]}
- {apiGroups: [""], resources: [events], verbs: [create, update, patch]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cloud-controller-manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cloud-controller-manager}
subjects: [{kind: ServiceAccount, namespace: kube-system, name: cloud-controller-manager}]
