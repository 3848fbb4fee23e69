// Builders for Flux's objects, under the name that jsonnet-controller gives them.
import 'flux-sources.libsonnet'
