# This file sorts last, after everything that lives in the Namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: platform
  labels:
    example.com/config-guard: enabled
