apiVersion: example.com/v1
kind: Gateway
metadata: {name: a, namespace: default, labels: {app: a}}
spec: {least: 4, most: 5, target: http, extra: {any: thing}, listeners: [{name: web}, {name: safe, protocol: TLS}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, namespace: default, creationTimestamp: null, annotations: {}}
spec:
  paused: false
  minReadySeconds: 0
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      serviceAccountName: web
      hostPID: false
      nodeSelector: {}
      tolerations: [{key: a, operator: Exists, effect: NoSchedule}]
      initContainers: [{name: first, image: 'host:5000/first', args: []}]
      containers:
      - name: a
        image: a:1
        securityContext: {privileged: false}
        resources: {requests: {cpu: 0.25, memory: 2048Mi}, limits: {cpu: 1}}
        ports: [{containerPort: 80}]
        livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: a, value: b}]}}
        readinessProbe: {grpc: {port: 81}, periodSeconds: 2}
        env:
        - {name: A, value: ''}
        - {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
      volumes:
      - {name: a}
      - {name: b, secret: {secretName: a}}
      - {name: c, configMap: {name: a}}
      - {name: d, hostPath: {path: /a}}
      - {name: e, projected: {sources: [{serviceAccountToken: {path: a}}]}}
      - {name: f, downwardAPI: {}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a, namespace: default}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: 'a:latest'}]}}
  volumeClaimTemplates: [{metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: a, namespace: default}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {hostNetwork: true, containers: [{name: a, image: a, ports: [{containerPort: 80}]}]}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: a, namespace: default}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {serviceAccount: web, containers: [{name: a, image: a}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: a, namespace: default}
spec:
  manualSelector: true
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: a, namespace: default}
spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: a, namespace: default}
spec:
  serviceAccountName: web
  automountServiceAccountToken: false
  hostNetwork: true
  containers: [{name: a, image: a, ports: [{containerPort: 80}], resources: {limits: {cpu: 1, memory: 1Gi}, requests: {cpu: 100m}}}]
---
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: default}, spec: {ports: [{name: a, port: 80}, {name: b, port: 81, targetPort: web}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: b, namespace: default}, spec: {type: LoadBalancer, sessionAffinity: ClientIP, ports: [{port: 80, nodePort: 30080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: c, namespace: default}, spec: {type: ExternalName, externalName: example.com}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default}, data: {a: YQ==, b: Yg==}, stringData: {b: c}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}, data: {a: ''}, binaryData: {b: Yg==}, immutable: false}
---
{apiVersion: v1, kind: Namespace, metadata: {name: a}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a, namespace: default}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1000M}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a, namespace: default}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
---
{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: b, namespace: default}, spec: {maxReplicas: 2, targetCPUUtilizationPercentage: 50, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a, namespace: default}, spec: {podSelector: {}, egress: [{ports: [{port: 53}]}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: a, namespace: default}
spec: {rules: [{host: example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a, namespace: default}, spec: {minAvailable: 50%, selector: {}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a, namespace: default}, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: a, namespace: default}
roleRef: {kind: Role, name: a}
subjects: [{kind: User, name: a}, {kind: ServiceAccount, name: a}]
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: a}, value: 5}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: a}, provisioner: example.com/a}
