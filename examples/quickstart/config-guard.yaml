# The webhook's backend. Its image is a placeholder: these manifests are for a sandbox.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: config-guard
  namespace: platform
spec:
  selector:
    matchLabels:
      app: config-guard
  template:
    metadata:
      labels:
        app: config-guard
    spec:
      serviceAccountName: config-guard
      containers:
        - name: webhook
          image: example.com/config-guard:1.0.0
          args: [--rules=/etc/config-guard/rules.yaml]
          ports:
            - {name: https, containerPort: 8443}
          volumeMounts:
            - {name: rules, mountPath: /etc/config-guard, readOnly: true}
      volumes:
        - name: rules
          configMap:
            name: config-guard-rules
---
# This Service takes any free address, which could be the one that dns.yaml needs.
apiVersion: v1
kind: Service
metadata:
  name: config-guard
  namespace: platform
spec:
  selector:
    app: config-guard
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: config-guard-rules
  namespace: platform
data:
  rules.yaml: |
    forbiddenKeys: [password, token]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: config-guard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: config-guard
subjects:
  - {kind: ServiceAccount, name: config-guard, namespace: platform}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: config-guard
rules:
  # It publishes its own CA, which is why the webhook's manifest has no caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [config-guard]
    verbs: [get, patch]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: config-guard
  namespace: platform
