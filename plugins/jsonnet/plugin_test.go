package main

import (
	"maps"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host"
)

const pipeline = "version = 1\n[[pipelines.test.steps]]\nuse = 'jsonnet'\n"

// valueOf evaluates an expression, and returns its JSON.
func valueOf(r *testenv.Renderer, expression, settings string, others map[string]string) (string, error) {
	files := map[string]string{
		"plugins.toml": pipeline + settings,
		"main.jsonnet": "function(a=0, b=0, c=0) { apiVersion: 'v1', kind: 'R', metadata: { name: 'r' }, value:\n" + expression + "}",
	}
	maps.Copy(files, others)
	rendering, err := r.Files(files)
	if err != nil {
		return "", err
	}
	_, value, _ := strings.Cut(string(rendering.Objects[0].JSON), `"value":`)
	return strings.TrimSuffix(value, "}"), nil
}

func TestValues(t *testing.T) {
	r := testenv.NewRenderer(t)
	const kubecfg, flux = "local k = import 'kubecfg.libsonnet'; ", "local flux = import 'internal:///lib/flux.libsonnet'; "
	const pod = "local pod(n) = { apiVersion: 'v1', kind: 'Pod', metadata: { name: n } }; "
	for _, c := range []struct {
		expression, settings, want string
		files                      map[string]string
	}{
		{expression: `[std.extVar('a'), std.extVar('b'), std.extVar('c'), a, b, c]`, want: `["1+1",2,"2+2","3+3",6,{"n":[1,true]}]`, settings: `
			[pipelines.test.steps.config.variables]
			extStr = { a = "1+1", b = "loses", c = "loses" }
			extCode = { b = "1+1", c = "'loses'" }
			extVars = { c = "2+2" }
			tlaStr = { a = "3+3" }
			tlaCode = { b = "3+3" }
			tlaVars = { c = { n = [1, true] } }`},
		{expression: `[import 'x.libsonnet', import 'y.libsonnet', import 'utils.libsonnet']`, want: `["beside","first","own"]`,
			settings: `config.jsonnetPaths = ["first", "second"]`,
			files: map[string]string{
				"x.libsonnet": "'beside'", "first/x.libsonnet": "0", "first/y.libsonnet": "'first'", "second/y.libsonnet": "0", "second/utils.libsonnet": "'own'",
			}},
		{expression: `[import 'bom.libsonnet', import 'wide.libsonnet', std.length(importstr 'bom.libsonnet')]`, want: `[1,2,2]`,
			files: map[string]string{"bom.libsonnet": "\ufeff1", "wide.libsonnet": "\xff\xfe2\x00"}},
		{expression: `local count(n, total) = if n == 0 then total else local m = n - 1; count(m, total + 1) tailstrict; count(1000000, 0)`, want: `1000000`,
			settings: "[plugins.jsonnet]\nmemory = '64MiB'"},
		{expression: `local sum(n) = if n == 0 then 0 else 1 + sum(n - 1) tailstrict; sum(200000)`, want: `200000`},

		{expression: `std.native('parseYaml')('a: yes\n---\n- 1\n---\n')`, want: `[{"a":true},[1]]`},
		{expression: `std.native('parseJson')('{"a":[1.5]}')`, want: `{"a":[1.5]}`},
		{expression: `std.native('manifestJsonFromJson')('{"b":1,"a":2}', 1)`, want: `"{\n \"b\": 1,\n \"a\": 2\n}\n"`},
		{expression: `std.native('manifestYamlFromJson')('{"a":{"b":[1]}}')`, want: `"a:\n    b:\n        - 1\n"`},
		{expression: `std.native('sha256')('abc')[:16]`, want: `"ba7816bf8f01cfea"`},
		{expression: kubecfg + `[k.manifestJson({ a: 1 }), k.manifestYaml({ a: { b: [1] } })]`, want: `["{\n    \"a\": 1\n}\n","a:\n  b:\n  - 1\n"]`},
		{expression: kubecfg + `[k.escapeStringRegex('a.b'), k.regexMatch('^a+$', 'aa'), k.regexSubst('(a)(b)', 'ab', '$2$1')]`, want: `["a\\.b",true,"ba"]`},
		{expression: kubecfg + `k.validateJSONSchema({ n: 1 }, { properties: { n: { type: 'integer' } } })`, want: `true`},
		{expression: kubecfg + `{ a: { b: 1, c: [1] } } + k.toOverlay({ a: { c: [2] } })`, want: `{"a":{"b":1,"c":[2]}}`},
		{expression: kubecfg + `local o = { a: { b:: 1 } }; [k.getPath(o, 'a.b'), k.getPath(o, 'a.x.y', 7), k.objectHasPath(o, 'a.b'), k.objectHasPathAll(o, 'a.b')]`, want: `[1,7,false,true]`},
		{expression: kubecfg + pod + `k.deepMap(function(o) o.metadata.name, { x: [pod('a'), null], y: { apiVersion: 'v1', kind: 'List', items: [pod('b')] } })`,
			want: `{"x":["a",null],"y":{"apiVersion":"v1","items":["b"],"kind":"List"}}`},
		{expression: kubecfg + pod + `std.objectFields(k.fold(k.layouts.gvkNsName, { x: [pod('a')], y: pod('b') }, {})['v1.Pod']._)`, want: `["a","b"]`},
		{expression: flux + `flux.GitRepository('https://example.com/team/app.git') { config+: { ref: { tag: 'v1' }, credentialsSecret: 'git', includes: { lib: { toPath: 'lib' } } } }`,
			want: `{"apiVersion":"source.toolkit.fluxcd.io/v1beta1","kind":"GitRepository","metadata":{"name":"app"},"spec":{"include":[{"repository":{"name":"lib"},"toPath":"lib"}],"interval":"5m","ref":{"tag":"v1"},"secretRef":{"name":"git"},"url":"https://example.com/team/app.git"}}`},
		{expression: flux + `local b = flux.Bucket('files') { name: 'renamed', config+: { insecure: true, suspend: false } }; [b.GetName(), b.spec]`,
			want: `["renamed",{"bucketName":"files","endpoint":"s3.amazonaws.com","insecure":true,"interval":"5m"}]`},
		{expression: flux + `(flux.HelmChart('web') { sourceRef: flux.HelmRepository('https://example.com/charts'), config+: { version: '1.x' } }).spec`,
			want: `{"chart":"web","interval":"5m","sourceRef":{"apiVersion":"source.toolkit.fluxcd.io/v1beta1","kind":"HelmRepository","name":"charts"},"version":"1.x"}`},
	} {
		if got, err := valueOf(r, c.expression, c.settings, c.files); err != nil || got != c.want {
			t.Errorf("%s\ngot  %s (%v)\nwant %s", c.expression, got, err, c.want)
		}
	}
}

func TestFailures(t *testing.T) {
	r := testenv.NewRenderer(t)
	for _, c := range []struct{ expression, settings, want string }{
		{"local f(x) = error 'no ' + x;\nf('way')", "", "step 1 (jsonnet): main.jsonnet:2: no way\n\tmain.jsonnet:2:14-29\tfunction <f>\n\tmain.jsonnet:3:1-9\t"},
		{"1 +* 2", "", "main.jsonnet:2:3-5 Not a binary operator: +*"},
		{"import '../secrets/db.json'", "", "main.jsonnet:2: cannot read ../secrets/db.json: outside the project root"},
		{"import 'gone.libsonnet'", `config.jsonnetPaths = ["lib", "vendor"]`, "tried gone.libsonnet, lib/gone.libsonnet, vendor/gone.libsonnet\n"},
		{"import 'https://me:token@example.com/x'", "", "cannot fetch https://example.com/x: the URL holds credentials"},
		{"std.native('sha256')(1)", "", "sha256: str must be a string"},
		{"std.native('validateJSONSchema')({ n: 'x' }, { properties: { n: { type: 'integer' } } })", "", "at '/n': got string, want integer"},
		{"std.native('validateJSONSchema')(1, { '$ref': 'file:///src/main.jsonnet' })", "", "no URLLoader registered"},
		{"std.native('resolveImage')('not an image')", "", "resolveImage: could not parse reference"},
		{"1", `config.jsonnetpath = []`, "config: unknown key \"jsonnetpath\"\nhint: the keys are path,"},
		{"1", `config.jsonnetPaths = "vendor"`, "config: jsonnetPaths: want an array"},
		{"1", `config.path = "other.jsonnet"`, `couldn't open import "other.jsonnet"`},
	} {
		if _, err := valueOf(r, c.expression, c.settings, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngot  %v\nwant %s", c.expression, err, c.want)
		}
	}
}

func names(rendering *host.Rendering, err error) string {
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, object := range rendering.Objects {
		names = append(names, object.Name)
	}
	return strings.Join(names, " ")
}

func TestEntryAndFlattening(t *testing.T) {
	r := testenv.NewRenderer(t)
	const pod = "local pod(n) = { apiVersion: 'v1', kind: 'Pod', metadata: { name: n } }; "
	for _, c := range []struct{ file, contents, config, want string }{
		{"main.jsonnet", pod + "{ z: pod('4'), a: [pod('1'), null, { b: pod('2') }], m: { apiVersion: 'v1', kind: 'PodList', items: [pod('3')] }, n: null }", "", "1 2 3 4"},
		{"main.jsonnet", pod + "{ apiVersion: 'v1', kind: 'List', items: [pod('1'), null, { apiVersion: 'v1', kind: 'List', items: [pod('2')] }] }", "", "1 2"},
		{"app/main.jsonnet", pod + "{ name:: 'a', p: pod($.name) }", `path = "app/", inject = "{ name: 'injected' }"`, "injected"},
		{"main.jsonnet", pod + "{ a: pod('a'), b: pod('b') }", `inject = ".b"`, "b"},
		{"o.yml", "\ufeffapiVersion: v1\r\nkind: Pod\r\nmetadata: {name: a}\r\n---\r\n{apiVersion: v1, kind: Pod, metadata: {name: b}}", `path = "o.yml"`, "a b"},
		{"o.json", `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`, `path = "o.json", inject = "{ metadata+: { name+: 'b' } }"`, "ab"},
		{"main.jsonnet", pod + "{ ok: pod('a'), settings: { replicas: [3] } }", "", "step 1 (jsonnet): main.jsonnet: $.settings.replicas[0] is a number, not a Kubernetes object"},
		{"main.jsonnet", "{ web: { kind: 'Pod', metadata: {} } }", "", "step 1 (jsonnet): main.jsonnet: $.web needs both apiVersion and kind to be a Kubernetes object"},
	} {
		got, _, _ := strings.Cut(names(r.Files(map[string]string{"plugins.toml": pipeline + "config = {" + c.config + "}", c.file: c.contents})), "\n")
		if got != c.want {
			t.Errorf("%s\ngot  %s\nwant %s", c.contents, got, c.want)
		}
	}
}

func TestTransformerKeepsLargeIntegersOrRefuses(t *testing.T) {
	r := testenv.NewRenderer(t)
	for _, c := range []struct{ spec, change, want string }{
		{"{id: 5746521940354690803}", "spec+: { seen: std.objectFields(o.metadata) }", "spec:\n  id: 5746521940354690803\n  seen:\n  - name\n"},
		{"{id: 5746521940354690803}", "spec: std.prune({ copy: o.spec.id, text: '%s' % o.spec.id })", "  copy: 5746521940354690803\n  text: \"5746521940354690803\"\n"},
		{"{id: 5746521940354690803}", "spec: { id: o.spec.id + 1 }", "the integer 5746521940354690803 is too large for jsonnet"},
		{"{id: 5746521940354690803}", "spec: { id: 2 * o.spec.id }", "the integer 5746521940354690803 is too large for jsonnet"},
		{"{id: 5746521940354690803}", "spec: { id: '%d' % o.spec.id }", "the integer 5746521940354690803 is too large for jsonnet"},
		{"{id: [5746521940354690803, 5746521940354690804]}", "", "spec:\n  id:\n  - 5746521940354690803\n  - 5746521940354690804\n"},
	} {
		got, err := testenv.YAML(r.Files(map[string]string{
			"plugins.toml": "version = 1\n[[pipelines.test.steps]]\nfiles = ['in.yaml']\n[[pipelines.test.steps]]\nuse = 'jsonnet'\nrole = 'transform'",
			"in.yaml":      "{apiVersion: v1, kind: Thing, metadata: {name: a}, spec: " + c.spec + "}",
			"main.jsonnet": "[o { " + c.change + " } for o in std.extVar('items')]",
		}))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s\ngot  %s\nwant %s", c.change, got, c.want)
		}
	}
}
