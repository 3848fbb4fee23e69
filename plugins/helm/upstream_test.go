package main

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/txtar"
	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/build/tools"
	"github.com/bulkhead/bulkhead/host"
)

// project holds the charts of testdata/shop.txtar.
type project struct {
	*testenv.Renderer
	t   *testing.T
	dir string
}

func newProject(t *testing.T) project {
	p := project{testenv.NewRenderer(t), t, t.TempDir()}
	archive, err := txtar.ParseFile("testdata/shop.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range archive.Files {
		p.write(file.Name, string(file.Data))
	}
	return p
}

func (p project) write(name, contents string) {
	testenv.Write(p.t, p.dir, map[string]string{name: contents})
}

func (p project) tool(name string) string {
	program, err := tools.Path(p.t.Context(), name)
	if err != nil {
		p.t.Fatal(err)
	}
	return program
}

func (p project) run(name string, args ...string) []byte {
	p.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(p.tool(name), args...)
	cmd.Dir, cmd.Stderr = p.dir, &stderr
	output, err := cmd.Output()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return output
}

// step renders a manifest with one step of the helm plugin, and returns its log too.
func (p project) step(config, grants string) (printed, log string, err error) {
	p.write("step.toml", "version = 1\n[[pipelines.p.steps]]\nuse = 'helm'\nconfig = {"+config+"}\n"+grants)
	printed, err = testenv.YAML(p.Render(filepath.Join(p.dir, "step.toml"), host.Options{Root: p.dir, NoCache: true, Notify: func(text string) { log += text }}))
	return printed, log, err
}

func (p project) compare(what, want, got string, err error) {
	p.t.Helper()
	if diff := udiff.Unified("native", "ours", want, got); err != nil || diff != "" || want == "" {
		p.t.Errorf("%s: %v\n%s", what, err, diff)
	}
}

func TestObjectsEqualHelmTemplates(t *testing.T) {
	p := newProject(t)
	p.run("helm", "package", "shop")
	for flags, config := range map[string]string{
		"shop":                                           "chart = 'shop'",
		"edges":                                          "chart = 'edges'",
		"r shop-1.2.0.tgz --skip-tests":                  "chart = 'shop-1.2.0.tgz', releaseName = 'r', hooks = 'no-tests'",
		"r shop -n prod -f prod.yaml --no-hooks":         "chart = 'shop', releaseName = 'r', namespace = 'prod', valuesFiles = ['prod.yaml'], hooks = 'none'",
		"shop -f prod.yaml -f small.yaml":                "chart = 'shop', valuesFiles = ['prod.yaml', 'small.yaml']",
		"shop -f prod.yaml --set image.tag=v2":           "chart = 'shop', valuesFiles = ['prod.yaml'], values.image.tag = 'v2'",
		"shop --include-crds=false -a example.com/v1":    "chart = 'shop', includeCRDs = false, apiVersions = ['example.com/v1']",
		`shop --name-template {{"A"|lower}}`:             `chart = 'shop', nameTemplate = '{{"A"|lower}}'`,
		"shop --set replicas=0 --skip-schema-validation": "chart = 'shop', values.replicas = 0, skipSchemaValidation = true",
	} {
		native := p.run("helm", append([]string{"template", "--include-crds", "--kube-version", "1.30.2"}, strings.Fields(flags)...)...)
		want, err := testenv.YAML(p.Render("-", host.Options{Stdin: bytes.NewReader(native)}))
		if err != nil {
			t.Fatal(err)
		}
		got, _, err := p.step(config+", kubeVersion = '1.30.2'", "")
		p.compare(flags, want, got, err)
	}
}

func TestValuesAreSetAsByHelmsFlags(t *testing.T) {
	p := newProject(t)
	p.write("echo/Chart.yaml", "{apiVersion: v2, name: echo, version: 1.0.0}")
	p.write("echo/values.yaml", "{gone: 1, list: [a, b]}")
	p.write("echo/templates/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: {{ toJson .Values | quote }}}}")
	native := p.run("helm", "template", "echo", "-f", "prod.yaml", "--set", `a.b\.c=1,list[1]=x,gone=null,replicas=2`, "--set-string", "s=007", "--set-file", "text=small.yaml",
		"--set-json", `replicas={"a":[1]}`, "--set-literal", `l=a,b\c`)
	want, err := testenv.YAML(p.Render("-", host.Options{Stdin: bytes.NewReader(native)}))
	if err != nil {
		t.Fatal(err)
	}
	got, _, err := p.step(`chart = 'echo', valuesFiles = ['prod.yaml'], set = ['a.b\.c=1,list[1]=x,gone=null,replicas=2'], setString = ['s=007'], setFile = ['text=small.yaml'], `+
		`setJSON = ['replicas={"a":[1]}'], setLiteral = ['l=a,b\c']`, "")
	p.compare("the values", want, got, err)
}

func TestKustomizationsEqualKustomizeBuild(t *testing.T) {
	p := newProject(t)
	const charts = "helmGlobals: {chartHome: .}\nhelmCharts:\n- {name: shop, kubeVersion: 1.30.2, "
	for _, kustomization := range []string{
		charts + "}",
		charts + "releaseName: r, namespace: prod, includeCRDs: true, skipTests: true, apiVersions: [example.com/v1]}\nnamePrefix: a-\nnamespace: other",
		charts + "valuesFile: prod.yaml, additionalValuesFiles: [small.yaml], skipHooks: true, nameTemplate: '{{ \"a\" }}'}\nsortOptions: {order: fifo}",
		charts + "valuesFile: prod.yaml, valuesInline: {replicas: 7, image: {tag: v2}}}\nbuildMetadata: [originAnnotations]",
		charts + "valuesFile: prod.yaml, valuesInline: {replicas: 7, image: {tag: v2}}, valuesMerge: merge}",
		charts + "valuesFile: prod.yaml, valuesInline: {replicas: 7}, valuesMerge: replace}\n" +
			"patches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {big: 2, kube: 3}}'}]",
		"helmChartInflationGenerator: [{chartName: shop, chartHome: ., releaseName: old, values: small.yaml, valuesLocal: {big: 2}}]\n" +
			"patches: [{target: {name: settings}, patch: '- {op: remove, path: /data/kube}'}, {target: {kind: Deployment}, patch: '- {op: remove, path: /spec/template/metadata}'}]",
		`generators: ['{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: a}, name: shop, chartHome: ., kubeVersion: 1.30.2}']`,
	} {
		p.write("kustomization.yaml", kustomization)
		want := p.run("kustomize", "build", "--enable-helm", "--helm-command", p.tool("helm"))
		got, err := testenv.YAML(p.Render(p.dir, host.Options{Root: p.dir, NoCache: true}))
		p.compare(kustomization, string(want), got, err)
	}
}

func TestTheAPIVersionsAreUpstreams(t *testing.T) {
	p := newProject(t)
	p.write("shop/templates/fail.yaml", `{{ fail (.Capabilities.APIVersions | sortAlpha | join " " | printf "[%s]") }}`)
	want := "[" + strings.Join(slices.Sorted(slices.Values(common.DefaultVersionSet)), " ") + "]"
	if _, _, err := p.step("chart = 'shop'", ""); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v\nwant %s", err, want)
	}
}
