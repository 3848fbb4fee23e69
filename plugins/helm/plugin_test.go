package main

import (
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host"
)

func TestWhatIsLeftOutIsSaid(t *testing.T) {
	p := newProject(t)
	printed, log, err := p.step("chart = 'shop', notes = true", "")
	for text, want := range map[string]bool{"name: migrate": true, "name: account": true, "name: cleanup": false, "name: check": false, "CustomResourceDefinition": false} {
		if err != nil || strings.Contains(printed, text) != want {
			t.Errorf("%s: want %v (%v)", text, want, err)
		}
	}
	for _, want := range []string{"left out the chart's crds/", "tests, deletes or rollbacks: shop/templates/hooks.yaml", "Open release-name."} {
		if !strings.Contains(log, want) {
			t.Errorf("the log lacks %q:\n%s", want, log)
		}
	}
	rendering, err := p.Render(p.dir+"/step.toml", host.Options{Root: p.dir})
	if err != nil || rendering.Objects[1].Source != "shop/charts/store/templates/claim.yaml" {
		t.Errorf("got %+v, %v", rendering, err)
	}
}

func TestARandomValueNeverReachesAKeptObject(t *testing.T) {
	p := newProject(t)
	secret := func(value, annotations string) {
		p.write("shop/templates/secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: s, annotations: {"+annotations+"}}\nstringData: {a: {{ "+value+" | quote }}}")
	}
	for _, value := range []string{
		"randAlphaNum 8 | b64enc | sha256sum", "randNumeric 1", "randInt 0 2", "randBytes 4", "uuidv4", `shuffle "ab"`, `htpasswd "a" "b"`,
		`genPrivateKey "rsa"`, `(genSignedCert "a" nil nil 1 (genCA "a" 1)).Key`, `tpl "{{ randAscii 3 }}" .`,
	} {
		secret(value, "")
		_, _, err := p.step("chart = 'shop', includeCRDs = false, hooks = 'install'", "")
		if err == nil || !strings.Contains(err.Error(), "everyone:\n  shop/templates/secret.yaml\nhint: supply the value") || !strings.Contains(err.Error(), "random = true") {
			t.Errorf("%s: got %v", value, err)
		}
	}

	secret(".Values.password | default (randAlphaNum 16)", "")
	if printed, _, err := p.step("chart = 'shop', values.password = 'supplied'", ""); err != nil || !strings.Contains(printed, "a: supplied") {
		t.Errorf("with the value supplied: %v", err)
	}
	first, _, err := p.step("chart = 'shop'", "random = true")
	if second, _, _ := p.step("chart = 'shop'", "random = true"); err != nil || first == second {
		t.Errorf("with the grant, two renders are the same (%v)", err)
	}
	secret("randAlphaNum 16", "helm.sh/hook: test")
	for _, hooks := range []string{"install", "all"} {
		if printed, _, err := p.step("chart = 'shop', hooks = '"+hooks+"'", ""); err != nil || strings.Contains(printed, "kind: Secret") {
			t.Errorf("in a test, with hooks = %s: %v", hooks, err)
		}
	}
}

func TestMistakesSayWhatToDo(t *testing.T) {
	p := newProject(t)
	p.write("needy/Chart.yaml", "{apiVersion: v2, name: needy, version: 1.0.0, dependencies: [{name: a, version: 1.0.0, repository: '@stable'}]}")
	p.write("loop/Chart.yaml", "{apiVersion: v2, name: loop, version: 1.0.0, dependencies: [{name: loop, version: 1.0.0, repository: 'file://.'}]}")
	for config, want := range map[string]string{
		"":                                    "chart is not set",
		"chart = 'web'":                       "there is no chart at web\nhint: for one in a repository, set repo",
		"chart = '../web'":                    "outside the project root",
		"chart = 'shop', version = '1.2.0'":   "there is no repo",
		"chart = 'shop', value = {}":          `unknown key "value"`,
		"chart = 'shop', values.replicas = 0": "at '/replicas': minimum: got 0, want 1",
		"chart = 'shop', valuesFiles = ['no.yaml']": "valuesFiles: open no.yaml: No such file",
		"chart = 'shop', kubeVersion = '1.19.0'":    "the chart needs Kubernetes >= 1.20.0-0, not v1.19.0",
		"chart = 'shop', releaseName = 'Web'":       `release name "Web"`,
		"chart = 'shop', values.image = 1":          "shop/templates/web.yaml:",
		"chart = 'shop/charts/common'":              "is a library chart",
		"chart = 'needy'":                           "dependency a of needy: it is not in charts/",
		"chart = 'loop'":                            "dependencies nest deeper than the limit of 16",
	} {
		if _, _, err := p.step(config, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", config, err, want)
		}
	}
}

func TestFromJsonnet(t *testing.T) {
	p := newProject(t)
	p.run("helm", "package", "shop")
	p.write("base/kustomization.yaml", "configMapGenerator: [{name: myApp, options: {disableNameSuffixHash: true}}]")
	p.write("env/main.jsonnet", `
local tanka = std.native('helmTemplate')('r', '../shop', { calledFrom: std.thisFile, values: { replicas: 4 }, skipTests: true });
local controller = (import 'utils.libsonnet').helmTemplate('r', '../shop', { valuesFiles: ['../prod.yaml'], nameFormat: '{{ .kind | upper }}/{{ .metadata.name }}' });
local kubecfg = (import 'kubecfg.libsonnet').parseHelmChart(importbin '../shop-1.2.0.tgz', 'r', 'ns', { replicas: 5 }, { KubeVersion: { Version: 'v1.25.0' } });
local built = std.native('kustomizeBuild')('../base', { calledFrom: std.thisFile });
local is = std.assertEqual;
assert is(tanka.deployment_r_shop.spec.replicas, 4) && 'custom_resource_definition_carts.example.com' in tanka && 'pod_cleanup' in tanka && !('pod_check' in tanka);
assert is(controller['DEPLOYMENT/r-shop'].spec.replicas, 3) && is(std.length(controller), 9);
assert std.isString(std.native('helmTemplate')('r', '../shop', {}));
assert is([[o.kind, o.metadata.namespace] for o in kubecfg['shop/templates/web.yaml']], [['Service', 'ns'], ['Deployment', 'ns']]);
assert is(kubecfg['shop/templates/settings.yaml'][0].data.kube, 'v1.25.0') && is(std.length(kubecfg['shop/crds/carts.yaml']), 2);
assert is(built, { config_map_my_app: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'myApp' } } });
[tanka, built]`)
	if rendering, err := p.Render(p.dir+"/env", host.Options{Root: p.dir}); err != nil || len(rendering.Objects) != 10 {
		t.Errorf("got %+v, %v", rendering, err)
	}
}
