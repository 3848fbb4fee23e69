apiVersion: v1
kind: Namespace
metadata:
  name: platform-${env}
  labels:
    env: ${env}
