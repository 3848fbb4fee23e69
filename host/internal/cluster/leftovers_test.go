package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

func (f fixture) containerOf(name string) string {
	f.t.Helper()
	return fmt.Sprint(object.Field[[]any](f.get("Deployment/"+name).Object, "spec", "template", "spec", "containers")[0])
}

func TestLeftoverGoesInPlaceAndNothingElse(t *testing.T) {
	t.Parallel()
	const fromField = "env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]"
	patch := func(container string) []string {
		return []string{"patch", "deployment", "web", "-p", `{"spec":{"template":{"spec":{"containers":[{"name":"main",` + container + `}]}}}}`}
	}
	for name, c := range map[string]struct {
		before, after, removed string
		meddle                 []string
		stays                  string
	}{
		"a default": {before: deployment("web", "", ""), after: deployment("web", "strategy: {type: Recreate}", ""), removed: "spec.strategy.rollingUpdate"},
		"a value": {before: deployment("web", "", fromField), after: deployment("web", "", fromField), removed: "env[0].value",
			meddle: []string{"set", "env", "deployment/web", "NODE=fixed"}},
		"a handler": {before: deployment("web", "", ""), after: deployment("web", "", "readinessProbe: {tcpSocket: {port: 80}}"), removed: "readinessProbe.exec",
			meddle: patch(`"readinessProbe":{"exec":{"command":["true"]},"periodSeconds":77}`), stays: "periodSeconds:77"},
		"an item": {before: deployment("web", "", ""), after: deployment("web", "", "ports: [{name: http, containerPort: 80}]"), removed: "ports[1]",
			meddle: patch(`"ports":[{"name":"http","containerPort":81},{"name":"debug","containerPort":82}]`), stays: "containerPort:82 name:debug"},
		"part of a map": {before: deployment("web", "", ""), after: deployment("web", "", "resources: {requests: {cpu: 2}}"), removed: "resources.limits.cpu",
			meddle: []string{"set", "resources", "deployment/web", "--limits=cpu=1,memory=1Gi"}, stays: "limits:map[memory:1Gi]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.apply(c.before)
			if c.meddle != nil {
				f.kubectl("", c.meddle...)
			}
			f.kubectl("", "set", "env", "deployment/web", "DEBUG=on")
			same, untouched, generation := f.sameUID("Deployment/web"), f.untouched("Deployment/web"), f.get("Deployment/web").GetGeneration()
			f.wantText(f.change(f.diff(c.after), "Deployment/web", Update).Note, c.removed+", which")
			untouched()

			note := f.change(f.apply(c.after), "Deployment/web", Update).Note
			if f.wantText(note, c.removed+", which"); strings.Count(note, "spec.template")+strings.Count(note, "spec.strategy") != 1 {
				t.Errorf("more than one field went: %s", note)
			}
			same()
			f.wantField("Deployment/web", fmt.Sprint(generation+1), "metadata", "generation") // so one rollout
			f.wantText(f.containerOf("web"), "name:DEBUG value:on", c.stays)
			f.wantIdle(c.after)
			f.apply(deployment("web", "", ""))
			if container := f.containerOf("web"); strings.Contains(container, "tcpSocket") && name != "a handler" || strings.Contains(container, "NODE") {
				t.Errorf("what the patch set is not ours: %s", container)
			}
		})
	}
}

func TestLeftoverOfAnObjectThatNobodyOwnsNeedsAdopt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	budget := func(field string) string {
		return yamlOf("policy/v1", "PodDisruptionBudget", "b", "spec: {"+field+": 1}")
	}
	f.create(budget("minAvailable"))
	f.refuse("would change its spec.minAvailable", budget("maxUnavailable"))
	f.with(func(o *Options) { o.NoValidate = true }).refuse("would change its spec.minAvailable", budget("maxUnavailable"))
	f.adopting().apply(budget("maxUnavailable"))
	f.wantField("PodDisruptionBudget/b", "map[maxUnavailable:1]", "spec")
	f.wantIdle(budget("maxUnavailable"))
}

func TestSourceThatIsWrongInItselfRemovesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(deployment("web", "", ""))
	f.kubectl("", "set", "env", "deployment/web", "DEBUG=on")
	untouched := f.untouched("Deployment/web")
	f.refuse("imagePullPolicy: Unsupported value", deployment("web", "", "imagePullPolicy: Sometimes"))
	untouched()
}

const openSpec = "auto: {type: object, properties: {heal: {type: boolean}}}, owner: {type: string, nullable: true}, size: {type: integer}, " +
	"values: {type: object, x-kubernetes-preserve-unknown-fields: true}, caBundle: {type: string}, " +
	"hooks: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}"

func widgetOf(spec string) string {
	return yamlOf("$NS.example.com/v1", "Widget", "w", "spec: {"+spec+"}")
}

func TestFieldThatLeavesTheSourceLeavesTheObject(t *testing.T) {
	t.Parallel()
	f, crd := newFixture(t), widgetCRD(widgetVersion("v1", true, true, openSpec))
	f.apply(crd, widgetOf("auto: {heal: true}, values: {a: {b: 1}}"))
	f.apply(crd, widgetOf("auto: {heal: true}, values: {a: {}}"))
	f.wantField("Widget/w", "map[a:map[]]", "spec", "values")
	f.apply(crd, widgetOf("auto: {}"))
	f.wantField("Widget/w", "map[auto:map[]]", "spec")
	f.wantIdle(crd, widgetOf("auto: {}"))

	f = newFixture(t)
	as := func(field string) string {
		return strings.Replace(deployment("web", "", ""), "containers:", field+" containers:", 1)
	}
	for _, step := range [][2]string{{"serviceAccountName: a,", "a"}, {"", "<nil>"}, {"serviceAccount: b,", "b"}, {"serviceAccount: c,", "c"}, {"serviceAccountName: d,", "d"}, {"", "<nil>"}} {
		f.apply(as(step[0]))
		f.wantField("Deployment/web", step[1], "spec", "template", "spec", "serviceAccountName")
		f.wantIdle(as(step[0]))
	}
}

func TestNullMeansNotSet(t *testing.T) {
	t.Parallel()
	f, crd := newFixture(t), widgetCRD(widgetVersion("v1", true, true, openSpec))
	source := []string{
		widgetOf("size: null, owner: null, values: {a: null}"), configMapOf("c", "a: null, b: x", "labels: {empty: null}"),
		deployment("web", "", "resources: {limits: {cpu: null, memory: 1Gi}}, args: [a, null]"),
	}
	for _, set := range []fixture{f, f.named("other").adopting()} { // with the CRD in the set, and outside it
		if set.set == f.set {
			set.apply(list(source, crd)...)
		} else {
			set.apply(source...)
		}
		f.wantField("Widget/w", "map[owner:<nil> values:map[a:<nil>]]", "spec")
		f.wantField("ConfigMap/c", "map[b:x]", "data")
		f.wantField("ConfigMap/c", "<nil>", "metadata", "labels", "empty")
		f.wantText(f.containerOf("web"), "limits:map[memory:1Gi]", "args:[a]")
	}
}

func TestPlaceholderLeavesAnInjectedCertificateAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	source := func(label string) []string {
		labels := "labels: {v: " + label + "}"
		return []string{
			widgetCRD(widgetVersion("v1", true, true, openSpec)), yamlOf("$NS.example.com/v1", "Widget", "w", `spec: {caBundle: ""}`, labels),
			yamlOf("$NS.example.com/v1", "Widget", "listed", `spec: {hooks: [{name: a, caBundle: Cg==}]}`, labels),
			yamlOf("v1", "Secret", "tls", `type: kubernetes.io/tls, data: {tls.crt: "", tls.key: Cg==}`, labels),
			strings.Replace(webhookConfiguration("service: {namespace: $NS, name: hook}, caBundle: XG4=", "nothings"), "name: $NS}", "name: $NS, "+labels+"}", 1),
		}
	}
	f.apply(source("one")...)
	f.patch("Widget/w", `{"spec":{"caBundle":"Y2VydA=="}}`)
	f.patch("Widget/listed", `{"spec":{"hooks":[{"name":"a","caBundle":"Y2VydA=="}]}}`)
	f.patch("Secret/tls", `{"data":{"tls.crt":"Y2VydA==","tls.key":"a2V5"}}`)
	f.kubectl("", "patch", "validatingwebhookconfiguration", "$NS", "--type=json", "-p", `[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":"Y2VydA=="}]`)
	f.apply(source("two")...)
	f.wantField("Widget/w", "Y2VydA==", "spec", "caBundle")
	f.wantField("Widget/listed", "[map[caBundle:Y2VydA== name:a]]", "spec", "hooks")
	f.wantField("Secret/tls", "map[tls.crt:Y2VydA== tls.key:a2V5]", "data")
	f.wantText(fmt.Sprint(f.get("ValidatingWebhookConfiguration/$NS").Object), "caBundle:Y2VydA==", "v:two")
	f.wantIdle(source("two")...)
}

func TestRepeatedKeyIsAppliedAsTheClusterWouldUseIt(t *testing.T) {
	t.Parallel()
	for container, want := range map[string]string{
		`env: [{name: A, value: one}, {name: B, value: "$(A) $$(A)"}, {name: A, value: "$(A) two"}]`:                                                              "env:[map[name:B value:one $$(A)] map[name:A value:one two]]",
		"ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}, {name: c, containerPort: 80, protocol: UDP}], livenessProbe: {tcpSocket: {port: a}}": "ports:[map[containerPort:80 name:a protocol:TCP] map[containerPort:80 name:c protocol:UDP]]",
	} {
		for _, skipsDryRun := range []bool{false, true} {
			f := newFixture(t).with(func(o *Options) { o.NoValidate = skipsDryRun })
			f.wantText(fmt.Sprint(f.apply(deployment("web", "", container)).Warnings), "twice")
			f.wantText(f.containerOf("web"), want)
			f.wantIdle(deployment("web", "", container))
		}
	}
	f := newFixture(t)
	f.refuse("both of its names are in use", deployment("web", "", "ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}], livenessProbe: {tcpSocket: {port: a}}, readinessProbe: {tcpSocket: {port: b}}"))
	f.refuse("B refers to the first", deployment("web", "", `env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}, {name: B, value: $(A)}, {name: A}]`))
	f.refuse("they differ", deployment("web", "", "volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /a}]"))
}

func TestSourcesCountHoldsToAndFromZeroUnderAnAutoscaler(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, count := range []string{"2", "0", "3"} {
		f.apply(deployment("web", "replicas: "+count, ""), autoscaler("web"))
		f.wantField("Deployment/web", count, "spec", "replicas")
	}
	f.kubectl("", "scale", "deployment/web", "--replicas=7")
	f.apply(deployment("web", "replicas: 3", ""), autoscaler("web"))
	f.wantField("Deployment/web", "7", "spec", "replicas")

	// An operator that has made the autoscaler scales to zero on purpose.
	f = newFixture(t)
	f.apply(deployment("web", "replicas: 2", ""))
	f.create(strings.Replace(autoscaler("web"), "name: web}", "name: web, ownerReferences: [{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: web, uid: a}]}", 1))
	f.kubectl("", "scale", "deployment/web", "--replicas=0")
	f.apply(deployment("web", "replicas: 2", "args: [new]"))
	f.wantField("Deployment/web", "0", "spec", "replicas")
}

func TestAnothersSidecarLosesOnlyItsMount(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(strings.Replace(deployment("web", "", ""), "containers:", "volumes: [{name: v, emptyDir: {}}], containers:", 1))
	f.kubectl("", "patch", "deployment", "web", "-p", `{"spec":{"template":{"spec":{"containers":[{"name":"side","image":"side","env":[{"name":"A","value":"kept"}],"volumeMounts":[{"name":"v","mountPath":"/v"}]}]}}}}`)
	f.wantText(f.change(f.apply(deployment("web", "", "")), "Deployment/web", Update).Note, "volumeMounts[0], which")
	f.wantText(fmt.Sprint(f.get("Deployment/web").Object["spec"]), "name:side", "value:kept")
}
