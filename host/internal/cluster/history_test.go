package cluster

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/revision"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

func (f fixture) history() inventory.History {
	f.t.Helper()
	parent, err := inventory.Load(f.t.Context(), admin, f.set)
	f.must(err)
	return parent.History
}

// pieces returns the names of the Secrets that hold the set's revisions.
func (f fixture) pieces() (names []string) {
	f.t.Helper()
	secrets, err := witnessList(f, "Secret")
	f.must(err)
	for _, s := range secrets {
		if s.GetLabels()[revision.Label] == f.set.ID() {
			names = append(names, s.GetName())
		}
	}
	return names
}

// wantWholeHistory wants each revision to be readable, and the parent to name each piece. Once a run has
// ended, every piece is a revision's.
func (f fixture) wantWholeHistory(ended bool) {
	f.t.Helper()
	history := f.history()
	named := slices.Clone(history.Loose)
	if ended && len(named) > 0 {
		f.t.Fatalf("the pieces of %v are left", named)
	}
	for _, r := range history.Revisions {
		_, err := revision.Store{Client: admin, Set: f.set}.Read(f.t.Context(), r.Stored)
		f.must(err)
		named = append(named, r.Stored)
	}
	for _, name := range f.pieces() {
		if !slices.ContainsFunc(named, func(s inventory.Stored) bool { return strings.Contains(name, fmt.Sprintf(".%d.", s.Number)) }) {
			f.t.Fatalf("the parent does not name %s", name)
		}
	}
}

func (f fixture) wantHistory(want string) {
	f.t.Helper()
	var got []string
	for _, r := range f.history().Revisions {
		got = append(got, fmt.Sprint(r.Number, " ", r.Outcome))
	}
	if f.wantWholeHistory(true); strings.Join(got, ", ") != want {
		f.t.Fatalf("the history is %q, want %q", got, want)
	}
}

func (f fixture) rollBack(number int) (*Report, error) {
	return Rollback(f.ctx, f.client, f.set, number, false, f.opts)
}

func (f fixture) rolledBack(number int) *Report {
	f.t.Helper()
	report, err := f.rollBack(number)
	f.must(err)
	return report
}

func (f fixture) undoing() fixture { f.opts.RollbackOnFailure, f.opts.Wait = true, true; return f }

// neverReady fails a wait at once.
var neverReady = configMapOf("broken", "a: b, c: d", annotated("bulkhead.dev/ready-when", "jsonpath={.data.*}=up"))

func TestOnlyAChangeAddsARevisionAndTheLastAreKept(t *testing.T) {
	t.Parallel()
	f := newFixture(t).with(func(o *Options) { o.History = new(2) })
	for _, value := range []string{"a", "a", "b", "c", "c"} {
		f.apply(configMapOf("app", "k: "+value))
	}
	f.wantHistory("2 succeeded, 3 succeeded")
	for _, value := range []string{"d", "e", "f"} {
		f.waiting().refuse("more than one value", configMapOf("app", "k: "+value), neverReady)
	}
	f.wantHistory("3 succeeded, 5 failed, 6 failed")
	f.rolledBack(0)
	f.wantField("ConfigMap/app", "c", "data", "k")
	f.delete(DeleteOptions{})
	if left := f.pieces(); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestEachRollbackGoesFurtherBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, value := range []string{"a", "b", "c"} {
		f.apply(configMapOf("app", "k: "+value), configMap("only-"+value))
	}
	for _, value := range []string{"b", "a"} {
		f.rolledBack(0)
		f.wantField("ConfigMap/app", value, "data", "k")
		f.wantRecorded("ConfigMap/app", "ConfigMap/only-"+value)
	}
	_, err := f.rollBack(0)
	f.wantError(err, "no good revision before the present one")
	_, err = f.rollBack(9)
	f.wantError(err, "has no revision 9")
	f.wantIdle(configMapOf("app", "k: a"), configMap("only-a"))
}

func TestALargeRevisionIsStoredInPieces(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var large []string
	for i := range 3 {
		noise := make([]byte, 600<<10)
		rand.Read(noise)
		large = append(large, configMapOf(fmt.Sprint("c", i), "k: "+base64.StdEncoding.EncodeToString(noise)))
	}
	f.apply(large...)
	if got := f.pieces(); len(got) < 3 {
		t.Fatalf("got the pieces %v", got)
	}
	f.apply(configMap("c0"), configMap("c1"), configMap("c2"))
	f.rolledBack(1)
	f.wantIdle(large...)
	f.remove("Secret/bulkhead-rev-app.1.1")
	_, err := f.rollBack(1)
	f.wantError(err, "bulkhead-rev-app.1.1 is gone")
}

func TestWithoutTheRightNoRevisionIsStored(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(tenantRights...)
	f.wantText(strings.Join(f.asTenant().apply(configMap("app")).Warnings, "\n"), "no revision is stored")
	f.wantHistory("")
}

func TestStoredObjectsThatReachFarNeedTrust(t *testing.T) {
	t.Parallel()
	for obj, document := range map[string]string{
		"ClusterRole/$NS":           yamlOf(groupRBAC+"/v1", "ClusterRole", "$NS", "rules: []"),
		"Role/reader":               yamlOf(groupRBAC+"/v1", "Role", "reader", "rules: []"),
		"ConfigMap/default/$NS-far": configMap("$NS-far", "namespace: default"),
	} {
		f := newFixture(t)
		f.apply(configMapOf("app", "k: a"), document)
		f.apply(configMapOf("app", "k: b"), document)
		f.rolledBack(0) // it does not write that one
		f.apply(configMapOf("app", "k: c"))
		_, err := f.rollBack(0)
		f.wantError(err, "--trust-stored")
		f.wantGone(obj)
		f.with(func(o *Options) { o.TrustStored = true }).rolledBack(0)
		f.wantPresent(obj)
	}
}

func TestAnAutomaticRollbackRestoresWhatItFoundLive(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	role := func(verb string) string {
		return yamlOf(groupRBAC+"/v1", "ClusterRole", "$NS", `rules: [{apiGroups: [""], resources: [pods], verbs: [`+verb+`]}]`)
	}
	f.apply(role("get"), configMap("old"))
	report, err := f.undoing().try(role("list"), configMap("new"), neverReady)
	if !errors.Is(err, ErrRolledBack) || report.Rollback.Restores != 1 {
		t.Fatalf("got %+v, %v", report, err)
	}
	f.wantHistory("1 succeeded, 2 failed, 3 succeeded")
	f.wantGone("ConfigMap/new", "ConfigMap/broken")
	f.wantIdle(role("get"), configMap("old"))

	// What is stored is no longer what is live.
	f.patch("ClusterRole/$NS", `{"rules":[]}`)
	f.undoing().refuse("--trust-stored", role("list"), configMap("old"), neverReady)
}

func TestARevisionHasNoSecretOfAnotherNamespace(t *testing.T) {
	t.Parallel()
	f, other := newFixture(t), newFixture(t)
	source := func(password, version string) []string {
		return []string{
			yamlOf("v1", "Secret", "far", "stringData: {password: "+password+"}", "namespace: "+other.ns),
			configMapOf("app", "url: 'db://"+password+"', k: "+version),
		}
	}
	f.apply(source("first-password", "a")...)
	f.apply(source("other-password", "b")...)
	for _, r := range f.history().Revisions {
		doc, err := revision.Store{Client: admin, Set: f.set}.Read(f.ctx, r.Stored)
		f.must(err)
		if text := fmt.Sprintf("%s", doc.Items); strings.Contains(text, "-password") || strings.Contains(text, "cGFzc3dvcmQ") || !strings.Contains(text, "db://") {
			t.Errorf("revision %d holds %s", r.Number, text)
		}
	}
	report := f.with(func(o *Options) { o.TrustStored = true }).rolledBack(1)
	f.wantText(strings.Join(report.Warnings, "\n"), "keeps the present values")
	f.wantIdle(source("other-password", "a")...)
}

func TestOnlyTheApprovedPlanIsApplied(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	source := func(password string) []string {
		return []string{deployment("web", "replicas: 2", ""), secretOf("db", "password: "+password)}
	}
	f.apply(deployment("web", "replicas: 1", ""), secretOf("db", "password: a"))
	expecting := func() fixture {
		approval := Approval{Digest: f.diff(source("b")...).Approval.Digest}
		return f.with(func(o *Options) { o.Expect = &approval })
	}
	refused := func(f fixture, documents []string) {
		t.Helper()
		f, proxy := f.through(nil)
		if _, err := f.try(documents...); !errors.Is(err, ErrNotApproved) {
			t.Fatalf("got %s", problem.Format(err))
		}
		f.wantNoWrites(proxy)
	}
	approved := expecting()
	refused(approved, source("c"))
	f.patch("Deployment/web", `{"spec":{"replicas":7}}`)
	refused(approved, source("b"))

	approved = expecting()
	f.makeReady("web")
	approved.apply(source("b")...)
	if got := object.Field[int64](f.get("Deployment/web").Object, "spec", "replicas"); got != 2 {
		t.Errorf("it has %d replicas", got)
	}
}

func TestAValueThatAlsoNamesAnImageIsNoHole(t *testing.T) {
	t.Parallel()
	f, other := newFixture(t), newFixture(t)
	source := func(user, version string) []string {
		return []string{
			yamlOf("v1", "Secret", "far", "stringData: {user: "+user+", pin: abc1234}", "namespace: "+other.ns),
			configMapOf("app", "image: 'postgres:"+version+"', pin: abc1234"),
		}
	}
	f.apply(source("postgres", "15")...)
	f.apply(source("shop-user", "16")...)
	f.rolledBack(1)
	f.wantField("ConfigMap/app", "postgres:15", "data", "image")

	history, err := OpenHistory(f.ctx, admin, f.set)
	f.must(err)
	objects, err := history.Objects(f.ctx, 1)
	if f.must(err); strings.Contains(string(history.Masker.MaskObjects(objects)[1].JSON), "abc1234") {
		t.Error("the history shows a short value of another namespace's Secret")
	}
}

func TestAnApprovalCoversWhatAnObjectIsFilledWith(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(configMapOf("source", "k: good"))
	filled := configMap("app", annotated(object.SubstitutionsKey, "[{sourceRef: {apiVersion: v1, kind: ConfigMap, name: source}, sourcePath: $.data.k, targetPath: $.data.k}]"))
	approval := Approval{Digest: f.diff(filled).Approval.Digest}
	approved := f.with(func(o *Options) { o.Expect = &approval })
	f.patch("ConfigMap/source", `{"data":{"k":"other"}}`)
	approved.refuse("not the approved one", filled)
	f.patch("ConfigMap/source", `{"data":{"k":"good"}}`)
	approved.apply(filled)
	f.wantField("ConfigMap/app", "good", "data", "k")
}
