# Scraping and alert rules for the fleet controller. They need the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- podmonitor.yaml
- rules.yaml
