package cluster

import (
	"fmt"
	"regexp"
	"testing"
)

var account = yamlOf("v1", "ServiceAccount", "stray", "")

func TestStraysOfALostOrRestoredParentAreRecordedAgain(t *testing.T) {
	t.Parallel()
	serverFields := regexp.MustCompile(`(?m)^  (uid|resourceVersion|creationTimestamp): .*\n`)
	for name, damage := range map[string]func(f fixture, backup string){
		"lost":     func(f fixture, _ string) { f.remove(parentName) },
		"replaced": func(f fixture, backup string) { f.kubectl(backup, "replace", "-f", "-") },
		"created again, with its managers": func(f fixture, backup string) {
			f.remove(parentName)
			f.kubectl(backup, "create", "--field-manager", "bulkhead", "-f", "-")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.apply(configMap("a"))
			backup := serverFields.ReplaceAllString(f.kubectl("", "get", "secret", "bulkhead-set-app", "-o", "yaml"), "")
			f.apply(configMap("a"), account, yamlOf("v1", "Service", "kept", "spec: {ports: [{port: 80}]}", detached))
			damage(f, backup)

			if drift := f.status("ServiceAccount/stray").Drift; drift != Stray {
				t.Errorf("its drift is %s", drift)
			}
			f.change(f.diff(configMap("a")), "ServiceAccount/stray", Remove)
			f.allowing(0).refuse("would delete 1 object", configMap("a"))
			f.with(func(o *Options) { o.NoPrune = true }).apply(configMap("a"))
			f.wantRecorded("ConfigMap/a", "ServiceAccount/stray", "Service/kept")

			f.apply(configMap("a"))
			f.wantGone("ServiceAccount/stray")
			f.wantPresent("Service/kept")
			counted, proxy := f.through(nil)
			if counted.wantIdle(configMap("a")); len(counted.apply(configMap("a")).Warnings) > 0 || len(proxy.Requests()) > 6 {
				t.Errorf("it still searches: %+v", proxy.Requests())
			}
		})
	}
}

func TestDeleteFindsStraysAndNoCopies(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), account)
	f.create(f.copyOf("a", "copy"))
	f.remove(parentName)
	_, err := Delete(f.ctx, f.client, f.set, DeleteOptions{})
	f.must(err)
	f.wantGone("ConfigMap/a", "ServiceAccount/stray", parentName)
	f.wantPresent("ConfigMap/copy")
}

func TestStraysAreUnderTheGuards(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMaps(30)...)
	f.remove(parentName)
	f.refuse("which is over half", configMaps(2)...)
}

func TestRevisionOfAFailedRunIsNotShownAsApplied(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	at := func(revision string) fixture {
		return f.within(1).with(func(o *Options) { o.Provenance.Revision, o.Wait = revision, true })
	}
	want := func(shown string) {
		t.Helper()
		status, err := Status(f.ctx, f.client, f.set)
		if f.must(err); fmt.Sprint(status.Revision, "|", status.Unfinished) != shown {
			t.Errorf("got %+v, want %s", status, shown)
		}
	}
	at("one").apply(configMap("a"))
	want("one|")
	at("two").refuse("not healthy", configMap("a"), deployment("web", "", ""))
	want("one|two")
	at("one").apply(configMap("a"))
	want("one|")
	at("one").refuse("not healthy", configMap("a"), deployment("web", "", ""))
	want("|one")
}
