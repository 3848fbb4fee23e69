package cluster

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// tester is what *testing.T and *rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Cleanup(func())
	Context() context.Context
}

// fixture is a set in a namespace of its own. In all that it is given, $NS
// stands for that namespace, which also makes cluster-wide names unique.
type fixture struct {
	t      tester
	ctx    context.Context
	ns     string
	set    inventory.Set
	client *kube.Client
	opts   Options
}

var fixtures atomic.Int64

// homeless returns a fixture whose namespace does not exist.
func homeless(t tester) fixture {
	ns := fmt.Sprintf("t%d", fixtures.Add(1))
	return fixture{
		t: t, ctx: t.Context(), ns: ns, set: inventory.Set{Namespace: ns, Name: "app"}, client: admin,
		opts: Options{Provenance: provenance.Record{Target: "app"}, Timeout: 30 * time.Second},
	}
}

func newFixture(t tester) fixture {
	t.Helper()
	f := homeless(t)
	f.create(namespace("$NS"))
	return f
}

func (f fixture) with(change func(*Options)) fixture { change(&f.opts); return f }
func (f fixture) named(name string) fixture          { f.set.Name = name; return f }
func (f fixture) adopting() fixture                  { f.opts.Adopt = true; return f }
func (f fixture) forcing() fixture                   { f.opts.Force = true; return f }
func (f fixture) allowing(n int) fixture             { f.opts.AllowDeletes = &n; return f }
func (f fixture) within(d time.Duration) fixture     { f.opts.Timeout = d; return f }

// through returns the fixture with its engine behind a proxy.
func (f fixture) through(intercept testcluster.Interceptor) (fixture, *testcluster.Proxy) {
	f.t.Helper()
	proxy, err := cluster.Proxy(intercept)
	f.must(err)
	f.t.Cleanup(proxy.Close)
	f.client, err = kube.New(proxy.Config())
	f.must(err)
	return f, proxy
}

// before runs do just before the first request that matches is forwarded.
func before(method, pathSuffix string, do func()) testcluster.Interceptor {
	var done atomic.Bool
	return func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if r.Method == method && !r.DryRun && strings.HasSuffix(r.Path, pathSuffix) && !done.Swap(true) {
			do()
		}
		forward(w)
	}
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v", err)
	}
}

func (f fixture) expand(text string) string { return strings.ReplaceAll(text, "$NS", f.ns) }

func (f fixture) objects(documents ...string) []object.Object {
	f.t.Helper()
	if len(documents) == 0 {
		return nil
	}
	objects, err := object.Read("app.yaml", []byte("---\n"+f.expand(strings.Join(documents, "\n---\n"))))
	f.must(err)
	return objects
}

func (f fixture) try(documents ...string) (*Report, error) {
	return Apply(f.ctx, f.client, f.set, f.objects(documents...), f.opts)
}

func (f fixture) apply(documents ...string) *Report {
	f.t.Helper()
	report, err := f.try(documents...)
	f.must(err)
	return report
}

// refuse applies, and wants an error that contains a text.
func (f fixture) refuse(text string, documents ...string) *Report {
	f.t.Helper()
	report, err := f.try(documents...)
	f.wantError(err, text)
	return report
}

// start applies in the background, and returns a function that waits for it.
func (f fixture) start(documents ...string) func() (*Report, error) {
	var (
		report *Report
		err    error
	)
	done := make(chan struct{})
	go func() { report, err = f.try(documents...); close(done) }()
	return func() (*Report, error) { <-done; return report, err }
}

// waits returns the fixture, and a function that blocks until its run has said
// that it waits for something that contains a text.
func (f fixture) waits() (fixture, func(text string)) {
	said := make(chan string, 100)
	f.opts.Events = func(e Event) {
		if e.Waiting != "" {
			said <- e.Waiting
		}
	}
	return f, func(text string) {
		f.t.Helper()
		for deadline := time.After(time.Minute); ; {
			select {
			case message := <-said:
				if strings.Contains(message, f.expand(text)) {
					return
				}
			case <-deadline:
				f.t.Fatalf("the run never said that it waits for %q", text)
			}
		}
	}
}

func (f fixture) diff(documents ...string) *Report {
	f.t.Helper()
	f.opts.Diff = true
	report, err := Plan(f.ctx, f.client, f.set, f.objects(documents...), f.opts)
	f.must(err)
	return report
}

func (f fixture) wantError(err error, text string) {
	f.t.Helper()
	if err == nil || !strings.Contains(problem.Format(err), f.expand(text)) {
		f.t.Fatalf("got error %v\nwant one with %q", err, f.expand(text))
	}
}

func (f fixture) wantText(got string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, f.expand(part)) {
			f.t.Errorf("want %q in:\n%s", f.expand(part), got)
		}
	}
}

// change returns the report's line for "Kind/name", which must have an action.
func (f fixture) change(report *Report, obj string, action Action) Change {
	f.t.Helper()
	at := slices.IndexFunc(report.Changes, func(c Change) bool { return c.ID.Kind+"/"+c.ID.Name == f.expand(obj) })
	if at < 0 || report.Changes[at].Action != action {
		f.t.Fatalf("want %s for %s in %+v", action, obj, report.Changes)
	}
	return report.Changes[at]
}

// wantIdle applies, and wants that to send nothing but reads.
func (f fixture) wantIdle(documents ...string) {
	f.t.Helper()
	f, proxy := f.through(nil)
	f.apply(documents...)
	if sent := filter(proxy.Requests(), func(r testcluster.Request) bool { return r.Method != http.MethodGet }); len(sent) > 0 {
		f.t.Fatalf("want only reads, and got %+v", sent)
	}
}

func (f fixture) wantNoWrites(proxy *testcluster.Proxy) {
	f.t.Helper()
	if writes := filter(proxy.Requests(), testcluster.Request.IsWrite); len(writes) > 0 {
		f.t.Fatalf("want no write, and got %+v", writes)
	}
}

// wantOrder wants the first writes to some paths to come in the given order.
func (f fixture) wantOrder(proxy *testcluster.Proxy, method string, pathSuffixes ...string) {
	f.t.Helper()
	writes, last := filter(proxy.Requests(), testcluster.Request.IsWrite), -1
	for _, suffix := range pathSuffixes {
		at := slices.IndexFunc(writes, func(r testcluster.Request) bool {
			return r.Method == method && strings.HasSuffix(r.Path, f.expand(suffix))
		})
		if at <= last {
			f.t.Fatalf("%s %s is missing or too early in %+v", method, suffix, writes)
		}
		last = at
	}
}
