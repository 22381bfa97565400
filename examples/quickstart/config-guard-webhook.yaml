# This webhook fails closed, and sorts before its backend in config-guard.yaml.
# Applied in that order, it refuses the ConfigMap that its own pod needs to start.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: config-guard
webhooks:
  - name: config-guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service:
        name: config-guard
        namespace: platform
        path: /validate
    namespaceSelector:
      matchLabels:
        example.com/config-guard: enabled
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps]
