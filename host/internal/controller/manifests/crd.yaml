apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: konfigurations.jsonnet.io
spec:
  group: jsonnet.io
  scope: Namespaced
  names:
    kind: Konfiguration
    listKind: KonfigurationList
    plural: konfigurations
    singular: konfiguration
    shortNames: [konfig, konfigs, konf, konfs]
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: CurrentRevision, type: string, jsonPath: .status.lastAppliedRevision, priority: 1}
    - {name: Checksum, type: string, jsonPath: .status.snapshot.checksum, priority: 1}
    - {name: LastAttemptedRevision, type: string, jsonPath: .status.lastAttemptedRevision, priority: 1}
    schema:
      openAPIV3Schema:
        description: A source that is rendered in a sandbox, and kept applied.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            description: What to render, and how to apply it.
            type: object
            required: [interval, path, prune]
            properties:
              path:
                description: What to render, from the root of the source. With no source, the URL of a jsonnet, JSON or YAML file.
                type: string
              sourceRef:
                description: One of Flux's sources. Its namespace is this one by default.
                type: object
                required: [kind, name]
                properties:
                  apiVersion: {type: string}
                  kind:
                    type: string
                    enum: [GitRepository, Bucket, OCIRepository, ExternalArtifact]
                  name: {type: string}
                  namespace: {type: string}
              source:
                description: In place of sourceRef, what the controller downloads itself.
                type: object
                required: [url]
                properties:
                  url:
                    description: 'An oci:// artifact, a .tar.gz or .tgz, or else a git repository.'
                    type: string
                  ref:
                    description: A branch, a tag or a commit; an artifact's tag or digest; or an archive's digest.
                    type: string
              renderer:
                description: What the path is. The default is jsonnet, and pipeline means a plugins.toml.
                type: string
                enum: [jsonnet, kustomize, pipeline, kpt, files]
              pipeline:
                description: The pipeline, if the plugins.toml has several.
                type: string
              vars:
                description: Values for the variables of the plugins.toml.
                type: object
                additionalProperties: {type: string}
              jsonnetPaths:
                description: Folders of the source in which to look for imports. The first match wins.
                type: array
                items: {type: string}
              jsonnetURLs:
                description: URLs under which to look for imports, after jsonnetPaths.
                type: array
                items: {type: string}
              variables:
                description: jsonnet's external variables and top-level arguments.
                type: object
                properties:
                  extStr:
                    description: External variables, as strings.
                    type: object
                    additionalProperties: {type: string}
                  extCode:
                    description: External variables, as code.
                    type: object
                    additionalProperties: {type: string}
                  extVars:
                    description: External variables, as typed values.
                    x-kubernetes-preserve-unknown-fields: true
                  tlaStr:
                    description: Top-level arguments, as strings.
                    type: object
                    additionalProperties: {type: string}
                  tlaCode:
                    description: Top-level arguments, as code.
                    type: object
                    additionalProperties: {type: string}
                  tlaVars:
                    description: Top-level arguments, as typed values.
                    x-kubernetes-preserve-unknown-fields: true
              inject:
                description: jsonnet text that follows the file's value.
                type: string
              decryption:
                description: A Secret with the age keys for the SOPS files in the source.
                type: object
                required: [secretRef]
                properties:
                  secretRef:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
              interval:
                description: The time between runs.
                type: string
                pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$'
              retryInterval:
                description: The time until a failed run is tried again. The default is the interval.
                type: string
                pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$'
              timeout:
                description: The longest wait for health, a dependent object or a plugin. The default is the interval.
                type: string
                pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$'
              validate:
                description: Whether every change passes a dry run before the first write.
                type: boolean
                default: true
              force:
                description: Whether an object whose change is immutable is recreated.
                type: boolean
                default: false
              adopt:
                description: Whether objects are taken over from other sets and tools, and those made by hand are overwritten.
                type: boolean
              prune:
                description: Whether objects that leave the source are deleted, and all of them with this Konfiguration.
                type: boolean
              pruneFirst:
                description: Whether an object that has left the source is deleted before the apply, if it blocks its successor.
                type: boolean
              rollbackOnFailure:
                description: Whether to wait for health, and to return to the last good revision if a write, a hook or that wait fails.
                type: boolean
              history:
                description: How many revisions are kept. The default is 10.
                type: integer
                minimum: 0
              trustStored:
                description: Whether a rollback or a delete hook may write stored objects that reach beyond the namespace, or that grant rights.
                type: boolean
              noHooks:
                description: Whether hooks are left out.
                type: boolean
              allowDeletes:
                description: Allows a prune that destroys data or looks like an accident, for one revision.
                type: object
                required: [revision, count]
                properties:
                  revision: {type: string}
                  count: {type: integer, format: int32, minimum: 0}
              healthChecks:
                description: Objects that must be healthy for this to be Ready. The defaults are apps/v1 and this namespace.
                type: array
                items:
                  type: object
                  required: [kind, name]
                  properties:
                    apiVersion: {type: string}
                    kind: {type: string}
                    name: {type: string}
                    namespace: {type: string}
              dependsOn:
                description: Konfigurations that must be Ready first.
                type: array
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    namespace: {type: string}
              suspend:
                description: Whether runs and the repair of drift are stopped.
                type: boolean
              serviceAccountName:
                description: The ServiceAccount of this namespace that the objects are applied as. As the controller is usually installed, the default is "default".
                type: string
              kubeConfig:
                description: A Secret whose key value has the kubeconfig of another cluster. It wins over serviceAccountName.
                type: object
                required: [secretRef]
                properties:
                  secretRef:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
          status:
            description: What the controller last did.
            type: object
            properties:
              observedGeneration: {type: integer, format: int64}
              conditions:
                description: Ready, and Healthy if there are health checks.
                type: array
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    type: {type: string}
                    status:
                      type: string
                      enum: ['True', 'False', Unknown]
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer, format: int64}
                    lastTransitionTime: {type: string, format: date-time}
              lastAppliedRevision:
                description: The revision that was last Ready.
                type: string
              lastAttemptedRevision:
                description: The revision of the last run.
                type: string
              lastHandledReconcileAt:
                description: The value of reconcile.fluxcd.io/requestedAt that was last run.
                type: string
              rolledBack:
                description: The run that was undone. It is not tried again until the source or the spec changes, or a run is requested.
                type: object
                properties:
                  revision:
                    type: string
                  request:
                    type: string
                  message:
                    type: string
              snapshot:
                description: The checksum and the kinds of the objects that were last applied.
                type: object
                required: [checksum, entries]
                properties:
                  checksum: {type: string}
                  entries:
                    type: array
                    items:
                      type: object
                      required: [kinds]
                      properties:
                        namespace: {type: string}
                        kinds:
                          type: object
                          additionalProperties: {type: string}
