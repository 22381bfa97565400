apiVersion: v1
kind: ConfigMap
metadata: {name: cni-config, namespace: kube-system}
data: {version: v3.20}
