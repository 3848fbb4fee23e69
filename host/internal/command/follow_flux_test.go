package command_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host/internal/object"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/chartutil"
	flux "github.com/fluxcd/pkg/kustomize"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const fluxVariables = `{apiVersion: v1, kind: ConfigMap, metadata: {name: vars, namespace: flux-system}, data: {count: "3", text: "a\nb", who: map,
  values.yaml: "{map: {a: first}, from: first, gone: null}", other: "{from: other}", plain: "1,extra=2", quoted: "'007'", list: "{a,b}"}}`

func kustomization(name, spec string) string {
	return "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: " + name + ", namespace: flux-system}, spec: {sourceRef: {kind: GitRepository, name: flux-system}, " + spec + "}}"
}

// oneConfigMap is all that Flux's libraries ask a cluster for here.
type oneConfigMap struct {
	client.Client
	text string
}

func (c oneConfigMap) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	return yaml.Unmarshal([]byte(c.text), into.(*corev1.ConfigMap))
}

// fluxBuild builds a copy of the repository, since Flux writes to it.
func (r repository) fluxBuild(written, variables string) (printed []byte, _ error) {
	var k unstructured.Unstructured
	root := r.t.TempDir()
	if err := errors.Join(yaml.Unmarshal([]byte(written), &k.Object), os.CopyFS(root, os.DirFS(r.dir))); err != nil {
		r.t.Fatal(err)
	}
	dir, _, _ := unstructured.NestedString(k.Object, "spec", "path")
	if _, err := flux.NewGenerator(root, k).WriteFile(filepath.Join(root, dir)); err != nil {
		return nil, err
	}
	built, err := flux.SecureBuild(root, filepath.Join(root, dir), false)
	if err != nil {
		return nil, err
	}
	for _, resource := range built.Resources() {
		if _, err := flux.SubstituteVariables(r.t.Context(), oneConfigMap{text: variables}, k, resource, flux.SubstituteWithStrict(true), flux.SubstituteWithAlways(strings.Contains(written, "Always"))); err != nil {
			return nil, err
		}
	}
	return built.AsYaml()
}

func TestKustomizationsEqualFluxsOwn(t *testing.T) {
	const web = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {template: {spec: {containers: [{name: a, image: web}, {name: b, image: 'side:1'}]}}}\n"
	r := newRepository(t, map[string]string{
		"app/kustomization.yaml":     "resources: [web.yaml, ../common.yaml]\nnamespace: own\nnamePrefix: own-\nimages: [{name: web, newName: mirror/web, newTag: own}]\npatches: [{patch: '- {op: add, path: /spec/replicas, value: 1}', target: {kind: Deployment}}]",
		"app/web.yaml":               web,
		"common.yaml":                configMap("common", "a: b"),
		"extra/kustomization.yaml":   "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ncommonAnnotations: {extra: 'yes'}",
		"made/kustomization.yml":     "configMapGenerator: [{name: made, literals: [a=b]}]",
		"plain/a.yaml":               configMap("a", ""),
		"plain/b.json":               configMap("json", ""),
		"plain/deep/er/c.yml":        configMap("c", ""),
		"plain/own/Kustomization":    "resources: [d.yaml]\nnameSuffix: -own",
		"plain/own/d.yaml":           configMap("d", ""),
		"plain/own/unlisted.yaml":    configMap("unlisted", ""),
		"empty/README.md":            "",
		"broken/values.yaml":         "replicas: 1",
		"text/a.yaml":                configMap("a", `n: "${count:=1}", t: "x${text:=}", w: "${who:=nobody}", e: "$${kept} $HOME", u: "${who^^}"`),
		"text/b.yaml":                strings.Replace(configMap("b", `n: "${count}"`), "name: b", "name: b, labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}", 1),
		"defaults/a.yaml":            configMap("a", `n: "x${count:=1} $${kept}"`),
		"charted/kustomization.yaml": "helmCharts: [{name: chart}]",
	})
	const variables = `{apiVersion: v1, kind: ConfigMap, metadata: {name: vars, namespace: flux-system}, data: {count: "3", text: "a\nb", who: map}}`
	for _, spec := range []string{
		"path: app", "path: ./plain", "path: /plain/deep/", "path: empty", "path: made", "path: made, buildMetadata: [transformerAnnotations], namePrefix: a-",
		"path: app, targetNamespace: there, namePrefix: a-, nameSuffix: -z",
		"path: app, images: [{name: web, newTag: v2}, {name: side, newName: other, digest: 'sha256:24a0c4b4a4c0eb97a1aabb8e29f18e917d05abfe1b7a7c07857230879ce7d3d3'}]",
		"path: app, images: [{name: web, newName: only}]",
		"path: app, patches: [{patch: '- {op: replace, path: /spec/replicas, value: 2}', target: {group: apps, name: 'w.*'}}, {patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: common}, data: {a: c}}'}]",
		"path: plain, patchesStrategicMerge: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: b}}], patchesJson6902: [{target: {version: v1, kind: ConfigMap, name: c}, patch: [{op: add, path: /immutable, value: true}]}]",
		"path: app, components: [../extra]", "path: plain, components: [../extra, ../missing], ignoreMissingComponents: true",
		"path: text, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}], substitute: {who: inline}}",
		"path: defaults, postBuild: {}", "path: defaults, postBuild: {substitute: {unused: a}}", "path: defaults, postBuild: {substituteStrategy: Always}",
	} {
		native, err := r.fluxBuild(kustomization("k", spec), variables)
		if err != nil {
			t.Fatal(spec, err)
		}
		r.wantSame(spec, native, kustomization("k", spec), variables)
	}
	for _, spec := range []string{
		"path: missing", "path: broken", "path: charted", "path: app, components: [../missing]", "path: app, components: [/extra]",
		"path: text, postBuild: {substitute: {count: '1', a-b: c}}", "path: text, postBuild: {substitute: {count: '['}}",
	} {
		_, err := r.fluxBuild(kustomization("k", spec), variables)
		if _, gaps := r.delivered(kustomization("k", spec)); err == nil || !strings.HasPrefix(gaps, "failed: ") {
			t.Errorf("%s: Flux gives %v, and we %q", spec, err, gaps)
		}
	}
}

func helmRelease(spec string) string {
	if !strings.Contains(spec, "chart:") {
		spec += ", chart: {spec: {chart: chart, sourceRef: {kind: GitRepository, name: flux-system}}}"
	}
	return "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: web, namespace: flux-system}, spec: {" + spec + "}}"
}

func TestValuesEqualFluxsOwnInRealHelm(t *testing.T) {
	r := newRepository(t, echoChart)
	from := func(references ...string) string {
		return "valuesFrom: [{kind: ConfigMap, name: vars, " + strings.Join(references, "}, {kind: ConfigMap, name: vars, ") + "}]"
	}
	for _, spec := range []string{
		"values: {map: {b: 1}, gone: null}",
		from("", "valuesKey: other", "valuesKey: absent, optional: true") + ", values: {map: {b: inline}}",
		from("valuesKey: plain, targetPath: a.b", "valuesKey: quoted, targetPath: q", "valuesKey: list, targetPath: l", "valuesKey: plain, targetPath: whole, literal: true"),
		from("valuesKey: who, targetPath: top", "valuesKey: who, targetPath: inner.a") + ", values: {top: inline, inner: {a: inline}}",
		from("", "valuesKey: who, targetPath: map.a") + ", values: {map: {a: inline}}",
	} {
		var parsed struct {
			Values     map[string]any
			ValuesFrom []meta.ValuesReference
		}
		err := yaml.Unmarshal([]byte("{"+spec+"}"), &parsed)
		values, failure := chartutil.ChartValuesFromReferences(t.Context(), logr.Discard(), oneConfigMap{text: fluxVariables}, "flux-system", parsed.Values, parsed.ValuesFrom...)
		text, unwritten := values.YAML()
		if err := errors.Join(err, failure, unwritten); err != nil {
			t.Fatal(err)
		}
		r.write("composed.yaml", text)
		r.wantSame(spec, r.run(".", "helm", "template", "web", "chart", "-n", "flux-system", "-f", "composed.yaml"), helmRelease(spec), fluxVariables)
	}
}

func TestAHelmReleaseFollowsFluxsRules(t *testing.T) {
	r := newRepository(t, echoChart)
	r.write("chart/crds/a.yaml", "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd}}\n---\n"+configMap("not-a-crd", ""))
	r.write("chart/templates/hooks.yaml", `{{ range list "test" "pre-install" }}
---
{apiVersion: v1, kind: Pod, metadata: {name: {{ . }}, annotations: {helm.sh/hook: {{ . }}}}, spec: {containers: [{name: a, image: old}]}}
{{ end }}`)
	const images = "postRenderers: [{kustomize: {images: [{name: old, newName: new}]}}, {kustomize: {patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /immutable, value: true}'}]}}]"
	for spec, wants := range map[string][]string{
		"interval: 1m":           {`"name": "crd"`, `"name": "pre-install"`, `!"name": "test"`, "!not-a-crd", "helm.toolkit.fluxcd.io/name"},
		"targetNamespace: there": {`"name": "there-web"`, `"namespace": "there"`, `!"namespace": "flux-system"`},
		"install: {crds: Skip}":  {`!"name": "crd"`},
		"test: {enable: true}":   {`"name": "test"`},
		images:                   {`"image": "new"`, `"immutable": true`},
		"commonMetadata: {annotations: {a: common}}": {`"a": "common"`},
		images + ", postRenderStrategy: nohooks":     {`"image": "old"`, `"immutable": true`},
		"releaseName: " + strings.Repeat("a", 60):    {strings.Repeat("a", 40) + fmt.Sprintf(`-%.6x"`, sha256.Sum256([]byte(strings.Repeat("a", 60))))},
		"chart: {spec: {chart: chart, valuesFiles: [chart/prod.yaml, absent.yaml], ignoreMissingValuesFiles: true, sourceRef: {kind: GitRepository, name: flux-system}}}": {"prod", "!kept"},
	} {
		objects, gaps := r.delivered(helmRelease(spec))
		r.wantTexts(spec, objects, gaps, wants)
	}
}

// wantTexts looks for texts in the objects and the gaps. One that starts with ! must not be there.
func (r repository) wantTexts(what string, objects []object.Object, gaps string, wants []string) {
	r.t.Helper()
	printed, _ := object.PrintList(objects)
	for _, want := range wants {
		text, unwanted := strings.CutPrefix(want, "!")
		if strings.Contains(string(printed)+gaps, text) == unwanted || gaps != "" && !strings.Contains(strings.Join(wants, " "), gaps[:6]) {
			r.t.Errorf("%s: want %s in\n%s%s", what, want, printed, gaps)
		}
	}
}

func TestFluxsSources(t *testing.T) {
	r := newRepository(t, echoChart)
	testenv.Write(t, r.dir, map[string]string{
		"app/a.yaml": configMap("a", ""), "app/.sops.yaml": "creation_rules: []", "app/link.yaml": "-> ../other/b.yaml", "app/skip/c.yaml": configMap("c", ""),
		"other/b.yaml": configMap("b", "v: '${token}'"), "listed/kustomization.yaml": "resources: [../app/skip/c.yaml]", "over.yaml": "from: over",
		"patched/kustomization.yaml": "resources: [../app/a.yaml]\npatches: [{path: a.patch}]", "patched/a.patch": configMap("a", "b: c"),
		"chart/templates/extra.yaml": configMap("extra", ""), "spoke/k.yaml": kustomization("k", "path: app"),
		"spoke/secrets/s.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: flux-system}, stringData: {token: other}}",
		"nested/.sourceignore": "*.yml\r\n", "nested/kept.yaml": configMap("kept", ""), "nested/dropped.yml": "no object",
	})
	source := func(kind, spec string) string {
		return "{apiVersion: source.toolkit.fluxcd.io/v1, kind: " + kind + ", metadata: {name: flux-system, namespace: flux-system}, spec: {" + spec + "}}"
	}
	own := func(spec string) string {
		return source("GitRepository", "url: 'ssh://git@GIT.example.com:22/acme/fleet.git', ref: {branch: main}, "+spec)
	}
	generated := func(written, steps string) []string {
		return []string{strings.Replace(written, "GitRepository", "ExternalArtifact", 1), `{apiVersion: source.extensions.fluxcd.io/v1beta1, kind: ArtifactGenerator, metadata: {name: g, namespace: flux-system},
			spec: {sources: [{alias: s, kind: GitRepository, name: flux-system}], artifacts: [{name: flux-system, copy: [` + steps + "]}]}}"}
	}
	secret := func(value string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: flux-system}, stringData: {token: '" + value + "'}}"
	}
	substituted := kustomization("k", "path: other, postBuild: {substituteFrom: [{kind: Secret, name: s}]}")
	unset := kustomization("k", "path: other, postBuild: {substitute: {a: b}}")
	for what, c := range map[string]struct{ objects, wants []string }{
		"defaults":            {[]string{kustomization("k", "path: app"), own("")}, []string{`"name": "a"`, `"name": "c"`, `!"name": "b"`}},
		"ignore":              {[]string{kustomization("k", "path: app"), own(`ignore: "/*\n!/app/a.yaml"`)}, []string{`"name": "a"`, `!"name": "c"`}},
		"listed, ignored":     {[]string{kustomization("k", "path: listed"), own("ignore: skip/")}, []string{"failed: app/skip/c.yaml is ignored"}},
		"a patch, ignored":    {[]string{kustomization("k", "path: patched"), own("ignore: '*.patch'")}, []string{"failed: patched/a.patch is ignored"}},
		"a template, ignored": {[]string{helmRelease("interval: 1m"), own("ignore: extra.yaml")}, []string{"kept", `!"extra"`}},
		"a template":          {[]string{helmRelease("interval: 1m"), own("")}, []string{`"extra"`}},
		"a name, twice":       {[]string{kustomization("k", "path: other"), kustomization("spoke", "path: spoke")}, []string{`"name": "b"`, "unknown: Kustomization flux-system/spoke delivers it too"}},
		"a Secret, twice":     {[]string{substituted, kustomization("x", "path: spoke/secrets"), kustomization("z", "path: secrets")}, []string{"unknown: it uses Secret flux-system/s, which"}},
		".sourceignore":       {[]string{kustomization("k", "path: nested")}, []string{`"name": "kept"`}},
		"another ref":         {[]string{kustomization("k", "path: app"), source("GitRepository", "url: "+ownURL+", ref: {tag: v1}")}, []string{"unknown: ", "this repository at another ref"}},
		"a bucket":            {[]string{strings.Replace(kustomization("k", "path: app"), "GitRepository", "Bucket", 1)}, []string{"unknown: the Bucket"}},
		"a tree":              {generated(kustomization("k", "path: x/skip"), "{from: '@s/app/**', to: '@artifact/x/'}"), []string{`"name": "c"`, `!"name": "a"`}},
		"a folder":            {generated(kustomization("k", "path: listed"), "{from: '@s/listed/', to: '@artifact/'}, {from: '@s/app', to: '@artifact/'}"), []string{`"name": "c"`}},
		"a pattern":           {generated(kustomization("k", "path: ."), "{from: '@s/app/**/*.yaml', to: '@artifact/', exclude: [c.yaml]}"), []string{`"name": "a"`, `!"name": "c"`}},
		"a merge":             {generated(helmRelease("interval: 1m"), "{from: '@s/chart', to: '@artifact/'}, {from: '@s/over.yaml', to: '@artifact/chart/values.yaml', strategy: Merge}"), []string{"over", "kept"}},
		"a later sibling":     {[]string{substituted, kustomization("z", "path: secrets")}, []string{`"v": "late"`}},
		"encrypted":           {[]string{substituted, secret("ENC[AES256_GCM,data:abcd,iv:a,tag:a,type:str]")}, []string{"unknown: the Secret s is encrypted", "bulkhead-unknown-token"}},
		"absent":              {[]string{substituted}, []string{"unknown: the Secret s is not among", "bulkhead-unknown-token"}},
		"unset":               {[]string{unset}, []string{"failed: ", "token"}},
		"unset, before 1.9":   {[]string{unset, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: kustomize-controller}, spec: {image: 'fluxcd/kustomize-controller:v1.7.2'}}"}, []string{`"v": null`}},
	} {
		r.write("secrets/s.yaml", secret("late"))
		objects, gaps := r.delivered(c.objects...)
		r.wantTexts(what, objects, gaps, c.wants)
	}
}

func TestWhatAClusterWouldChangeInAChartIsNotPassedOver(t *testing.T) {
	r := newRepository(t, echoChart)
	r.write("chart/crds/a.yaml", "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd}}")
	r.write("chart/templates/b.yaml", `{{ if and (.Capabilities.APIVersions.Has "example.com/v1") .Values.watch }}
{apiVersion: example.com/v1, kind: Policy, metadata: {name: watched}}
{{ else if and .Release.IsUpgrade .Values.migrate }}
`+configMap("migration", "")+`{{ else if and (has "other.example/v2" .Capabilities.APIVersions) .Values.search }}
`+configMap("found", "")+`{{ else if has "v1" .Capabilities.APIVersions }}
`+configMap("plain", "v: {{ .Capabilities.KubeVersion.Major | quote }}")+"{{ end }}")
	r.write("told/Chart.yaml", "{apiVersion: v2, name: told, version: 1.0.0}")
	r.write("told/templates/a.yaml", configMap("a", "a: '{{ tpl .Values.a . }}'"))
	const crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: policies.example.com}, spec: {versions: [{name: v1}]}}"
	for what, c := range map[string]struct{ objects, wants []string }{
		"it does not matter": {[]string{helmRelease("values: {}")}, []string{`"name": "plain"`}},
		"an unknown API":     {[]string{helmRelease("values: {watch: true}")}, []string{"unknown: the chart renders otherwise on a cluster that serves example.com/v1", `!"watched"`}},
		"a searched list":    {[]string{helmRelease("values: {search: true}")}, []string{"unknown: the chart renders otherwise on a cluster that serves", "other.example/v2"}},
		"an upgrade, by tpl": {[]string{helmRelease("chart: {spec: {chart: told, sourceRef: {kind: GitRepository, name: flux-system}}}, values: {a: '{{ .Release.Revision }}'}")}, []string{"unknown: the chart renders otherwise in an upgrade"}},
		"a rendered CRD":     {[]string{helmRelease("values: {watch: true}"), crd}, []string{`"name": "watched"`}},
		"an upgrade":         {[]string{helmRelease("values: {migrate: true}")}, []string{"unknown: the chart renders otherwise in an upgrade"}},
		"CRDs of an upgrade": {[]string{helmRelease("install: {crds: Skip}, upgrade: {crds: CreateReplace}")}, []string{`"name": "crd"`}},
		"a number":           {[]string{helmRelease("releaseName: 1")}, []string{"failed: spec: releaseName cannot hold this number"}},
	} {
		objects, gaps := r.delivered(c.objects...)
		r.wantTexts(what, objects, gaps, c.wants)
	}
}

func TestAFluxInstanceIsFollowed(t *testing.T) {
	r := newRepository(t, map[string]string{"app/a.yaml": configMap("a", "")})
	result := r.follow(`{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux, namespace: flux-system}, spec: {
		sync: {kind: GitRepository, url: '` + ownURL + `', ref: refs/heads/main, path: app},
		kustomize: {patches: [{target: {kind: Kustomization}, patch: '- {op: add, path: /spec/targetNamespace, value: patched}'}]}}}`)
	r.wantTexts("sync", result.Deliveries[1].Objects, "", []string{`"name": "a"`, `"namespace": "patched"`})
}
