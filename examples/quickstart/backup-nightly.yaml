# This file sorts before crds.yaml, which defines its kind, and before namespace.yaml.
apiVersion: backup.example.com/v1
kind: BackupSchedule
metadata:
  name: nightly
  namespace: platform
spec:
  schedule: "0 3 * * *"
  keep: 14
