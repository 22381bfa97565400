# A DNS server. With broken.conf its pod is ready too, but it resolves no name.
apiVersion: garboard.dev/v1alpha1
kind: AddonSet
metadata: {name: dns}
spec:
  clusterSelector: {matchLabels: {env: dns}}
  inventoryNamespace: fleet-dns
  deletionPolicy: Delete
  rollout: {autoRollback: true, timeout: 8s}
  vars: {conf: good.conf}
  addons:
  - {name: fleet-dns, source: {configMap: {name: fleet-dns}}, namespace: fleet-dns}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: fleet-dns}
data:
  dns.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: dns}
    spec:
      selector: {matchLabels: {app: dns}}
      template:
        metadata: {labels: {app: dns}}
        spec:
          terminationGracePeriodSeconds: 0
          containers:
          - name: coredns
            image: lab.test/coredns:1
            args: [-conf, "/config/${vars.conf}"]
            readinessProbe: {httpGet: {path: /ready, port: 8181}, periodSeconds: 1}
            volumeMounts: [{name: config, mountPath: /config}]
          volumes: [{name: config, configMap: {name: dns}}]
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: dns}
    data:
      good.conf: |
        .:53 {
          ready
          hosts {
            192.0.2.1 app.example.test
          }
        }
      broken.conf: |
        .:53 {
          ready
        }
    ---
    apiVersion: v1
    kind: Service
    metadata: {name: dns}
    spec:
      selector: {app: dns}
      ports: [{name: dns, port: 53, protocol: UDP}]
