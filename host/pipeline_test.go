package host_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host"
)

const threeObjects = `{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {tier: web}}}
---
{apiVersion: v1, kind: Service, metadata: {name: b, namespace: shop, annotations: {skip: "yes"}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: c, namespace: shop}}
`

const readInput = "[[pipelines.p.steps]]\nfiles = ['in.yaml']"

func namesAndSources(rendering *host.Rendering, err error) string {
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, object := range rendering.Objects {
		parts = append(parts, object.Name+strings.TrimSuffix("<"+object.Source, "<in.yaml"))
	}
	return strings.Join(parts, ", ")
}

func TestRolesAndSelectors(t *testing.T) {
	p := newProbed(t, map[string]string{"in.yaml": threeObjects})
	for _, c := range []struct{ step, want string }{
		{probeStep("generate", "name = 'maker'", "rename x-", "add new"), "a, b, c, new<step 2 (maker)"},
		{probeStep("transform", "", "drop-first", "rename x-", "add new"), "x-b, x-c, new<step 2 (probe)"},
		{probeStep("validate", "", "drop-first", "rename x-", "add new"), "a, b, c"},
		{probeStep("transform", "selectors = [{ kind = 'Pod' }]", "rename x-", "add new"), "x-a, b, x-c, new<step 2 (probe)"},
		{probeStep("transform", "selectors = [{ kind = 'Pod' }]", "drop-first"), "b, c"},
		{probeStep("transform", "selectors = [{ kind = 'Pod', namespace = 'shop' }]", "rename x-"), "a, b, x-c"},
		{probeStep("transform", "selectors = [{ labels.tier = 'web' }, { name = 'a' }, { apiVersion = 'v1', name = 'b' }]", "rename x-"), "x-a, x-b, c"},
		{probeStep("transform", "exclude = [{ annotations.skip = 'yes' }, {}]", "rename x-"), "x-a, b, x-c"},
		{probeStep("transform", "selectors = [{ kind = 'Job' }]", "rename x-"), "a, b, c"},
	} {
		if got := namesAndSources(p.render(readInput, c.step)); got != c.want {
			t.Errorf("%s\ngot  %s\nwant %s", c.step, got, c.want)
		}
	}
}

func TestATransformerThatChangesNothingLeavesNoTrace(t *testing.T) {
	p := newProbed(t, map[string]string{"in.yaml": threeObjects + `---
{apiVersion: v1, kind: Odd, metadata: {name: d}, big: 5746521940354690803, text: "01234 \x7f\N😀<&>", "on": "yes"}`})
	want, _ := testenv.YAML(p.render(readInput))
	if got, err := testenv.YAML(p.render(readInput, probeStep("transform", ""))); err != nil || got != want || !strings.Contains(got, "big: 5746521940354690803\n") {
		t.Errorf("got (%v)\n%s\nwant\n%s", err, got, want)
	}
}

func TestTwoObjectsWithOneIdentityNameBothSources(t *testing.T) {
	p := newProbed(t, map[string]string{
		"in.yaml":                 "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}",
		"base/kustomization.yaml": "resources: [web.yaml]",
		"base/web.yaml":           "{apiVersion: apps/v1beta1, kind: Deployment, metadata: {name: web, namespace: shop}}",
	})
	steps := readInput + "\n[[pipelines.p.steps]]\nuse = 'kustomize'\nconfig.path = 'base'"
	if got := namesAndSources(p.render(steps)); got != "web, web<base/web.yaml" {
		t.Errorf("in two namespaces, got %s", got)
	}
	rendering, err := p.render("[pipelines.p]\nnamespace = 'shop'", steps)
	wantRenderError(t, rendering, err, "Deployment shop/web is defined twice: in in.yaml and in base/web.yaml")
}

func TestEveryFindingOfEveryValidatorIsShown(t *testing.T) {
	p := newProbed(t, map[string]string{"in.yaml": threeObjects, "policy.wasm": string(testenv.Plugin(t, "testdata/examples/shop/policy"))})
	rendering, err := p.render("[plugins.policy]\nsource = 'policy.wasm'", readInput,
		"[[pipelines.p.steps]]\nuse = 'policy'\nrole = 'validate'", probeStep("validate", "", "exit 1"))
	wantRenderError(t, rendering, err, "step 2 (policy): 3 findings\n",
		"  in.yaml: Pod a: metadata.labels.team: every object needs a team\n",
		"  in.yaml: Pod shop/c: metadata.labels.team: every object needs a team\n",
		"step 3 (probe): the plugin exited with status 1")
}

func TestSecretsAreMaskedInLogsAndErrors(t *testing.T) {
	const password = "correct-horse-battery"
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	p := newProbed(t, map[string]string{"in.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: " + encoded + "}}"})
	var shown string
	p.options.Notify = func(text string) { shown += text + "\n" }
	// The first step logs the value before any step has made the Secret.
	_, err := p.render(probeStep("transform", "", "log early "+password), readInput, probeStep("validate", "", "log-items", "exit 1"))
	if err == nil {
		t.Fatal("the step must fail")
	}
	shown += err.Error()
	if strings.Contains(shown, password) || strings.Contains(shown, encoded) || !strings.Contains(shown, "early ") || !strings.Contains(shown, "kind:Secret") {
		t.Errorf("shown:\n%s", shown)
	}
}
