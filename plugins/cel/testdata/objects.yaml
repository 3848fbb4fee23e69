apiVersion: apps/v1
kind: Deployment
metadata: {name: good, namespace: prod, labels: {example.com/team: web}}
spec:
  replicas: 3
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {hostNetwork: false, containers: [{name: a, image: 'registry.example/web/a:1', resources: {requests: {cpu: 0.5}, limits: {memory: 1024Mi}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bare, namespace: prod}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: a, image: nginx}, {name: b, image: 'registry.example/b:1'}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: half, namespace: prod, labels: {example.com/team: web}}
spec:
  replicas: 2
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: a, image: 'registry.example/b:latest', resources: {requests: {cpu: 500m}, limits: {memory: 2G}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: large, namespace: dev, labels: {exempt: x}}
spec:
  replicas: 9
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {hostNetwork: true, containers: [{name: a, image: 'host:5000/a', resources: {requests: {cpu: 1}, limits: {memory: 1}}}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: dev, labels: {example.com/team: web}}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: a, image: 'db@sha256:0000000000000000000000000000000000000000000000000000000000000000'}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: queue, namespace: dev, annotations: {a: b}}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: a, image: queue}]}
---
{apiVersion: v1, kind: Service, metadata: {name: inside, namespace: prod, labels: {example.com/team: web}}, spec: {ports: [{name: a, port: 80}, {name: b, port: 81, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: outside, namespace: prod}, spec: {type: LoadBalancer, loadBalancerSourceRanges: [0.0.0.0/0], ports: [{name: a, port: 443}, {name: b, port: 22}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: ingress, namespace: prod, labels: {example.com/team: web}}, spec: {type: LoadBalancer, loadBalancerSourceRanges: [10.1.0.0/16], ports: [{port: 443}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: outside, namespace: dev, labels: {example.com/team: web}}, spec: {type: NodePort, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: prod}, data: {endpoint: 'https://example.com', version: 1.10.0, owner: web}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: dev}, data: {endpoint: 'http://example.com', version: 1.2.0, owner: Web Team}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: prod}, data: {endpoint: none}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: dev}, data: {endpoint: none}}
---
{apiVersion: v1, kind: Secret, metadata: {name: plain, namespace: dev}, stringData: {pin: '9071'}}
---
{apiVersion: v1, kind: Secret, metadata: {name: typed, namespace: dev}, type: example.com/token, stringData: {token: long-enough-for-it}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: new}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: sandbox}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: noted, annotations: {a: b}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: people}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: Group, name: staff}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: robots, namespace: prod, labels: {example.com/team: web}}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: ci}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: people, namespace: dev, labels: {example.com/team: web}}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: Group, name: staff}]}
---
{apiVersion: example.com/v1, kind: Proxy, metadata: {name: slow, namespace: dev}, spec: {}}
---
{apiVersion: example.com/v1, kind: Proxy, metadata: {name: quick, namespace: dev, labels: {example.com/team: web}}, spec: {timeout: 1s}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: loose, namespace: dev, labels: {example.com/team: web}}, spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: strict, namespace: dev, labels: {example.com/team: web}}, spec: {concurrencyPolicy: Forbid, schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}}
