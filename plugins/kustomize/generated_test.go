package main

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/build/property"
	"github.com/bulkhead/bulkhead/build/testenv"
)

// In these templates N stands for a name, S for a namespace and M for metadata.
// There are few of each, so that references meet, miss and clash.
var (
	objects = []string{
		`{apiVersion: v1, kind: ConfigMap, metadata: M, data: {k: v}}`,
		`{apiVersion: v1, kind: Secret, metadata: M}`,
		`{apiVersion: v1, kind: ServiceAccount, metadata: M, imagePullSecrets: [{name: N}]}`,
		`{apiVersion: v1, kind: Service, metadata: M, spec: {ports: [{port: 80}]}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: S-N-N}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: M, rules: [{resourceNames: [N, N]}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: M, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: N},
		  subjects: [{kind: ServiceAccount, name: N, namespace: S}, {kind: ServiceAccount, name: N}]}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: M, subjects: [{kind: ServiceAccount, name: N, namespace: S}]}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: M, webhooks: [{clientConfig: {service: {name: N, namespace: S}}}]}`,
		`{apiVersion: apps/v1, kind: Deployment, metadata: M, spec: {template: {spec: {serviceAccountName: N, initContainers: null, volumes: [{name: v, configMap: {name: N}}],
		  containers: [{name: N, image: "N:1", env: [{name: X, valueFrom: {secretKeyRef: {name: N}}}], envFrom: [{configMapRef: {name: N}}]}]}}}}`,
		`{apiVersion: example.com/v1, kind: Gadget, metadata: M, spec: {shared: &s {image: N}, containers: [*s, {<<: *s, name: N}]}}`,
	}
	settings = []string{
		`namePrefix: N-`, `namePrefix: N-`, `nameSuffix: -N`, `namespace: S`, `namespace: S`,
		`labels: [{pairs: {tier: N}, includeSelectors: true}]`, `commonAnnotations: {note: "on", long: some-words}`,
		`images: [{name: N, newName: other, newTag: "2"}]`, `sortOptions: {order: fifo}`, `buildMetadata: [originAnnotations]`,
		`configMapGenerator: [{name: generated-N-N, literals: [k=N]}]`, `secretGenerator: [{name: N, namespace: S, literals: [k=N]}]`,
		`patches: [{target: {kind: Deployment}, patch: '{kind: Deployment, metadata: {name: x}, spec: {template: {spec: {containers: [{name: N, tty: true}]}}}}'}]`,
		`patchesJson6902: [{target: {version: v1, kind: ConfigMap, name: N}, patch: '[{"op": "replace", "path": "/metadata/name", "value": "N"}]'}]`,
	}
)

func fill(t *rapid.T, template string) string {
	choices := map[string][]string{
		"M": {"{name: N}", "{name: N}", "{name: N, namespace: S}", "{name: N, namespace: S, annotations: {a: b}}", `{name: N, annotations: {config.kubernetes.io/local-config: "true"}}`},
		"N": {"a", "b", "c"},
		"S": {"default", "one", "two"},
	}
	var filled strings.Builder
	for i, r := range template {
		options := choices[string(r)]
		isLetter := func(at int) bool {
			return at >= 0 && at < len(template) && template[at]|0x20 >= 'a' && template[at]|0x20 <= 'z'
		}
		if options == nil || isLetter(i-1) || isLetter(i+1) {
			filled.WriteRune(r)
		} else {
			filled.WriteString(fill(t, property.Uniform(options...).Draw(t, string(r))))
		}
	}
	return strings.ReplaceAll(filled.String(), "\t", " ")
}

func generateFolder(t *rapid.T, files map[string]string, dir string, depth int) {
	resources := []string{"objects.yaml"}
	for i := range rapid.IntRange(0, depth).Draw(t, "bases") {
		base := fmt.Sprint("base", i)
		generateFolder(t, files, dir+base+"/", depth-1)
		resources = append(resources, base)
	}
	for _, object := range rapid.SliceOfNDistinct(property.Uniform(objects...), 4, 8, rapid.ID).Draw(t, "objects") {
		files[dir+"objects.yaml"] += fill(t, object) + "\n---\n"
	}
	kustomization := "resources: [" + strings.Join(resources, ", ") + "]\n"
	if dir != "" { // or most would clash
		kustomization += "nameSuffix: -b" + strings.NewReplacer("/", "", "base", "").Replace(dir) + "\n"
	}
	for _, setting := range rapid.SliceOfN(property.Uniform(settings...), 1, 4).Draw(t, "settings") {
		if key, _, _ := strings.Cut(setting, ":"); !strings.Contains(kustomization, key+":") {
			kustomization += fill(t, setting) + "\n"
		}
	}
	files[dir+"kustomization.yaml"] = kustomization
}

func TestGeneratedKustomizationsGiveUpstreamsBytes(t *testing.T) {
	r := testenv.NewRenderer(t)
	built, tried := 0, 0
	property.Check(t, 120, func(rt *rapid.T) {
		files := map[string]string{}
		generateFolder(rt, files, "", 2)
		failure, difference := compare(t, r, files)
		if difference != nil {
			rt.Fatalf("%q\n%v", files, difference)
		}
		if tried++; failure == nil {
			built++
		}
	})
	if built < tried/2 {
		t.Errorf("only %d of %d kustomizations build, which shows too little", built, tried)
	}
	t.Logf("%d of %d build", built, tried)
}
