apiVersion: v1
kind: Namespace
metadata:
  name: old
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: old
  annotations:
    config.kubernetes.io/depends-on: /namespaces/old/ConfigMap/settings
spec:
  replicas: 1 # kpt-set: ${count}
  template:
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                app: web
      containers:
      - name: web
        image: shop/web:1 # kpt-set: shop/${app}:${tag}
        args: # kpt-set: ${args}
        - --quiet
        envFrom:
        - configMapRef:
            name: settings
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers:
          - name: report
            image: shop/web:1
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: old
data:
  url: http://web.old.svc
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
  namespace: old
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: readers
subjects:
- kind: ServiceAccount
  name: web
  namespace: old
- kind: ServiceAccount
  name: agent
  namespace: other
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: gear
spec:
  image: shop/web:1
  owner: nobody
  containers:
  - name: gear
    image: shop/web:1
