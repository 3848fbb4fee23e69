apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://git.example.com/shop.git
    targetRevision: HEAD
    path: charts/web
    helm: {valueFiles: [prod.yaml]}
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
