package main

import (
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
)

func transforming(config string) string {
	return "version = 1\n[[pipelines.p.steps]]\nfiles = ['input.yaml']\n[[pipelines.p.steps]]\nuse = 'kustomize'\nrole = 'transform'\nconfig = " + config
}

// Incoming items arrive as JSON, in which every string is quoted, and kustomize
// gives a patched field the quotes of the value that it replaces.
func TestTransformerEqualsAKustomizationThatListsItsInput(t *testing.T) {
	r := testenv.NewRenderer(t)
	const input = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  ports:\n  - port: 80\n    name: \"on\"\n    targetPort: http\n"
	const settings = `
namePrefix: prod-
sortOptions: {order: fifo}
patches:
- patch: '{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80, targetPort: 8080}]}}'
`
	files := map[string]string{"overlay/input.yaml": input, "overlay/own.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: own}}"}
	files["overlay/kustomization.yaml"] = "resources: [input.yaml, own.yaml]" + settings
	dir := t.TempDir()
	testenv.Write(t, dir, files)
	want, err := upstream(dir + "/overlay")
	if err != nil {
		t.Fatal(err)
	}

	maps.Copy(files, map[string]string{
		"plugins.toml": transforming(`{ path = "overlay" }`), "input.yaml": input, "overlay/kustomization.yaml": "resources: [own.yaml]" + settings,
	})
	rendering, err := r.Files(files)
	if got, err := testenv.YAML(rendering, err); err != nil || got != want {
		t.Fatalf("got (%v)\n%s\nwant\n%s", err, got, want)
	}
	if got := rendering.Objects[0].Source + " " + rendering.Objects[1].Source; got != "input.yaml overlay/own.yaml" {
		t.Errorf("the sources are %s", got)
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	r := testenv.NewRenderer(t)
	bomb := "kind: Bomb\nmetadata: {name: b}\nl0: &l0 [x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("l%d: &l%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*l%d, ", i), 9))
	}
	for kustomization, want := range map[string]string{
		"resources: ['https://me:token@example.com/a.yaml']":               "cannot fetch https://example.com/a.yaml: the URL holds credentials",
		"resources: ['git@example.com:team/repo.git//base?ref=v1']":        "cannot fetch git@example.com:team/repo.git v1: it is not pinned\nhint: run `bulkhead lock",
		"components: ['github.com/team/repo/component']":                   "cannot fetch https://github.com/team/repo: it is not pinned",
		"helmCharts: [{name: web, repo: 'https://example.com'}]":           "cannot fetch https://example.com web: it is not pinned",
		"helmChartInflationGenerator: [{chartName: web}]":                  "no chart found at 'charts/web'",
		"generators: ['{apiVersion: x/v1, kind: X, metadata: {name: x}}']": "exec and container functions cannot run in the sandbox\nhint: build",
		"resources: [../elsewhere]":                                        "cannot read ../elsewhere: outside the project root\nhint: ",
		"resources: [bomb.yaml]":                                           "aliases expand past the limit",
	} {
		_, err := r.Files(map[string]string{"kustomization.yaml": kustomization, "bomb.yaml": bomb})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "token") {
			t.Errorf("%s\ngot  %v\nwant %s", kustomization, err, want)
		}
	}
}

func TestAnObjectThatKustomizeWouldDropIsRefused(t *testing.T) {
	_, err := testenv.NewRenderer(t).Files(map[string]string{
		"plugins.toml": transforming(`{ kustomization = { namePrefix = "a-" } }`),
		"input.yaml":   "{apiVersion: example.com/v1, kind: AllowList, metadata: {name: a}, items: []}",
	})
	if err == nil || !strings.Contains(err.Error(), "would drop it") {
		t.Errorf("got %v", err)
	}
}

func TestErrorsThatQuoteSecretsAreMasked(t *testing.T) {
	const password = "correct-horse-battery"
	r := testenv.NewRenderer(t)
	for name, files := range map[string]map[string]string{
		"a bad literal": {"kustomization.yaml": "secretGenerator: [{name: s, literals: [password=" + password + ", oops]}]"},
		"an ambiguous reference": {
			"kustomization.yaml": "resources: [role.yaml]\nsecretGenerator:\n" +
				"- {name: s, namespace: a, literals: [a=" + password + "]}\n- {name: s, namespace: b, literals: [b=" + password + "]}",
			"role.yaml": "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r}, rules: [{resourceNames: [s]}]}",
		},
	} {
		dir := t.TempDir()
		testenv.Write(t, dir, files)
		shown := func(err error) bool {
			return strings.Contains(err.Error(), password) || strings.Contains(err.Error(), base64.StdEncoding.EncodeToString([]byte(password)))
		}
		if _, err := upstream(dir); err == nil || !shown(err) {
			t.Errorf("%s: upstream does not quote the secret: %v", name, err)
		}
		if _, err := r.Files(files); err == nil || shown(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
