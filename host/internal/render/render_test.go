package render_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/object/sops"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// fixture is a project with the plugin of testdata/plugins/probe, and a runtime whose cache has no renders.
type fixture struct {
	*testing.T
	render.Runtime
	dir string
}

const probe = "version = 1\nplugins.probe.source = 'probe.wasm'\n"

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, dir: t.TempDir()}
	t.Cleanup(f.Close)
	testenv.OwnCache(t)
	module := string(testenv.Plugin(t, "testdata/plugins/probe"))
	testenv.Write(t, f.dir, map[string]string{"project/probe.wasm": module, "policy/probe.wasm": module, "project/data": "text"})
	return f
}

// request returns a user's request for a pipeline of steps, in TOML.
func (f *fixture) request(steps string, grants render.Grants) render.Request {
	f.Helper()
	testenv.Write(f, f.dir, map[string]string{"project/plugins.toml": probe + "pipelines.p.steps = [" + steps + "]"})
	s, err := source.Open(filepath.Join(f.dir, "project"), source.Options{})
	f.must(err)
	f.Cleanup(s.Close)
	request := render.Request{Source: s}
	request.Pipeline, err = s.Choose("")
	f.must(err)
	request.Trust, err = render.User(f.Context(), s, grants, func(string) {})
	f.must(err)
	return request
}

func (f *fixture) asTenant(request render.Request, name string, grants render.Grants) render.Request {
	var err error
	request.Trust, err = render.Tenant(f.Context(), request.Source, grants, name, sops.From(""), size.MiB)
	f.must(err)
	return request
}

func (f *fixture) render(request render.Request) render.Result {
	f.Helper()
	result, err := f.Render(f.Context(), request)
	f.must(err)
	return result
}

func (f *fixture) must(err error) {
	if f.Helper(); err != nil {
		f.Fatal(problem.Format(err))
	}
}

func step(role, action, more string) string {
	return fmt.Sprintf("{ use = 'probe', role = '%s', config.do = ['%s'] %s },", role, action, more)
}

func TestZeroTrustGrantsNothing(t *testing.T) {
	f := newFixture(t)
	request := f.request(step("generate", "read data", ", read = ['data']"), render.Grants{})
	for _, trust := range []render.Trust{{}, render.Trust{}.ForBase(), render.Trust{}.ForLocking(true)} {
		refused := request
		refused.Trust = trust
		if result, err := f.Render(t.Context(), refused); !errors.Is(err, problem.Denied) || result.ModulesRun > 0 || request.Source.Files.Used()["data"] != 0 {
			t.Errorf("got %+v, %v", result, err)
		}
	}
	if got := f.render(request).Findings[0].Message; got != "text" {
		t.Errorf("a user's render read %q", got)
	}
}

func TestARequestIsNeverModified(t *testing.T) {
	f := newFixture(t)
	request := f.request(step("generate", "add a", ", fetch = ['https://example.com']")+step("validate", "fact vars", ", facts = ['vars']"), render.Grants{})
	request.Input, _ = object.Read("input", []byte("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"))
	describe := func() string {
		return fmt.Sprintf("%+v %+v %+v", request.Pipeline, request.Input, request.Source.Manifest)
	}
	before := describe()
	var running sync.WaitGroup
	for purpose, want := range map[render.Purpose][2]int{ // objects and findings
		render.Apply: {2, 2}, render.Write: {2, 2}, render.Print: {2, 2}, render.Compare: {2, 1}, render.Pin: {2, 1}, render.Locate: {0, 0},
	} {
		running.Go(func() {
			request := request
			request.Purpose = purpose
			result, err := f.Render(t.Context(), request)
			if got := [2]int{len(result.Items), len(result.Findings)}; err != nil || got != want || (result.Origin != "") != (purpose == render.Apply) {
				t.Errorf("purpose %d: got %v from %q, %v", purpose, got, result.Origin, err)
			}
		})
	}
	if running.Wait(); describe() != before {
		t.Errorf("it was %s\nand is %s", before, describe())
	}
}

func TestATenantsCeilingHoldsForEveryPlugin(t *testing.T) {
	f := newFixture(t)
	testenv.Write(t, f.dir, map[string]string{"policy/policy.toml": probe + "allow.plugins = ['probe.wasm']\nrequire = [" + step("validate", "spin", "") + "]"})
	for name, c := range map[string]struct{ steps, policy string }{
		"a step":                    {step("generate", "spin", ""), ""},
		"a plugin that is called":   {step("generate", "call probe spin", ", call = ['probe']"), ""},
		"a validator of the policy": {step("generate", "add a", ""), filepath.Join(f.dir, "policy", "policy.toml")},
	} {
		request := f.asTenant(f.request(c.steps, render.Grants{}), "shop", render.Grants{Policy: c.policy, Limits: sandbox.Limits{Timeout: time.Second}})
		_, err := f.Render(t.Context(), request)
		if !errors.Is(err, problem.Limit) || !strings.Contains(err.Error(), "time limit of 1s") || strings.Contains(err.Error(), "the policy's") != (c.policy != "") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTenantsShareNoResult(t *testing.T) {
	f := newFixture(t)
	request := f.request(step("generate", "add a", ""), render.Grants{})
	var runs []int
	for _, name := range []string{"shop", "shop", "blog"} {
		runs = append(runs, f.render(f.asTenant(request, name, render.Grants{})).ModulesRun)
	}
	if runs = append(runs, f.render(request).ModulesRun); !slices.Equal(runs, []int{1, 0, 1, 1}) {
		t.Errorf("modules run: %v", runs)
	}
}

func TestTheCacheSeesTheNamespaces(t *testing.T) {
	f := newFixture(t)
	request := f.request(step("generate", "fact namespaces", ", facts = ['namespaces']"), render.Grants{})
	for i, team := range []string{"web", "web", "data"} {
		request.Facts.Namespaces = func(context.Context, provenance.Destination) (map[string]map[string]string, error) {
			return map[string]map[string]string{"shop": {"team": team}}, nil
		}
		if result := f.render(request); result.Findings[0].Message != "map[shop:map[team:"+team+"]]" || (result.ModulesRun == 0) != (i == 1) {
			t.Errorf("render %d: got %v after %d runs", i, result.Findings, result.ModulesRun)
		}
	}
}

func TestTheBaseKeepsOnlyThePolicysLimits(t *testing.T) {
	f := newFixture(t)
	testenv.Write(t, f.dir, map[string]string{"policy/policy.toml": "version = 1\nlimits.output = '10B'"})
	request := f.request(step("generate", "add a", ""), render.Grants{Policy: filepath.Join(f.dir, "policy", "policy.toml")})
	_, after := f.Render(t.Context(), request)
	request.Trust = request.Trust.ForBase()
	if _, before := f.Render(t.Context(), request); !errors.Is(after, problem.Denied) || !errors.Is(before, problem.Limit) {
		t.Errorf("the change gave %v, and the base %v", after, before)
	}
}
