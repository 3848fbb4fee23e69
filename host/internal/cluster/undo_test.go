package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

func (f fixture) wantUndone(documents ...string) *Report {
	f.t.Helper()
	report, err := f.undoing().try(append(documents, neverReady)...)
	if !errors.Is(err, ErrRolledBack) {
		f.t.Fatalf("got %s", problem.Format(err))
	}
	return report.Rollback
}

func (f fixture) only(names ...string) fixture {
	f.opts.Only = func(obj object.Object) bool { return strings.Contains(fmt.Sprint(names), obj.Name) }
	return f
}

func TestARollbackReleasesWhatWasAdoptedSince(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("app"))
	f.create(configMap("first"), configMap("second"))
	f.wantUndone(configMap("app"), configMap("first"), configMap("made"))
	f.apply(configMap("app"), configMap("second"))
	f.rolledBack(0)
	f.wantPresent("ConfigMap/first", "ConfigMap/second")
	f.wantGone("ConfigMap/made")
	f.wantRecorded("ConfigMap/app")
}

func TestAnAutomaticRollbackDeletesOnlyWhatTheRunMay(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("app"), configMap("left"))
	f.with(func(o *Options) { o.NoPrune = true }).apply(configMapOf("app", "k: good"))
	f.patch("ConfigMap/app", `{"data":{"k":"mended"}}`)
	f.only("broken").wantUndone(configMapOf("app", "k: good"))
	f.wantField("ConfigMap/app", "mended", "data", "k")
	f.wantRecorded("ConfigMap/app", "ConfigMap/left")

	f.wantUndone(configMapOf("app", "k: bad"))
	f.wantField("ConfigMap/app", "good", "data", "k")
	f.wantPresent("ConfigMap/left")
	f.wantGone("ConfigMap/broken")

	f.allowing(0).wantUndone(configMap("app"), configMap("left"), configMap("made"))
	f.wantPresent("ConfigMap/made")
}

func TestARollbackKeepsTheFixesOfItsRevision(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMapOf("app", "k: faulty"), configMap("rest"))
	f.only("app", "added").apply(configMapOf("app", "k: fixed"), configMap("added"), configMapOf("rest", "k: unapplied"))
	fixed := []string{configMapOf("app", "k: fixed"), configMap("added"), configMap("rest")}
	f.apply(configMapOf("app", "k: next"), configMap("rest"))
	f.wantText(strings.Join(f.rolledBack(0).Warnings, "\n"), "revision 2 is laid over revision 1")
	f.wantIdle(fixed...)

	f.only("app").apply(configMapOf("app", "k: fixed again"))
	f.wantUndone(configMapOf("app", "k: bad"), configMap("added"), configMap("rest"))
	f.wantField("ConfigMap/app", "fixed again", "data", "k")
	f.rolledBack(1)
	f.wantField("ConfigMap/app", "faulty", "data", "k")
}

func TestARollbackOfAFixIsNotUndoneByTheNext(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, value := range []string{"first", "second"} {
		f.apply(configMapOf("app", "k: "+value))
	}
	for _, value := range []string{"fix", "bad fix"} {
		f.only("app").apply(configMapOf("app", "k: "+value))
	}
	for _, value := range []string{"fix", "first"} {
		f.rolledBack(0)
		f.wantField("ConfigMap/app", value, "data", "k")
	}
}

func TestAReplacementLeavesTheOldObjectsIdentityBehind(t *testing.T) {
	t.Parallel()
	f, ignoring := newFixture(t), annotated(keyIgnoreFields, "/spec/template/metadata")
	f.apply(job("task", "one", ignoring))
	f.change(f.forcing().apply(job("task", "two", ignoring)), "Job/task", Replace)
}

func TestARetryOfAFailedReleaseIsRolledBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	at := func(commit string) fixture { return f.with(func(o *Options) { o.Provenance.Revision = commit }) }
	at("one").apply(configMapOf("app", "k: good"))
	at("two").waiting().refuse("more than one value", configMapOf("app", "k: bad"), neverReady)
	at("two").apply(configMapOf("app", "k: bad"), neverReady)
	parent, err := inventory.Load(f.ctx, admin, f.set)
	if f.must(err); parent.Revision != "one" || parent.Unfinished != "two" {
		t.Errorf("a run that neither wrote nor waited has left %q applied, and %q unfinished", parent.Revision, parent.Unfinished)
	}
	at("two").wantUndone(configMapOf("app", "k: bad"))
	at("one").wantIdle(configMapOf("app", "k: good"))
}

func TestARollbackScalesNoVolumeAway(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	db := func(replicas int) string {
		return strings.Replace(statefulSet("db", "Retain, whenScaled: Delete"), "spec: {", fmt.Sprintf("spec: {replicas: %d, ", replicas), 1)
	}
	wantReplicas := func(want int64) {
		t.Helper()
		if got := object.Field[int64](f.get("StatefulSet/db").Object, "spec", "replicas"); got != want {
			t.Fatalf("it has %d replicas, want %d", got, want)
		}
	}
	undo := f.with(func(o *Options) {
		o.RollbackOnFailure, o.Check = true, func(context.Context) error { return errors.New("it is bad") }
	})
	f.apply(db(1))
	f.create(claim("data-db-1"))
	undo.refuse("was rolled back", db(2))
	wantReplicas(1)

	f.bind("data-db-1")
	undo.refuse("was rolled back", db(2))
	wantReplicas(2)
	_, err := f.rollBack(1)
	f.wantError(err, "by scaling down: PersistentVolumeClaim $NS/data-db-1")
	f.allowing(0).rolledBack(1)
	wantReplicas(1)
}

func TestAnIgnoredFieldOutlastsARollbackAReplacementAndItsMap(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	shared := annotated(keyIgnoreFields, "/data/token")
	token := func(rest string, meta ...string) string { return yamlOf("v1", "Secret", "token", rest, meta...) }
	f.apply(token("stringData: {token: placeholder, v: a}"))
	f.apply(token("stringData: {token: placeholder, v: b}", shared))
	f.patch("Secret/token", `{"data":{"token":"bWluZQ=="}}`)
	f.rolledBack(1)
	f.wantField("Secret/token", "bWluZQ==", "data", "token")
	f.wantField("Secret/token", "YQ==", "data", "v")

	f.with(func(o *Options) { o.Force = true }).apply(token("type: example.com/other, stringData: {token: placeholder}", shared))
	f.wantField("Secret/token", "bWluZQ==", "data", "token")
	f.apply(token("type: example.com/other", shared))
	f.wantField("Secret/token", "bWluZQ==", "data", "token")
}
