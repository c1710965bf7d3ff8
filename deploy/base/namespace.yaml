apiVersion: v1
kind: Namespace
metadata:
  name: ppaflow
  labels:
    pod-security.kubernetes.io/enforce: restricted
