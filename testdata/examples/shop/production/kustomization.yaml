apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
labels:
- pairs:
    team: storefront
replicas:
- name: web
  count: 3
configMapGenerator:
- name: settings
  literals:
  - CURRENCY=EUR
