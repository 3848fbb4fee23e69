package cluster

import "testing"

// pod takes further entries of its spec.
func pod(name, spec string, meta ...string) string {
	return yamlOf("v1", "Pod", name, "spec: {containers: [{name: main, image: app}], "+spec+"}", meta...)
}

// startPod creates a Pod of a Deployment, as its controllers would.
func (f fixture) startPod(deployment, name, spec string) {
	f.t.Helper()
	if f.live("ServiceAccount/default") == nil {
		f.create(yamlOf("v1", "ServiceAccount", "default", ""))
	}
	f.create(yamlOf("apps/v1", "ReplicaSet", name, "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: app}]}}}",
		f.ownedBy("Deployment/"+deployment)))
	f.create(pod(name, spec, f.ownedBy("ReplicaSet/"+name)))
}

func TestWhatThePodsUseIsKeptUntilTheyDoNot(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	web := deployment("web", "", "")
	used := []string{"ConfigMap/mounted", "ConfigMap/projected", "ConfigMap/env", "Secret/mounted", "Secret/key", "Secret/pull"}
	f.apply(web, configMap("mounted"), configMap("projected"), configMap("env"), configMap("foreign"), configMap("key"),
		secretOf("mounted", "k: v"), secretOf("key", "k: v"), secretOf("pull", "k: v"))
	f.startPod("web", "old", `imagePullSecrets: [{name: pull}],
		initContainers: [{name: init, image: app, envFrom: [{configMapRef: {name: env}}], env: [{name: K, valueFrom: {secretKeyRef: {name: key, key: k}}}]}],
		volumes: [{name: a, configMap: {name: mounted}}, {name: b, secret: {secretName: mounted}}, {name: c, projected: {sources: [{configMap: {name: projected}}]}}]`)
	f.create(pod("other", "volumes: [{name: a, configMap: {name: foreign}}]"))

	report := f.apply(web)
	for _, object := range used {
		f.wantText(f.change(report, object, Keep).Note, "Pod old still uses it")
	}
	f.wantPresent(used...)
	f.wantGone("ConfigMap/foreign", "ConfigMap/key")
	f.wantIdle(web)

	f.patch("Pod/old", `{"status":{"phase":"Failed"}}`, "status")
	f.apply(web)
	f.wantGone(used...)
}

func TestAWaitPrunesWhatThePodsHaveStoppedUsing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(deployment("web", "", ""), configMap("old"))
	f.startPod("web", "old", "volumes: [{name: a, configMap: {name: old}}]")
	f.waiting().allowing(0).wantGuarded("--allow-deletes allows 0", deployment("web", "", ""))

	waiting, untilItWaits := f.waiting().waits()
	done := waiting.start(deployment("web", "", ""))
	untilItWaits("Deployment $NS/web")
	f.remove("Pod/old")
	f.makeReady("web")
	report, err := done()
	f.must(err)
	f.change(report, "ConfigMap/old", Remove)
	f.wantRecorded("Deployment/web")
}

func TestWhatOnlyAPrunedWorkloadUsesGoesWithIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(deployment("web", "", ""), deployment("old", "", ""), configMap("old"))
	f.startPod("old", "old", "volumes: [{name: a, configMap: {name: old}}]")
	f.apply(deployment("web", "", ""))
	f.wantGone("Deployment/old", "ConfigMap/old")
}

func TestWithoutTheRightToListPodsARolloutKeepsWhatItMayUse(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(tenantRights...)
	f = f.asTenant()
	f.apply(deployment("web", "", "envFrom: [{configMapRef: {name: old}}]"), configMap("old"))
	f.makeReady("web")
	next := []string{deployment("web", "", "envFrom: [{configMapRef: {name: new}}]"), configMap("new")}
	f.wantText(f.change(f.apply(next...), "ConfigMap/old", Keep).Note, "the Pods of Deployment $NS/web may still use it")
	f.change(f.apply(next...), "ConfigMap/old", Keep)
	f.makeReady("web")
	f.apply(next...)
	f.wantGone("ConfigMap/old")
}
