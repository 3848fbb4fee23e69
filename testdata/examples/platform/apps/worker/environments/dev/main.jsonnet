(import 'worker.libsonnet')(replicas=1)
