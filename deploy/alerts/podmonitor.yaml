apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: garboard
  namespace: garboard-system
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: garboard}
  podMetricsEndpoints:
  # The label "namespace" is the set's, not the pod's.
  - {port: metrics, honorLabels: true}
