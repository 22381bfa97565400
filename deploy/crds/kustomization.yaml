apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- garboard.dev_addonbindings.yaml
- garboard.dev_addonsets.yaml
- garboard.dev_clusteraddonsets.yaml
