package cluster

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
)

func TestUnownedObjectIsAdoptedAndKeepsWhatWeDoNotDeclare(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(fixture){
		"with field managers": func(fixture) {},
		"without any":         func(f fixture) { f.patch("ConfigMap/a", `{"metadata":{"managedFields":[{}]}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.create(configMapOf("a", "k: v, later: x, theirs: t"))
			prepare(f)
			same := f.sameUID("ConfigMap/a")
			f.wantText(f.change(f.diff(configMapOf("a", "k: v, later: x")), "ConfigMap/a", Adopt).Note, "nobody owns it")
			f.apply(configMapOf("a", "k: v, later: x"))
			f.apply(configMap("a"))
			f.wantField("ConfigMap/a", "map[k:v theirs:t]", "data")
			same()
		})
	}
}

func TestFieldThatOnlyClientSideApplySetGoesAway(t *testing.T) {
	t.Parallel()
	f := newFixture(t).adopting()
	f.kubectl(configMapOf("c", "a: one, b: two"), "apply", "-f", "-")
	f.wantText(f.change(f.diff(configMapOf("c", "a: one")), "ConfigMap/c", Adopt).Diff, "-  b: two")
	f.apply(configMapOf("c", "a: one"))
	f.wantField("ConfigMap/c", "map[a:one]", "data")
}

func TestAdoptionIsComplete(t *testing.T) {
	t.Parallel()
	const container = "ports: [{containerPort: 80}], env: [{name: LATER, value: x}]"
	web := func(meta ...string) string {
		return deployment("web", "replicas: 3, minReadySeconds: 7", container, meta...)
	}
	serverSide := func(manager string, meta ...string) func(fixture) {
		return func(f fixture) {
			f.kubectl(web(meta...), "apply", "--server-side", "--field-manager", manager, "-f", "-")
		}
	}
	// Other than kubectl, the tools are played by their marks and manager names.
	for owner, install := range map[string]func(fixture){
		"kubectl apply":   func(f fixture) { f.kubectl(web(), "apply", "-f", "-") },
		"kubectl":         serverSide("kubectl"),
		"ApplySet":        func(f fixture) { f.kubectl(web(), "apply", "--server-side", "--prune", "--applyset", "old", "-f", "-") },
		"set $NS/earlier": func(f fixture) { f.named("earlier").apply(web()) },
		"Helm release prod/web": func(f fixture) {
			f.createAs("helm", web("labels: {app.kubernetes.io/managed-by: Helm}", "annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: prod}"))
		},
		"Flux Kustomization flux-system/apps": serverSide("kustomize-controller",
			"labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system}"),
		"Config Sync manager :root": serverSide("configsync.gke.io",
			"labels: {app.kubernetes.io/managed-by: configmanagement.gke.io, configsync.gke.io/declared-version: v1}",
			`annotations: {configmanagement.gke.io/managed: enabled, configsync.gke.io/manager: ":root", configsync.gke.io/resource-id: apps_deployment_$NS_web, config.k8s.io/owning-inventory: config-management-system_root-sync}`),
		"Konfiguration a/b": serverSide("jsonnet-controller",
			"labels: {jsonnet.io/konfiguration-name: b, jsonnet.io/konfiguration-namespace: a, jsonnet.io/konfiguration-checksum: abc}"),
		"Flux Kustomization renamed": serverSide("a-custom-name", "labels: {kustomize.toolkit.fluxcd.io/name: renamed}"),
	} {
		t.Run(owner, func(t *testing.T) {
			f := newFixture(t)
			install(f)
			f.patch("Deployment/web", `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"earlier"}}}}}`)
			old := f.get("Deployment/web")
			f.refuse(owner, web())

			preview := f.change(f.adopting().diff(web()), "Deployment/web", Adopt).Diff
			if _, spec, _ := strings.Cut(preview, " spec:\n"); strings.Contains(spec, "\n-") || strings.Contains(spec, "\n+") {
				t.Errorf("the diff foretells a change of spec:\n%s", preview)
			}
			f.adopting().apply(web())
			adopted := f.get("Deployment/web")
			if adopted.GetUID() != old.GetUID() || !reflect.DeepEqual(adopted.Object["spec"], old.Object["spec"]) {
				t.Errorf("it was recreated, or its Pods would restart:\n%v\n%v", old.Object["spec"], adopted.Object["spec"])
			}
			if len(adopted.GetLabels()) != 1 || len(adopted.GetAnnotations()) != 3 {
				t.Errorf("marks of the last owner remain: %v %v", adopted.GetLabels(), adopted.GetAnnotations())
			}
			f.wantIdle(web())

			f.apply(deployment("web", "replicas: 3", ""))
			f.wantField("Deployment/web", "<nil>", "spec", "minReadySeconds")
			if main := object.Field[[]any](f.get("Deployment/web").Object, "spec", "template", "spec", "containers")[0]; object.Field[any](main, "env") != nil || object.Field[any](main, "ports") != nil {
				t.Errorf("removed fields remain: %v", main)
			}
		})
	}
}

func TestAdoptionReplacesAFieldThatExcludesOurs(t *testing.T) {
	t.Parallel()
	f := newFixture(t).adopting()
	f.kubectl(deployment("web", "", "livenessProbe: {tcpSocket: {port: 80}}"), "apply", "-f", "-")
	f.apply(deployment("web", "", "livenessProbe: {httpGet: {port: 80}}"))
	f.wantText(f.kubectl("", "get", "deployment", "web", "-o", "jsonpath={..livenessProbe}"), "httpGet")
}

func TestAdoptionThatWouldDropAnImmutableFieldIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	claim := func(more string) string {
		return yamlOf("v1", "PersistentVolumeClaim", "data", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, "+more+"}")
	}
	f := newFixture(t).adopting()
	f.kubectl(claim("storageClassName: fast"), "apply", "-f", "-")
	same := f.untouched("PersistentVolumeClaim/data")
	f.refuse("add those fields to the source", claim(""))
	same()

	// With no record of who set what, a controller's field is not taken for kubectl's.
	f.patch("PersistentVolumeClaim/data", `{"metadata":{"managedFields":[{}]},"spec":{"volumeName":"bound"}}`)
	f.apply(claim("storageClassName: fast"))
	f.wantField("PersistentVolumeClaim/data", "bound", "spec", "volumeName")
	f.wantField("PersistentVolumeClaim/data", "<nil>", "metadata", "annotations", secret.LastApplied)
}

func TestAdoptionLeavesFinalizers(t *testing.T) {
	t.Parallel()
	f := newFixture(t).adopting()
	f.createAs("kustomize-controller", configMap("a", "finalizers: [example.com/hold]", "labels: {kustomize.toolkit.fluxcd.io/name: apps}"))
	f.apply(configMap("a"))
	f.wantField("ConfigMap/a", "[example.com/hold]", "metadata", "finalizers")
}

func TestWhatNobodyOwnsIsAdoptedUnaskedOnlyAsItIs(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(secretOf("db", "password: the-only-copy"), configMapOf("a", "k: v, other: theirs"), deployment("web", "replicas: 3", "args: [a]"))
	same := f.untouched("Secret/db")
	for _, g := range []fixture{f, f.with(func(o *Options) { o.NoValidate = true }), f.with(func(o *Options) { o.Diff = true })} {
		report, err := g.try(secretOf("db", "password: changeme"))
		f.wantError(err, "would change its data.password\nhint: to overwrite that, pass --adopt")
		if shown := fmt.Sprint(err, report); strings.Contains(shown, "only-copy") || strings.Contains(shown, "dGhlLW9ubHktY29weQ") {
			t.Errorf("the value is in %s", shown)
		}
	}
	same()
	f.refuse("spec.replicas", deployment("web", "replicas: 1", "args: [a]"))
	f.refuse("spec.template.spec.containers", deployment("web", "", "args: [a, b]"))

	// What it lacks may be added, and what the source leaves out stays.
	kept := []string{configMapOf("a", "k: v, more: ours", "labels: {team: shop}"), deployment("web", "", "args: [a], workingDir: /app")}
	f.change(f.apply(kept...), "ConfigMap/a", Adopt)
	f.wantField("Deployment/web", "3", "spec", "replicas")
	f.adopting().apply(list(kept, secretOf("db", "password: changeme"))...)
	f.wantField("Secret/db", "Y2hhbmdlbWU=", "data", "password")
}

func TestWhatAppearsDuringTheRunIsNotOverwritten(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	racing, _ := f.through(before(http.MethodPatch, "/db", func() { f.create(secretOf("db", "password: the-only-copy")) }))
	racing.refuse("would change its data.password", secretOf("db", "password: changeme"))
	f.refuse("would change its data.password", secretOf("db", "password: changeme")) // although it is now on record
	f.wantField("Secret/db", "dGhlLW9ubHktY29weQ==", "data", "password")
}

func TestASharedObjectThatAnotherMadeKeepsItsValues(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(configMapOf("a", "k: theirs"))
	shared := configMapOf("a", "k: ours", `annotations: {bulkhead.dev/shared: "true"}`)
	f.change(f.apply(shared), "ConfigMap/a", Ignore)
	f.wantField("ConfigMap/a", "theirs", "data", "k")
	f.adopting().apply(shared)
	f.wantField("ConfigMap/a", "ours", "data", "k")
}
