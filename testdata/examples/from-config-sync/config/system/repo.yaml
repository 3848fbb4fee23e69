apiVersion: configmanagement.gke.io/v1
kind: Repo
metadata: {name: repo}
spec: {version: 1.0.0}
