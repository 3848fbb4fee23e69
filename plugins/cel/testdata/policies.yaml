# A default that the server fills in, and the message for none.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: replicas}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['apps'], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [deployments]}
  validations: [{expression: object.spec.replicas >= 2}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: replicas}
spec:
  policyName: replicas
  validationActions: [Warn]
---
# Parameters by name, and a message expression.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: ceiling}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['apps'], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [deployments]}
  paramKind: {apiVersion: v1, kind: ConfigMap}
  validations:
  - expression: object.spec.replicas <= int(params.data.replicas)
    messageExpression: "'%d is over %s'.format([object.spec.replicas, params.data.replicas])"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: ceiling}
spec:
  policyName: ceiling
  validationActions: [Warn]
  paramRef: {name: ceiling, namespace: prod, parameterNotFoundAction: Deny}
---
# Custom parameters by selector, from the object's own namespace, with a default.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: registries}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['apps'], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [deployments]}
  paramKind: {apiVersion: example.com/v1, kind: Proxy}
  validations:
  - expression: object.spec.template.spec.containers.all(c, c.image.startsWith(params.spec.registry))
    messageExpression: "'images come from ' + params.spec.registry"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: registries}
spec:
  policyName: registries
  validationActions: [Warn]
  paramRef: {selector: {matchLabels: {role: registry}}, parameterNotFoundAction: Allow}
  matchResources: {namespaceSelector: {matchLabels: {tier: prod}}}
---
# Variables that build on each other, optional fields and quantities.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: memory}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['apps'], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [deployments]}
  variables:
  - {name: containers, expression: object.spec.template.spec.containers}
  - {name: greedy, expression: "variables.containers.filter(c, quantity(c.resources.?limits.?memory.orValue('1Ti')).isGreaterThan(quantity('1Gi'))).map(c, c.name)"}
  validations:
  - {expression: size(variables.greedy) == 0, messageExpression: "'too much memory: ' + variables.greedy.join(', ')"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: memory}
spec:
  policyName: memory
  validationActions: [Warn]
---
# A quantity is a string in canonical form, however it was written.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: canonical-cpu}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['apps'], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [deployments]}
  validations:
  - {expression: "object.spec.template.spec.containers.all(c, c.resources.?requests.?cpu.orValue('') == '500m')", message: half a core}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: canonical-cpu}
spec:
  policyName: canonical-cpu
  validationActions: [Warn]
---
# A default that depends on the image's tag.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: pull-policy}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['apps'], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [deployments, statefulsets]}
  validations:
  - {expression: "object.spec.template.spec.containers.all(c, c.imagePullPolicy != 'Always')", message: pin the tag}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: pull-policy}
spec:
  policyName: pull-policy
  validationActions: [Warn]
---
# A false that the Go type does not keep.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: host-network}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['apps'], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [deployments]}
  validations: [{expression: "!has(object.spec.template.spec.hostNetwork)", message: no host network}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: host-network}
spec:
  policyName: host-network
  validationActions: [Warn]
---
# Wildcards, an exclusion, a scope and an object selector.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: team}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: ['*'], scope: Namespaced}
    excludeResourceRules: [{apiGroups: [''], apiVersions: ['*'], operations: ['*'], resources: [configmaps, secrets]}]
    objectSelector: {matchExpressions: [{key: exempt, operator: DoesNotExist}]}
  validations: [{expression: "object.metadata.?labels['example.com/team'].hasValue()", message: name a team}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: team}
spec:
  policyName: team
  validationActions: [Warn]
---
# Match conditions, and the Namespace.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: exposure}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [services]}
  matchConditions:
  - {name: exposed, expression: "object.spec.type != 'ClusterIP'"}
  - {name: not-ingress, expression: "!request.name.startsWith('ingress')"}
  validations:
  - {expression: "namespaceObject.metadata.labels.tier != 'prod'", messageExpression: "object.spec.type + ' in ' + namespaceObject.metadata.name"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: exposure}
spec:
  policyName: exposure
  validationActions: [Warn]
---
# The IP and CIDR libraries.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: source-ranges}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [services]}
  validations:
  - expression: object.spec.?loadBalancerSourceRanges.orValue([]).all(r, cidr('10.0.0.0/8').containsCIDR(r) && cidr(r).ip().family() == 4)
    message: private ranges only
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: source-ranges}
spec:
  policyName: source-ranges
  validationActions: [Warn]
---
# The list and set libraries, and the default target port.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: ports}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [services]}
  validations:
  - {expression: "object.spec.ports.map(p, int(p.port)).isSorted()", message: sort the ports}
  - {expression: "sets.contains([80, 443, 8080], object.spec.ports.map(p, p.targetPort))", message: usual ports only}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: ports}
spec:
  policyName: ports
  validationActions: [Warn]
---
# The URL library, and one name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: endpoint}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [configmaps], resourceNames: [settings]}
  validations:
  - {expression: "isURL(object.data.endpoint) && url(object.data.endpoint).getScheme() == 'https'", message: use https}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: endpoint}
spec:
  policyName: endpoint
  validationActions: [Warn]
---
# The semver, format and regular expression libraries.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: version}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [configmaps]}
  matchConditions: [{name: versioned, expression: has(object.data.version)}]
  validations:
  - {expression: "semver(object.data.version).isGreaterThan(semver('1.9.0'))", messageExpression: "'major ' + object.data.version.find('[0-9]+')"}
  - {expression: "!format.dns1035Label().validate(object.data.owner).hasValue()", message: the owner is no label}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: version}
spec:
  policyName: version
  validationActions: [Warn]
---
# An error fails the object.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-such-key}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [configmaps]}
  validations: [{expression: "object.data.owner != ''"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-such-key}
spec:
  policyName: no-such-key
  validationActions: [Warn]
---
# Or not, with failurePolicy; a false still does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: ignored-error}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [configmaps]}
  failurePolicy: Ignore
  validations: [{expression: "object.data.owner != 'Web Team'", message: "  spaces are trimmed  "}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: ignored-error}
spec:
  policyName: ignored-error
  validationActions: [Warn]
---
# An error in a match condition counts, unless another one is false.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: broken-condition}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [configmaps]}
  matchConditions:
  - {name: broken, expression: "object.data.owner == 'x'"}
  - {name: dev, expression: "request.namespace == 'dev'"}
  validations: [{expression: 'true'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: broken-condition}
spec:
  policyName: broken-condition
  validationActions: [Warn]
---
# A message expression that fails, or has two lines, gives way to the message.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: fallback}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [secrets]}
  validations:
  - {expression: "object.type != 'Opaque'", messageExpression: "string(object.nothing)", message: give it a type}
  - {expression: "object.data.all(key, value, size(value) > 8)", messageExpression: "'two\\nlines'", message: too short}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: fallback}
spec:
  policyName: fallback
  validationActions: [Warn]
---
# A Namespace is selected by its own labels.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: namespaces}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [namespaces]}
    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [sandbox]}]}
  validations:
  - expression: namespaceObject == null && has(object.metadata.annotations)
    messageExpression: "'annotate ' + request.name + ' (' + request.?namespace.orValue('') + ', ' + object.status.phase + ')'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: namespaces}
spec:
  policyName: namespaces
  validationActions: [Warn]
---
# A kind in no namespace passes any namespace selector. The request's fields.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: subjects}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['rbac.authorization.k8s.io'], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [clusterrolebindings, rolebindings]}
    namespaceSelector: {matchLabels: {tier: prod}}
  validations:
  - expression: object.subjects.all(s, !has(s.apiGroup))
    messageExpression: "request.operation + ' ' + request.resource.resource + ' ' + request.kind.kind + ' ' + request.options.kind"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: subjects}
spec:
  policyName: subjects
  validationActions: [Warn]
---
# A custom resource, with its plural and its defaults. Durations.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: timeout}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['example.com'], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [proxies]}
  validations: [{expression: "duration(object.spec.timeout) < duration('20s')", messageExpression: "object.spec.timeout + ' is too long'"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: timeout}
spec:
  policyName: timeout
  validationActions: [Warn]
---
# On a creation there is no old object.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['batch'], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [cronjobs]}
  validations:
  - {expression: "oldObject != null || object.spec.concurrencyPolicy == 'Forbid'", message: forbid overlaps}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec:
  policyName: frozen
  validationActions: [Warn]
---
# An audit annotation that succeeds changes nothing. Bookkeeping is not shown.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: audit}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ['apps'], apiVersions: ['v1'], operations: [CREATE, UPDATE], resources: [statefulsets]}
  auditAnnotations: [{key: name, valueExpression: string(object.metadata.name)}]
  validations: [{expression: has(object.metadata.annotations), message: annotate it}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: audit}
spec:
  policyName: audit
  validationActions: [Warn]
