apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: west, labels: {cni: default}}
spec: {paused: false}
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata: {name: cni}
spec:
  clusterSelector: {matchLabels: {cni: default}}
  strategy: ApplyOnce
  resources: [{kind: ConfigMap, name: cni}]
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSetBinding
metadata: {name: west}
spec:
  clusterName: west
  bindings:
  - clusterResourceSetName: cni
    resources:
    - {kind: ConfigMap, name: cni, applied: true, hash: "sha256:HASH", lastAppliedTime: "2026-01-01T00:00:00Z"}
