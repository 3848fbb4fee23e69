package policy

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

func parse(t *testing.T, text string) *Policy {
	t.Helper()
	p, err := Parse([]byte("version = 1\n" + text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAStepGetsNoGrantThatThePolicyLacks(t *testing.T) {
	p := parse(t, `allow = { read = ["apps"], fetch = ["https://example.com/acme"], call = ["helm"], facts = ["vars"], write = ["/etc/acme"] }`)
	within := manifest.Step{Read: []string{".", "../db"}, Fetch: []string{"https://example.com/acme/x"}, Call: []string{"helm"}, Facts: []string{"vars"}, Write: []string{"/etc/acme/x"}}
	if _, err := p.Confine(within, "/src/apps/web"); err != nil {
		t.Error(err)
	}
	for _, step := range []manifest.Step{
		{Read: []string{"../.."}}, {Read: []string{"../../apps-2"}}, {Fetch: []string{"https://example.com"}}, {Fetch: []string{"https://example.com/acme-2"}},
		{Call: []string{"jsonnet"}}, {Facts: []string{"namespaces"}}, {Write: []string{"/etc/acme/../shadow"}}, {Write: []string{"/etc"}}, {Random: true},
	} {
		if _, err := p.Confine(step, "/src/apps/web"); !errors.Is(err, problem.Denied) {
			t.Errorf("%+v: got %v", step, err)
		}
	}
	if step, err := p.Confine(manifest.Step{Implicit: true}, "/src"); err != nil || step.Implicit || !slices.Equal(step.Fetch, p.allow.Fetch) {
		t.Errorf("a step with no manifest may fetch %v, and its pins: %t (%v)", step.Fetch, step.Implicit, err)
	}
}

func TestAPluginRunsOnlyIfItIsListed(t *testing.T) {
	listed := strings.Repeat("a", 64)
	p := parse(t, `limits.memory = "64MiB"`+"\n"+`allow.plugins = ["helm", "tools/*.wasm", "oci://example.com/acme", "sha256:`+listed+`"]`)
	for _, c := range []struct {
		plugin.Plugin
		allowed bool
	}{
		{plugin.Plugin{BuiltIn: true, Module: sandbox.Module{Name: "helm"}}, true},
		{plugin.Plugin{BuiltIn: true, Module: sandbox.Module{Name: "jsonnet"}}, false},
		{plugin.Plugin{Source: "helm", Module: sandbox.Module{Name: "helm"}}, false},
		{plugin.Plugin{Source: "tools/a.wasm"}, true},
		{plugin.Plugin{Source: "tools/deep/a.wasm"}, false},
		{plugin.Plugin{Source: "oci://example.com/acme/a:1"}, true},
		{plugin.Plugin{Source: "oci://example.com/acme-2/a:1"}, false},
		{plugin.Plugin{Source: "any.wasm", Module: sandbox.Module{Digest: listed}}, true},
		{plugin.Plugin{Source: "tools/a.wasm", Limits: sandbox.Limits{Memory: 65 * size.MiB}}, false},
	} {
		if err := p.CheckPlugin(&c.Plugin); (err == nil) != c.allowed {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAnEmptyPolicyAllowsNoNetworkAndNoKeys(t *testing.T) {
	p, pin := parse(t, ""), lockfile.Input{Key: lockfile.Key{URL: "https://example.com/a"}}
	for _, err := range []error{p.CheckDecrypt(), p.CheckDownload(pin.URL), p.CheckPin(pin)} {
		if !errors.Is(err, problem.Denied) {
			t.Errorf("got %v", err)
		}
	}
	p, pin.Via = parse(t, `allow.fetch = ["https://example.com"]`), []string{"https://other.example/a"}
	if err := p.CheckPin(pin); !errors.Is(err, problem.Denied) {
		t.Errorf("a pin that leads through another host: got %v", err)
	}
}
