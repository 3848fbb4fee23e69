package cluster

import (
	"fmt"
	"strings"
)

// These helpers write objects as one line of YAML. Their meta arguments are
// further entries of metadata, such as those that annotated makes.

func yamlOf(apiVersion, kind, name, rest string, meta ...string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", apiVersion, kind, strings.Join(append([]string{"name: " + name}, meta...), ", "), rest)
}

func annotated(key, value string) string { return fmt.Sprintf("annotations: {%s: %q}", key, value) }

func dependingOn(value string) string { return annotated(keyDependsOn, value) }

var detached = annotated("client.lifecycle.config.k8s.io/deletion", "detach")

func namespace(name string, meta ...string) string {
	return yamlOf("v1", "Namespace", name, "", meta...)
}

func configMap(name string, meta ...string) string { return configMapOf(name, "k: v", meta...) }

func configMapOf(name, data string, meta ...string) string {
	return yamlOf("v1", "ConfigMap", name, "data: {"+data+"}", meta...)
}

func configMaps(n int) []string {
	documents := make([]string, n)
	for i := range documents {
		documents[i] = configMap(fmt.Sprintf("c%d", i))
	}
	return documents
}

func secretOf(name, stringData string) string {
	return yamlOf("v1", "Secret", name, "stringData: {"+stringData+"}")
}

// deployment takes further entries of its spec, and of its container.
func deployment(name, spec, container string, meta ...string) string {
	if spec != "" {
		spec += ", "
	}
	return yamlOf("apps/v1", "Deployment", name, fmt.Sprintf(
		"spec: {%sselector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: app, %s}]}}}",
		spec, name, container), meta...)
}

func job(name, image string, meta ...string) string {
	return yamlOf("batch/v1", "Job", name, "spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "+image+"}]}}}", meta...)
}

func autoscaler(target string) string {
	return yamlOf("autoscaling/v2", "HorizontalPodAutoscaler", target, "spec: {maxReplicas: 20, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: "+target+"}}")
}

const widgetCRDName = "CustomResourceDefinition/widgets.$NS.example.com"

func widgetVersion(name string, served, storage bool, properties string) string {
	return fmt.Sprintf("{name: %s, served: %t, storage: %t, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: "+
		"{status: {type: object, x-kubernetes-preserve-unknown-fields: true}, spec: {type: object, properties: {%s}}}}}}", name, served, storage, properties)
}

const sizeProperty = "size: {type: integer}"

func widgetCRD(versions ...string) string {
	if len(versions) == 0 {
		versions = []string{widgetVersion("v1", true, true, sizeProperty)}
	}
	return yamlOf("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.$NS.example.com",
		"spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: ["+strings.Join(versions, ", ")+"]}")
}

func widget(name string, meta ...string) string {
	return yamlOf("$NS.example.com/v1", "Widget", name, "spec: {size: 1}", meta...)
}

// denyPolicy refuses an operation on the ConfigMaps of a name in the namespace.
func denyPolicy(operation, name string) []string {
	return []string{
		yamlOf(groupAdmission+"/v1", "ValidatingAdmissionPolicy", "$NS", fmt.Sprintf(
			`spec: {matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [%s]}]},`+
				` validations: [{expression: "request.name != '%s'", message: "this is immutable by policy"}]}`, operation, name)),
		yamlOf(groupAdmission+"/v1", "ValidatingAdmissionPolicyBinding", "$NS", "spec: {policyName: $NS, validationActions: [Deny]}"),
	}
}

func list(documents []string, more ...string) []string {
	return append(documents[:len(documents):len(documents)], more...)
}
