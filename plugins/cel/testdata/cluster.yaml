# What the cluster holds before the objects are created.
{apiVersion: v1, kind: Namespace, metadata: {name: prod, labels: {tier: prod}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: dev, labels: {tier: dev}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: ceiling, namespace: prod}, data: {replicas: "4"}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: proxies.example.com}
spec:
  group: example.com
  names: {kind: Proxy, plural: proxies}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              registry: {type: string, default: registry.example/}
              timeout: {type: string, default: 30s}
---
{apiVersion: example.com/v1, kind: Proxy, metadata: {name: ours, namespace: prod, labels: {role: registry}}, spec: {}}
---
{apiVersion: example.com/v1, kind: Proxy, metadata: {name: team, namespace: prod, labels: {role: registry}}, spec: {registry: registry.example/web/}}
---
{apiVersion: example.com/v1, kind: Proxy, metadata: {name: other, namespace: dev, labels: {role: registry}}, spec: {registry: nowhere/}}
