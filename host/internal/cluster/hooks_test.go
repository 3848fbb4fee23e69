package cluster

import (
	"strings"
	"testing"
)

// readyAtOnce spares a Job its controller.
const readyAtOnce = "bulkhead.dev/ready-when: create"

// hooked makes an object a hook. A further annotation that starts with - is one of the hook's own.
func hooked(events string, more ...string) string {
	annotations := "bulkhead.dev/hook: '" + events + "'"
	for _, annotation := range more {
		if strings.HasPrefix(annotation, "-") {
			annotation = "bulkhead.dev/hook" + annotation
		}
		annotations += ", " + annotation
	}
	return "annotations: {" + annotations + "}"
}

func (f fixture) wantRun(report *Report, want string) {
	f.t.Helper()
	var got []string
	for _, c := range filter(report.Changes, func(c Change) bool { return c.Action == Run && c.Outcome != Skipped }) {
		got = append(got, c.Hook+" "+c.ID.Name)
	}
	if strings.Join(got, ", ") != want {
		f.t.Fatalf("the hooks are %q, want %q", got, want)
	}
}

func TestHooksRunAtTheirEventsAndOnlyForAChange(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"bulkhead.dev", "helm.sh"} {
		f := newFixture(t)
		source := func(version string) (documents []string) {
			for _, hook := range []string{
				configMap("a", hooked("pre-install,pre-upgrade", "-weight: '5'")), configMap("b", hooked("pre-install", "-weight: '-1'", "-delete-policy: hook-succeeded")),
				configMap("after", hooked("post-upgrade, post-rollback")), configMap("check", hooked("test")), configMap("last", hooked("pre-delete,post-delete")),
			} {
				documents = append(documents, strings.ReplaceAll(hook, "bulkhead.dev", prefix))
			}
			return append(documents, configMapOf("app", "k: "+version))
		}
		f.wantRun(f.diff(source("a")...), "pre-install b, pre-install a")
		f.wantRun(f.apply(source("a")...), "pre-install b, pre-install a")
		f.wantGone("ConfigMap/b", "ConfigMap/after", "ConfigMap/check", "ConfigMap/last")
		f.wantIdle(source("a")...)
		f.remove("ConfigMap/app")
		f.wantRun(f.apply(source("a")...), "")
		f.wantRun(f.apply(source("b")...), "pre-upgrade a, post-upgrade after")
		f.wantRun(f.rolledBack(0), "post-rollback after")
		report, err := Test(f.ctx, f.client, f.set, f.opts)
		f.must(err)
		f.wantRun(report, "test check")
		f.wantRun(f.delete(DeleteOptions{}), "pre-delete last, post-delete last")
		if left := f.names("ConfigMap", "Secret"); len(left) > 0 {
			t.Errorf("%v are left", left)
		}
	}
}

func TestAFailedHookGatesWhatFollowsAndRunsAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.runPods(t)
	source := func(image, version string) []string {
		pod := yamlOf("v1", "Pod", "migrate", "spec: {restartPolicy: Never, containers: [{name: main, image: "+image+"}]}", hooked("pre-install,pre-upgrade"))
		return []string{pod, configMapOf("app", "k: "+version), configMap("only-" + version)}
	}
	f.refuse("the pre-install hook Pod $NS/migrate", source("fail", "a")...)
	f.wantGone("ConfigMap/app")
	f.wantRun(f.apply(source("good", "a")...), "pre-install migrate")
	for range 2 {
		f.refuse("the pre-upgrade hook Pod $NS/migrate", source("fail", "b")...)
	}
	f.wantField("ConfigMap/app", "a", "data", "k")
	f.wantPresent("ConfigMap/only-a")
}

func TestAHookNeverTakesAnothersObject(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(configMap("gate"))
	defer f.untouched("ConfigMap/gate")()
	f.refuse("belongs to nobody", configMap("gate", hooked("pre-install")), configMap("app"))
}

func TestABadAnnotationIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	f, proxy := newFixture(t).through(nil)
	for meta, want := range map[string]string{
		hooked("pre-instal"):                                      "not a list of events",
		hooked("test", "-weight: first"):                          "not a whole number",
		hooked("test", "-delete-policy: never"):                   "can only list",
		annotated(keyIgnoreFields, "data.k"):                      "is not a JSON pointer",
		annotated(keyIgnoreFields, "/metadata/name"):              "covers what names the object",
		annotated("bulkhead.dev/ready-when", "jsonpath={.a[}"):    "bulkhead.dev/ready-when",
		annotated("bulkhead.dev/ready-when", "jsonpath={.a}!=up"): "it needs one path",
		annotated("bulkhead.dev/ready-when", "jsonpath={.a}up"):   "it needs one path",
		annotated("bulkhead.dev/ready-when", "Ready"):             "it is not a rule",
	} {
		f.refuse(want, configMap("fine"), configMap("bad", meta))
	}
	f.wantNoWrites(proxy)
}

func TestTheHooksOfAFormat1SetAreNeitherPrunedNorRunForAnInstall(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("init"), configMap("migrate"), configMapOf("app", "k: a"))
	f.asFormat1()
	sameHook, sameApp := f.sameUID("ConfigMap/init"), f.sameUID("ConfigMap/app")
	f.wantRun(f.apply(configMap("init", hooked("pre-install")), configMap("migrate", hooked("pre-upgrade")), configMapOf("app", "k: b")), "pre-upgrade migrate")
	sameHook()
	sameApp()
}
