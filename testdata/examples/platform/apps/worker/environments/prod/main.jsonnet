(import 'worker.libsonnet')(replicas=4)
