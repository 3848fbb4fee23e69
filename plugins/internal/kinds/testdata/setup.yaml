apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gateways.example.com}
spec:
  group: example.com
  names: {kind: Gateway, plural: gateways}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          status: {type: object, properties: {ready: {type: boolean}}}
          spec:
            type: object
            required: [listeners]
            x-kubernetes-validations: [{rule: self.least <= self.most, message: least is over most}]
            properties:
              least: {type: integer, default: 2}
              most: {type: integer, default: 3, maximum: 9}
              extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
              target: {x-kubernetes-int-or-string: true}
              listeners:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, pattern: '^[a-z]+$'}
                    protocol: {type: string, enum: [HTTP, TLS], default: HTTP}
---
{apiVersion: example.com/v1, kind: Gateway, metadata: {name: first, namespace: default}, spec: {listeners: []}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web, namespace: default}}
