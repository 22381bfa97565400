apiVersion: v1
kind: ConfigMap
metadata: {name: cni}
data:
  cni.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: cni-config, namespace: kube-system}
    data: {version: v3.30}
