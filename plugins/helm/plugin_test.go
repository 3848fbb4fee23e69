package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host"
)

func TestAllOfAChartIsKeptUnlessTheConfigSaysOtherwise(t *testing.T) {
	p := newProject(t)
	for _, config := range []string{"", ", hooks = 'install', includeCRDs = false"} { // the last stays in step.toml
		keepsAll := config == ""
		printed, log, err := p.step("chart = 'shop', notes = true"+config, "")
		for text, want := range map[string]bool{"name: migrate": true, "name: account": true, "name: cleanup": keepsAll, "name: check": keepsAll, "CustomResourceDefinition": keepsAll} {
			if err != nil || strings.Contains(printed, text) != want || !strings.Contains(log, "Open release-name.") {
				t.Errorf("%s: want %v (%v)\n%s", text, want, err, log)
			}
		}
	}
	rendering, err := p.Render(p.dir+"/step.toml", host.Options{Root: p.dir})
	if err != nil || rendering.Objects[1].Source != "shop/charts/store/templates/claim.yaml" {
		t.Errorf("got %+v, %v", rendering, err)
	}
}

func TestRandomValuesAreNewForEachRenderAndFixedInAReview(t *testing.T) {
	p := newProject(t)
	values := []string{
		"randAlphaNum 16", "randNumeric 20", "randInt 0 1000000000000", "randBytes 16", "uuidv4", `shuffle "abcdefghijklmnopqrstuvwxyz"`, `htpasswd "a" "b"`,
		`genPrivateKey "ecdsa"`, `genPrivateKey "ed25519"`, `(genCAWithKey "a" 1 (genPrivateKey "ecdsa")).Cert`, `tpl "{{ randAscii 16 }}" .`, `encryptAES "k" "text"`,
	}
	p.write("chance/Chart.yaml", "{apiVersion: v2, name: chance, version: 1.0.0}")
	for i, value := range values {
		p.write(fmt.Sprintf("chance/templates/%d.yaml", i), fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: s%d}\nstringData: {a: {{ %s | quote }}}", i, value))
	}
	for _, fixed := range []bool{false, true} {
		var renders [2]*host.Rendering
		for i := range renders {
			var err error
			if renders[i], err = p.Render(p.dir+"/chance", host.Options{Root: p.dir, FixedSeed: fixed, NoCache: fixed}); err != nil || len(renders[i].Objects) != len(values) {
				t.Fatalf("got %+v, %v", renders[i], err)
			}
		}
		for i, obj := range renders[0].Objects {
			if bytes.Equal(obj.JSON, renders[1].Objects[i].JSON) != fixed {
				t.Errorf("with a fixed seed %t: %s, then %s", fixed, obj.JSON, renders[1].Objects[i].JSON)
			}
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

func TestAnItemKeepsItsRandomValueWhenAnotherIsAdded(t *testing.T) {
	p := newProject(t)
	p.write("chance/Chart.yaml", "{apiVersion: v2, name: chance, version: 1.0.0}")
	p.write("chance/templates/a.yaml", `{{ define "password" }}{{ randAlphaNum 16 }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: s}
stringData:
{{- range .Values.names }}{{ if eq . "skipped" }}{{ continue }}{{ end }}
  {{ . }}: {{ randAlphaNum 16 | quote }}
{{- end }}
{{- range $i, $user := .Values.users }}
  {{ $user.name }}: {{ include "password" $ | quote }}
{{- end }}
{{- range $key, $_ := .Values.keys }}
  {{ $key }}: {{ randAlphaNum 16 | quote }}
{{- end }}
  last: {{ include "password" . | quote }}`)
	render := func(values string) map[string]string {
		p.write("chance/values.yaml", values)
		var secret struct{ StringData map[string]string }
		rendering, err := p.Render(p.dir+"/chance", host.Options{Root: p.dir, FixedSeed: true})
		if err != nil || json.Unmarshal(rendering.Objects[0].JSON, &secret) != nil {
			t.Fatal(err)
		}
		return secret.StringData
	}
	before := render("{names: [b], users: [{name: d}], keys: {f: 2}}")
	after := render("{names: [a, skipped, b, z], users: [{name: c}, {name: d, admin: true}], keys: {e: 1, f: 1}}")
	for key, value := range before {
		if after[key] != value {
			t.Errorf("%s had %s, and now has %s", key, value, after[key])
		}
	}
	if distinct := slices.Compact(slices.Sorted(maps.Values(after))); len(distinct) != 8 {
		t.Errorf("got %v", after)
	}
}

func TestANamedTimeZoneIsKnown(t *testing.T) {
	p := newProject(t)
	p.write("zoned/Chart.yaml", "{apiVersion: v2, name: zoned, version: 1.0.0}")
	p.write("zoned/templates/a.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {at: '{{ dateInZone "15:04 MST" 1600000000 "Europe/Berlin" }}'}}`+"\n---\n{}\n")
	if printed, _, err := p.step("chart = 'zoned'", ""); !strings.Contains(printed, "14:26 CEST") {
		t.Errorf("got %s (%v)", printed, err)
	}
}
