package command_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

func application(spec string) string {
	return "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web, namespace: argocd}, spec: {project: shop, destination: {namespace: there}, " + spec + "}}"
}

func ownSource(fields string) string {
	return "source: {repoURL: 'git@git.example.com:acme/fleet.git', " + fields + "}"
}

func TestAnApplicationsValuesEqualHelms(t *testing.T) {
	r := newRepository(t, echoChart)
	testenv.Write(t, r.dir, map[string]string{"envs/1.yaml": "{from: one, one: 1}", "envs/2.yaml": "from: two", "envs/there.yaml": "from: there"})
	for helm, flags := range map[string]string{
		"":                                     "web",
		"releaseName: r, namespace: elsewhere": "r -n elsewhere",
		"valueFiles: [prod.yaml, /envs/1.yaml, absent.yaml], ignoreMissingValueFiles: true":                "web -f chart/prod.yaml -f envs/1.yaml",
		"valueFiles: ['../envs/[0-9].yaml', '../envs/$ARGOCD_APP_NAMESPACE.yaml']":                         "web -f envs/1.yaml -f envs/2.yaml -f envs/there.yaml",
		"valueFiles: [prod.yaml], values: 'from: two'":                                                     "web -f chart/prod.yaml -f envs/2.yaml",
		"values: 'lost: 1', valuesObject: {from: $ARGOCD_APP_NAME, gone: null}":                            "web --set from=$ARGOCD_APP_NAME,gone=null",
		"valuesObject: {a: 0}, parameters: [{name: a, value: '1,2'}, {name: l, value: '{x,y}'}]":           `web --set a=1\,2 --set l={x,y}`,
		"parameters: [{name: s, value: '1', forceString: true}, {name: e, value: '$ARGOCD_APP_NAME$$$X'}]": "web --set-string s=1 --set e=web$",
		"fileParameters: [{name: f, path: prod.yaml}]":                                                     "web --set-file f=chart/prod.yaml",
	} {
		name, rest, _ := strings.Cut(flags, " ")
		native := r.run(".", "helm", append([]string{"template", name, "chart", "-n", "there"}, strings.Fields(rest)...)...)
		r.wantSame(helm, native, application(ownSource("path: chart, helm: {"+helm+"}")))
	}
	r.wantSame("$ref", r.run(".", "helm", "template", "web", "chart", "-n", "there", "-f", "envs/2.yaml"),
		application(fmt.Sprintf("sources: [{repoURL: %s, path: chart, helm: {valueFiles: [$values/envs/2.yaml]}}, {repoURL: %[1]s, ref: values}]", ownURL)))
}

func TestAnApplicationsEditsEqualKustomizes(t *testing.T) {
	const written = "resources: [web.yaml]\nnamespace: there\nnamePrefix: own-\ncommonAnnotations: {a: own}\nimages: [{name: web, newName: mirror/web, newTag: own}]\nreplicas: [{name: web, count: 1}]\n"
	r := newRepository(t, map[string]string{
		"app/web.yaml":             "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: a, image: web}, {name: b, image: 'host:5000/side:1'}]}}}}",
		"extra/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ncommonAnnotations: {extra: 'yes'}",
	})
	for options, edits := range map[string]string{
		"namePrefix: a-, nameSuffix: -z, namespace: other":                                       "set nameprefix -- a-;set namesuffix -- -z;set namespace other",
		"images: ['web:v2', 'host:5000/side=other:2']":                                           "set image web:v2 host:5000/side=other:2",
		"images: ['web=*:v3', 'host:5000/side@sha256:24a0c4b4']":                                 "set image web=*:v3 host:5000/side@sha256:24a0c4b4",
		"images: ['web=host:5000/new']":                                                          "set image web=host:5000/new",
		"replicas: [{name: web, count: '3'}]":                                                    "set replicas web=3",
		"commonLabels: {app: $ARGOCD_APP_PROJECT_NAME}":                                          "add label app:shop",
		"commonLabels: {a: b}, labelWithoutSelector: true":                                       "add label --without-selector a:b",
		"commonLabels: {a: b}, labelWithoutSelector: true, labelIncludeTemplates: true":          "add label --without-selector --include-templates a:b",
		"commonAnnotations: {a: $X}, forceCommonAnnotations: true":                               "add annotation --force a:$X",
		"components: [../extra, ../no], ignoreMissingComponents: true":                           "add component ../extra",
		"patches: [{target: {kind: Deployment}, patch: '- {op: remove, path: /spec/template}'}]": `add patch --kind Deployment --patch [{"op":"remove","path":"/spec/template"}]`,
	} {
		r.write("app/kustomization.yaml", written)
		for edit := range strings.SplitSeq(edits, ";") {
			r.run("app", "kustomize", append([]string{"edit"}, strings.Fields(edit)...)...)
		}
		native := r.run("app", "kustomize", "build")
		r.write("app/kustomization.yaml", written)
		r.wantSame(options, native, application(ownSource("path: app, kustomize: {"+options+"}")))
	}
}

func TestAnApplicationFollowsArgosRules(t *testing.T) {
	r := newRepository(t, echoChart)
	testenv.Write(t, r.dir, map[string]string{
		"dir/a.yaml":                "\ufeff" + strings.ReplaceAll(configMap("a", "is: first")+"--- # again\n"+configMap("a", "is: last"), "\n", "\r\n"),
		"dir/list.json":             `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "wide", "namespace": "dropped"}}]}`,
		"dir/hook.yml":              "{apiVersion: batch/v1, kind: Job, metadata: {generateName: hook-}}",
		"dir/values.yaml":           "replicas: 1",
		"dir/skipped.yaml":          "# +argocd:skip-file-rendering\n" + configMap("skipped", ""),
		"dir/sub/b.yaml":            configMap("b", ""),
		"odd/a.yaml":                `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "first"}}` + "\n" + `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "second"}, "data": {"a": "\ud83d\ude00"}}`,
		"odd/b.yaml":                "{apiVersion: example.com/v1, kind: AllowList, metadata: {name: list}, items: [a]}",
		"asking/kustomization.yaml": "helmCharts: [{name: c}]", "asking/charts/c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "asking/charts/c/values.yaml": "{}",
		"asking/charts/c/templates/a.yaml": configMap("a", `has: '{{ .Capabilities.APIVersions.Has "example.com/v1" }} {{ .Capabilities.KubeVersion.Minor }}'`),
		"broken/a.yaml":                    "apiVersion: v1\nkind: A\nmetadata: [",
		"code/a.jsonnet":                   "function(n, s) [(import 'lib.libsonnet') + {data: {is: '%s %s %s' % [n + 1, s, std.extVar('e')]}}]",
		"lib/lib.libsonnet":                "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'lib'}}",
		"both/Chart.yaml":                  "{apiVersion: v2, name: both, version: 1.0.0}", "both/kustomization.yaml": "configMapGenerator: [{name: built}]",
		"over/kustomization.yaml": "configMapGenerator: [{name: m}]", "over/.argocd-source.yaml": "{path: dir, kustomize: {namePrefix: all-, nameSuffix: -all}}", "over/.argocd-source-web.yaml": "kustomize: {namePrefix: web-}",
		"charted/kustomization.yaml": "helmGlobals: {chartHome: ..}\nhelmCharts: [{name: chart}]",
		"chart/crds/a.yaml":          configMap("in-crds", ""), "chart/templates/b.yaml": `{apiVersion: v1, kind: Pod, metadata: {name: check, annotations: {helm.sh/hook: test, has: "{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}"}}}`,
	})
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: argocd}, data: {kustomize.buildOptions: --enable-helm --load-restrictor LoadRestrictionsNone}}"
	for source, wants := range map[string][]string{
		"path: dir": {"last", "!first", `"name": "wide"`, "!dropped", `"namespace": "there"`, "hook-generated-1", "!skipped", `!"name": "b"`},
		"path: dir, directory: {recurse: true, include: '{*b.yaml,a.*}', exclude: a.yaml}": {`"name": "b"`, `!"name": "a"`, "!wide"},
		"path: broken": {"failed: broken/a.yaml"},
		"path: absent": {"failed: its source has no folder"},
		"path: ../up":  {"failed: the path ../up leaves its source"},
		"path: code, directory: {jsonnet: {libs: [lib], extVars: [{name: e, value: $ARGOCD_APP_SOURCE_PATH}], tlas: [{name: 'n', value: '1', code: true}, {name: s, value: text}]}}": {"2 text code"},
		"path: both":                      {"built-"},
		"path: both, helm: {version: v3}": {"!built-"},
		"path: both, helm: {valueFiles: []}, directory: {recurse: false, jsonnet: {libs: []}}": {"built-"},
		"path: both, helm: {valuesObject: {a: false}}, directory: {recurse: true}":             {"failed: a source can have only one"},
		"path: odd":    {`"name": "second"`, "😀", `"kind": "AllowList"`},
		"path: asking": {"unknown: the chart renders otherwise on a cluster that serves example.com/v1", `"has": "false 37"`},
		"path: asking, kustomize: {kubeVersion: 1.25.0, apiVersions: [example.com/v1]}": {`"has": "true 25"`},
		"path: over":    {"web-m-all-"},
		"path: charted": {"release-name"},
		"path: chart":   {"in-crds", `"has": "true"`},
		"path: chart, helm: {skipCrds: true, skipTests: true}":                      {"!in-crds", "!check"},
		"path: chart, helm: {valueFiles: [absent.yaml]}":                            {"failed: valueFiles"},
		"path: chart, helm: {valueFiles: ['secrets://a.yaml']}":                     {"unknown: a file with the scheme secrets"},
		"path: chart, helm: {parameters: [{name: a, value: $ARGOCD_APP_REVISION}]}": {"unknown: $ARGOCD_APP_REVISION", "bulkhead-unknown-revision"},
		"path: dir, plugin: {name: mine}":                                           {"unknown: the config management plugin mine"},
		"path: dir, targetRevision: v1":                                             {"unknown: ", "another ref"},
		"path: over, kustomize: {images: [web]}":                                    {"failed: ", "sets no name"},
	} {
		objects, gaps := r.delivered(application(ownSource(source)), settings)
		r.wantTexts(source, objects, gaps, wants)
	}
	r.write("asking/charts/c/templates/b.yaml", `{{ if .Capabilities.APIVersions.Has "example.com/v1" }}{apiVersion: example.com/v1, kind: Policy, metadata: {name: watched}}{{ end }}`)
	const crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: policies.example.com}, spec: {versions: [{name: v1}]}}"
	objects, gaps := r.delivered(application(ownSource("path: asking")), settings, crd)
	r.wantTexts("with the CRD", objects, gaps, []string{`"name": "watched"`})
	objects, gaps = r.delivered(application(ownSource("path: charted")))
	r.wantTexts("with no options", objects, gaps, []string{"unknown: it is shown as if", "--argocd-kustomize-options", "kind"})
}

func TestApplicationSetsFollowArgosRules(t *testing.T) {
	r := newRepository(t, map[string]string{
		"apps/A_b/x": "", "apps/c/deep/x": "", "apps/skip/x": "", "apps/.hidden/x": "",
		"envs/dev/config.json": `{"env": {"name": "dev", "size": 1}}`, "envs/eu/prod/config.json": `[{"env": {"name": "p1"}}, {"env": {"name": "p2"}}]`,
	})
	cluster := func(name, env string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: argocd, labels: {argocd.argoproj.io/secret-type: cluster, env: %s}}, stringData: {name: %[1]s, server: 'https://%[1]s'}}", name, env)
	}
	const (
		git     = "{git: {repoURL: " + ownURL + ", "
		folders = git + "directories: [{path: 'apps/*'}, {path: apps/skip, exclude: true}]}}"
		list    = "{list: {elements: [{a: one, values: {v: x}}, {a: two}]}}"
	)
	for _, c := range []struct{ generators, name, more, want string }{
		{list, "{{ a }}-{{values.v}}", "", "one-x two-{{values.v}}"},
		{"{list: {elements: [{a: one}], elementsYaml: '[{a: two}]'}, selector: {matchExpressions: [{key: a, operator: NotIn, values: [one]}]}}", "{{.a}}", "", "two"},
		{folders, "{{path}}|{{path[0]}}|{{path.basenameNormalized}}", "", "apps/A_b|apps|a-b apps/c|apps|c"},
		{git + "directories: [{path: 'apps/*/*'}], pathParamPrefix: p, values: {v: '{{.p.path.basename}}'}}}", "{{.values.v}}-{{index .p.path.segments 1}}", "", "deep-c"},
		{git + "files: [{path: 'envs/*.json'}]}}", "{{env.name}}-{{path.basename}}-{{path.filename}}", "", "dev-dev-config.json p1-prod-config.json p2-prod-config.json"},
		{git + "files: [{path: '**/config.json'}, {path: envs/eu, exclude: true}]}}", "{{.env.name}}{{.env.size}}", "", "dev1"},
		{"{clusters: {}}", "{{name}}", "", "east west in-cluster"},
		{"{clusters: {selector: {matchLabels: {env: prod}}, values: {v: '{{metadata.labels.env}}'}}}", "{{server}}-{{values.v}}", "", "https://west-prod"},
		{"{clusters: {flatList: true}}", "{{range .clusters}}{{.name}}.{{end}}", "", "east.west.in-cluster."},
		{"{matrix: {generators: [{list: {elements: [{dir: c, a: first}]}}, " + git + "directories: [{path: 'apps/{{.dir}}/*'}]}}]}}", "{{.a}}-{{.path.basename}}", "", "first-deep"},
		{"{matrix: {generators: [{list: {elements: [{a: first}]}}, {list: {elements: [{a: second}]}}]}}", "{{.a}}", "", "first"},
		{"{matrix: {generators: [" + list + ", " + list + "]}}", "{{a}}", "", "failed: both generators"},
		{"{matrix: {generators: [" + list + "]}}", "{{a}}", "", "failed: a matrix has exactly two"},
		{"{merge: {mergeKeys: [a], generators: [" + list + ", {list: {elements: [{a: two, values: {v: z}}, {a: three}]}}]}}", "{{.a}}-{{.values.v}}", "", "one-x two-z"},
		{"{list: {elements: [{a: one}], template: {metadata: {name: 'own-{{a}}'}, spec: {project: ''}}}}", "{{a}}", "", "own-one"},
		{list, `{{ slugify 8 (print .a " Big_Name") }}-{{ normalize "A_" }}{{ (fromYaml "k: v").k | upper }}`, "", "one-big-aV two-big-aV"},
		{list, "{{.a}}", `templatePatch: '{metadata: {name: {{ .a }}-patched}, spec: {project: other}}'`, "one-patched two-patched"},
		{list, "{{.absent}}", "goTemplateOptions: [missingkey=error]", "failed: template"},
		{list, `{{.a}}{{ env "HOME" }}`, "", "failed: template"},
		{list, "same", "", "failed: the name"},
		{"{pullRequest: {}}, " + list, "{{a}}", "", "one two unknown: the generator pullRequest"},
	} {
		isGo := strings.Contains(c.name, "{{.") || strings.Contains(c.name, " .")
		objects, gaps := r.delivered(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: s, namespace: argocd},
			spec: {goTemplate: %t, generators: [%s], template: {metadata: {name: %q}, spec: {project: kept}}, %s}}`, isGo, c.generators, c.name, c.more), cluster("east", "dev"), cluster("west", "prod"))
		var got []string
		for _, obj := range objects {
			body, _ := object.Decode(obj.JSON)
			if got = append(got, obj.Name); obj.Namespace != "argocd" || object.Field[string](body, "spec", "project") != "kept" {
				t.Errorf("%s: got %s", c.generators, obj.JSON)
			}
		}
		if all := strings.TrimSpace(strings.Join(append(got, gaps), " ")); all != c.want && (gaps == "" || !strings.HasPrefix(all, c.want)) {
			t.Errorf("%s, %s\ngot  %s\nwant %s", c.generators, c.name, all, c.want)
		}
	}
}
