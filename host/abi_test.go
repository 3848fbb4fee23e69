package host_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/build/tools"
)

func readVectors[T any](t *testing.T, name string) (vectors []T) {
	data, err := os.ReadFile(filepath.Join(testenv.Root(), "testdata", "abi", name))
	if err == nil {
		err = json.Unmarshal(data, &vectors)
	}
	if err != nil || len(vectors) == 0 {
		t.Fatalf("%s has no vectors (%v)", name, err)
	}
	return vectors
}

const echoStep = "[[pipelines.p.steps]]\nuse = 'probe'\nread = ['.']\n"

func TestInputVectors(t *testing.T) {
	p := newProbed(t, map[string]string{
		"probe.wasm": string(testenv.Plugin(t, "testdata/plugins/echo")),
		"stdout":     "{apiVersion: config.kubernetes.io/v1, kind: ResourceList, items: []}", "status": "0",
	})
	for _, v := range readVectors[struct{ Name, File, Step, Stdin string }](t, "inputs.json") {
		var logged string
		p.options.Notify = func(text string) { logged = text }
		p.write(map[string]string{"in.yaml": v.File})
		if _, err := p.render(readInput, echoStep+v.Step); err != nil || logged != fmt.Sprintf("step 2 (probe): %q", v.Stdin) {
			t.Errorf("%s: %v\ngot  %s\nwant %q", v.Name, err, logged, v.Stdin)
		}
	}
}

func TestOutputVectors(t *testing.T) {
	p := newProbed(t, map[string]string{
		"probe.wasm": string(testenv.Plugin(t, "testdata/plugins/echo")),
		"in.yaml":    "{apiVersion: v1, kind: Pod, metadata: {name: a}}",
	})
	type vector struct {
		Name, Role, Stdout, Error string
		Status                    int
		Items                     []any
	}
	for _, v := range readVectors[vector](t, "outputs.json") {
		p.write(map[string]string{"stdout": v.Stdout, "status": fmt.Sprint(v.Status)})
		rendering, err := p.render(readInput, echoStep+"role = '"+v.Role+"'")
		if v.Error != "" || err != nil {
			if err == nil || v.Error == "" || !strings.Contains(err.Error(), v.Error) {
				t.Errorf("%s: got %v, want %q", v.Name, err, v.Error)
			}
			continue
		}
		got := make([]any, len(rendering.Objects))
		for i, object := range rendering.Objects {
			err = errors.Join(err, json.Unmarshal(object.JSON, &got[i]))
		}
		if err != nil || !reflect.DeepEqual(got, v.Items) {
			t.Errorf("%s: got %v (%v)", v.Name, got, err)
		}
	}
}

func TestAPluginInCWithNoSDK(t *testing.T) {
	zig, err := tools.Path(t.Context(), "zig")
	if errors.Is(err, tools.ErrNoInstaller) && os.Getenv("CI") == "" {
		t.Skip("there is no C compiler for WASI:", err)
	} else if err != nil {
		t.Fatal(err)
	}
	p := newProbed(t, map[string]string{
		"app/greeting.txt": "say \"héllo\"\n",
		"app/plugins.toml": "version = 1\nplugins.c.source = 'c.wasm'\npipelines.p.steps = [{ use = 'c', role = 'generate', read = ['greeting.txt'] }]",
	})
	source := filepath.Join(testenv.Root(), "testdata/plugins/c/greeting.c")
	if output, err := exec.Command(zig, "cc", "-target", "wasm32-wasi", "-Os", "-Wall", "-Werror", "-o", filepath.Join(p.root, "app/c.wasm"), source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	rendering, err := p.renderer.Render(filepath.Join(p.root, "app"), p.options)
	got, err := testenv.YAML(rendering, err)
	if want := "data:\n  text: |\n    say \"héllo\"\n"; err != nil || !strings.Contains(got, want) {
		t.Fatalf("got %s, %v", got, err)
	}
	if answer := rendering.Findings[0].Message; answer != `{"count":0,"nodes":[0],"text":""}` {
		t.Errorf("the request's answer was %s", answer)
	}
}

func TestFunctionsForOtherHostsRunUnchanged(t *testing.T) {
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d, big: 5746521940354690803}}"
	p := newProbed(t, map[string]string{
		"framework.wasm": string(testenv.Plugin(t, "testdata/functions/framework")),
		"kpt.wasm":       string(testenv.Plugin(t, "testdata/functions/kpt")),
		"in.yaml":        fmt.Sprintf(deployment, 2),
	})
	steps := "[plugins.framework]\nsource = 'framework.wasm'\n[plugins.kpt]\nsource = 'kpt.wasm'\n" + readInput +
		"\n[[pipelines.p.steps]]\nuse = 'framework'\nrole = 'transform'\nconfigMap = { tier = 'on' }" +
		"\n[[pipelines.p.steps]]\nuse = 'kpt'\nrole = 'transform'"
	const want = `apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    checked: "yes"
  labels:
    tier: "on"
  name: web
spec:
  big: 5746521940354690803
  replicas: 2
`
	rendering, err := p.render(steps)
	if got, err := testenv.YAML(rendering, err); err != nil || got != want || rendering.Findings[0].Message != "labelled 1 objects" {
		t.Fatalf("got (%v)\n%s", err, got)
	}
	p.write(map[string]string{"in.yaml": fmt.Sprintf(deployment, 1)})
	rendering, err = p.render(steps)
	wantRenderError(t, rendering, err, "step 3 (kpt): in.yaml: Deployment web: too few replicas")
}
