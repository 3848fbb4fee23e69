package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testcluster"
)

func TestReplicasAreLeftToAnAutoscaler(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(deployment("web", "replicas: 5", ""))
	dropped := []string{deployment("web", "", ""), autoscaler("web")}
	f.change(f.diff(dropped...), "Deployment/web", Unchanged)
	f.apply(dropped...)
	f.wantField("Deployment/web", "5", "spec", "replicas")

	f.patch("Deployment/web", `{"spec":{"replicas":9}}`, "scale")
	f.apply(deployment("web", "replicas: 5", "args: [new]"), autoscaler("web"))
	f.wantField("Deployment/web", "9", "spec", "replicas")

	f.apply(deployment("web", "replicas: 5", "args: [new]"))
	f.wantField("Deployment/web", "5", "spec", "replicas")
}

func TestReplicasAreLeftToSomeoneElsesAutoscaler(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	web := deployment("web", "replicas: 5", "")
	f.create(autoscaler("web"))
	f.apply(web)
	f.wantField("Deployment/web", "5", "spec", "replicas")
	f.patch("Deployment/web", `{"spec":{"replicas":9}}`, "scale")
	f.change(f.apply(web), "Deployment/web", Unchanged)
	f.wantField("Deployment/web", "9", "spec", "replicas")

	f.remove("HorizontalPodAutoscaler/web")
	f.apply(web)
	f.wantField("Deployment/web", "5", "spec", "replicas")
}

func TestDroppingReplicasNeverScalesDown(t *testing.T) {
	t.Parallel()
	for name, install := range map[string]func(fixture){
		"ours":    func(f fixture) { f.apply(deployment("web", "replicas: 5", "")) },
		"adopted": func(f fixture) { f.kubectl(deployment("web", "replicas: 5", ""), "apply", "-f", "-") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).adopting()
			install(f)
			changed := deployment("web", "", "args: [new]")
			if diff := f.diff(changed).Changes[0].Diff; strings.Contains(diff, "-  replicas") {
				t.Errorf("the diff foretells scaling:\n%s", diff)
			}
			f.apply(changed)
			f.wantField("Deployment/web", "5", "spec", "replicas")
		})
	}
}

func TestKeyRemovedFromStringDataGoesAway(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(secretOf("s", "old: value"))
	f.apply(secretOf("s", "new: value"))
	f.wantField("Secret/s", "map[new:dmFsdWU=]", "data")
	f.wantIdle(secretOf("s", "new: value"))
}

func TestDriftIsShownAndRepaired(t *testing.T) {
	t.Parallel()
	source := []string{
		configMap("c", "labels: {team: a}"), deployment("web", "replicas: 2", "", "labels: {team: a}"),
		yamlOf("v1", "Service", "lb", "spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, selector: {app: web}, ports: [{port: 80}]}"),
	}
	for _, test := range []struct{ object, patch, subresource string }{
		{"ConfigMap/c", `{"data":{"k":"edited"}}`, ""},
		{"ConfigMap/c", `{"data":null}`, ""},
		{"Deployment/web", `{"metadata":{"labels":{"team":null}}}`, ""},
		{"Deployment/web", `{"spec":{"replicas":7}}`, "scale"},
		{"Service/lb", `{"spec":{"selector":{"app":"other"}}}`, ""},
	} {
		f := newFixture(t)
		f.apply(source...)
		f.patch("Service/lb", `{"status":{"loadBalancer":{"ingress":[{"hostname":"lb.example.com"}]}}}`, "status")
		want := fmt.Sprint(content(f.get(test.object)))
		f.patch(test.object, test.patch, strings.Fields(test.subresource)...)

		if drift := f.status(test.object).Drift; drift != Drifted {
			t.Errorf("%v: status says %s", test, drift)
		}
		f.wantText(f.change(f.apply(source...), test.object, Update).Note, "drifted")
		if got := fmt.Sprint(content(f.get(test.object))); got != want {
			t.Errorf("%v: got %s\nwant %s", test, got, want)
		}
		f.wantIdle(source...)
	}
}

func TestDeletedMemberIsCreatedAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"))
	f.remove("ConfigMap/a")
	f.change(f.apply(configMap("a")), "ConfigMap/a", Create)
	f.wantPresent("ConfigMap/a")
}

func TestChangeOfStatusCostsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	source := []string{deployment("web", "replicas: 1", ""), widgetCRD(), widget("w")}
	f.apply(source...)
	f.makeReady("web")
	f.patch("Widget/w", `{"status":{"seen":true}}`, "status")
	f.wantIdle(source...)
}

func TestOthersFieldsAreNotDrift(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"))
	f.patch("ConfigMap/a", `{"data":{"theirs":"x"}}`)
	same := f.untouched("ConfigMap/a")
	f.change(f.apply(configMap("a")), "ConfigMap/a", Unchanged)
	same()
	f.wantIdle(configMap("a"))
}

func TestStatusWritesDuringAnApplyDoNotAbortIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(deployment("web", "", ""))
	hammered, _ := f.through(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if strings.HasSuffix(r.Path, "/deployments/web") {
			f.patch("Deployment/web", fmt.Sprintf(`{"status":{"replicas":%d}}`, r.N), "status")
		}
		forward(w)
	})
	hammered.apply(deployment("web", "minReadySeconds: 4", ""))
	f.wantField("Deployment/web", "4", "spec", "minReadySeconds")
}

func TestIgnoredFieldsAreSetOnceAndAreThenAnothers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	source := func(token, other string) string {
		return configMapOf("app", "token: "+token+", untouched: "+token+", other: "+other, annotated(keyIgnoreFields, "/data/token, /data/untouched"))
	}
	f.apply(source("first", "a"))
	f.patch("ConfigMap/app", `{"data":{"token":"theirs"}}`)
	if got := f.status("ConfigMap/app"); got.Drift != InSync {
		t.Errorf("got %+v", got)
	}
	f.change(f.diff(source("second", "a")), "ConfigMap/app", Unchanged)
	f.apply(source("second", "b"))
	for key, want := range map[string]string{"token": "theirs", "untouched": "first", "other": "b"} {
		f.wantField("ConfigMap/app", want, "data", key)
	}
}
