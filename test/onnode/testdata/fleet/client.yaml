# Another set, whose pod is ready while that server resolves a name.
apiVersion: garboard.dev/v1alpha1
kind: AddonSet
metadata: {name: client}
spec:
  clusterSelector: {matchLabels: {env: dns}}
  inventoryNamespace: fleet-dns
  deletionPolicy: Delete
  addons:
  - {name: fleet-client, source: {configMap: {name: fleet-client}}, namespace: fleet-dns}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: fleet-client}
data:
  client.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: client}
    spec:
      selector: {matchLabels: {app: client}}
      template:
        metadata: {labels: {app: client}}
        spec:
          terminationGracePeriodSeconds: 0
          containers:
          - name: client
            image: lab.test/busybox:1
            command: [sleep, 1d]
            readinessProbe:
              exec: {command: [sh, -c, 'nslookup -type=a app.example.test. "$DNS_SERVICE_HOST" | grep -q 192.0.2.1']}
              periodSeconds: 1
              timeoutSeconds: 2
              failureThreshold: 2
