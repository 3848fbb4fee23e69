apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  size: {{ eq .Values.env "prod" | ternary "4Gi" "64Mi" }}
