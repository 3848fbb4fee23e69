{{if not .FluxNamespace -}}
# Flux's NetworkPolicy keeps other namespaces from its artifacts. For a sourceRef to work, pass
# --flux-namespace flux-system, which adds a NetworkPolicy that lets this controller in.
{{end -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{json .Namespace}}
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
{{.CRD -}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bulkhead-controller
  namespace: {{json .Namespace}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bulkhead-controller
rules:
{{- if .Impersonates}}
- apiGroups: [jsonnet.io]
  resources: [konfigurations, konfigurations/status]
  verbs: [get, patch]
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [gitrepositories, buckets, ocirepositories, externalartifacts]
  verbs: [get]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, impersonate]
# The parents and Leases of sets, kubeconfigs and keys.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, update, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update, delete]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Drift shows in the metadata of whatever tenants apply.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list, watch]
{{- else}}
# A Konfiguration that names no ServiceAccount acts as the controller.
# With a default ServiceAccount, the controller needs far less.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: ["*"]
{{- end}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bulkhead-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bulkhead-controller
subjects:
- kind: ServiceAccount
  name: bulkhead-controller
  namespace: {{json .Namespace}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{.Shard}}
  namespace: {{json .Namespace}}
spec:
  replicas: {{.Replicas}}
  selector:
    matchLabels:
      app.kubernetes.io/name: {{.Shard}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{.Shard}}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: bulkhead-controller
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: controller
        image: {{json .Image}}
        args:
        - controller
        - run
        - --leader-elect
        - --metrics-addr=:8080
        - --health-addr=:9440
        {{- range .Arguments}}
        - {{json .}}
        {{- end}}
        env:
        - name: BULKHEAD_CACHE_DIR
          value: /tmp/cache
        ports:
        - name: metrics
          containerPort: 8080
        - name: health
          containerPort: 9440
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 200m, memory: 512Mi}
          limits: {memory: 4Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - name: tmp
          mountPath: /tmp
      volumes:
      - name: tmp
        emptyDir:
          sizeLimit: 4Gi
{{- if .FluxNamespace}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{json (print "allow-" .Namespace "-" .Shard)}}
  namespace: {{json .FluxNamespace}}
spec:
  podSelector:
    matchExpressions:
    - {key: app, operator: In, values: [source-controller, source-watcher]}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: {{json .Namespace}}
      podSelector:
        matchLabels:
          app.kubernetes.io/name: {{.Shard}}
    ports:
    - {protocol: TCP, port: 9090}
  # If Flux has no policies of its own, this one must not shut out its controllers and their metrics.
  - from:
    - podSelector: {}
  - from:
    - namespaceSelector: {}
    ports:
    - {protocol: TCP, port: 8080}
{{- end}}
