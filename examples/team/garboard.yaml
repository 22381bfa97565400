apiVersion: garboard.dev/v1alpha1
kind: Addons

vars:
  tier: small
  monitoring: "false"
  zones: [a]
  versions: {web: ^1}

environments:
  staging:
    context: staging
    vars: {versions: {web: ^2}}
    varsFiles: [environments/staging.sops.yaml]
  prod:
    context: prod
    vars: {tier: large, monitoring: "true", zones: [a, b]}
    varsFiles: [environments/prod.sops.yaml]

addons:
- name: settings
  source: {path: settings}
  namespace: shop
  namespaceLabels: {tier: "${vars.tier}"}

- name: web
  source: {helm: {repo: "https://charts.example.com", chart: web, version: "${vars.versions.web}"}}
  namespace: shop
  releaseName: storefront
  dependsOn: [settings]
  valuesFiles: [web/values.yaml, {path: "web/values-${vars.tier}.yaml", optional: true}]

- name: monitoring
  enabled: ${vars.monitoring:bool}
  source: {url: "https://downloads.example.com/monitoring.yaml"}
  namespace: monitoring
