apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterresourcesetbindings.addons.cluster.x-k8s.io}
spec:
  group: addons.cluster.x-k8s.io
  names: {kind: ClusterResourceSetBinding, plural: clusterresourcesetbindings}
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: false
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - name: v1beta2
    served: true
    storage: true
    subresources: {}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
