package command_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/command"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/build/tools"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/internal/store"
)

const ownURL = "https://git.example.com/acme/fleet"

// repository is a checkout of ownURL, whose folder root has the delivery objects.
type repository struct {
	t       *testing.T
	dir     string
	runtime *render.Runtime
}

func newRepository(t *testing.T, files map[string]string) repository {
	t.Setenv(store.CacheVariable, testenv.CacheDir)
	r := repository{t, t.TempDir(), new(render.Runtime)}
	t.Cleanup(r.runtime.Close)
	testenv.Write(t, r.dir, files)
	r.run(".", "git", "init", "-q")
	r.run(".", "git", "remote", "add", "origin", ownURL)
	return r
}

func (r repository) write(name, contents string) {
	testenv.Write(r.t, r.dir, map[string]string{name: contents})
}

func (r repository) run(dir, program string, args ...string) []byte {
	r.t.Helper()
	var err error
	if program != "git" {
		program, err = tools.Path(r.t.Context(), program)
	}
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = filepath.Join(r.dir, dir), &stderr
	output, failure := cmd.Output()
	if err != nil || failure != nil {
		r.t.Fatalf("%s: %v, %v\n%s", cmd, err, failure, &stderr)
	}
	return output
}

// follow renders some objects, and all that they deliver.
func (r repository) follow(objects ...string) render.Result {
	r.t.Helper()
	r.write("root/objects.yaml", "---\n"+strings.Join(objects, "\n---\n"))
	all, err := command.Options{Follow: new(render.Follow), Notify: func(string) {}}.Render(r.t.Context(), r.runtime, filepath.Join(r.dir, "root"), render.Print)
	if all == nil || all[0].Deliveries == nil {
		r.t.Fatal(err)
	}
	return all[0].Result
}

// delivered returns the objects of the first delivery object, and its gaps.
func (r repository) delivered(objects ...string) ([]object.Object, string) {
	r.t.Helper()
	d := r.follow(objects...).Deliveries[0]
	var gaps []string
	for _, gap := range d.Gaps {
		gaps = append(gaps, fmt.Sprintf("%s: %s", map[bool]string{false: "unknown", true: "failed"}[gap.Failed], gap.Reason))
	}
	return d.Objects, strings.Join(gaps, "\n")
}

// normal prints objects in order, without the labels of Flux's controllers.
func (r repository) normal(objects []object.Object) string {
	var printed []string
	for _, obj := range objects {
		body, _ := object.Decode(obj.JSON)
		labels := object.Field[map[string]any](body, "metadata", "labels")
		maps.DeleteFunc(labels, func(key string, _ any) bool {
			return strings.HasSuffix(key, ".fluxcd.io/name") || strings.HasSuffix(key, ".fluxcd.io/namespace")
		})
		if len(labels) == 0 {
			delete(object.Field[map[string]any](body, "metadata"), "labels")
		}
		text, _ := json.MarshalIndent(body, "", " ")
		printed = append(printed, string(text)+"\n")
	}
	return strings.Join(slices.Sorted(slices.Values(printed)), "")
}

// wantSame compares what objects deliver with what a peer has printed.
func (r repository) wantSame(what string, native []byte, objects ...string) {
	r.t.Helper()
	want, err := object.Read("native", append([]byte("---\n"), native...))
	got, gaps := r.delivered(objects...)
	if diff := udiff.Unified("native", "ours", r.normal(want), r.normal(got)); err != nil || gaps != "" || diff != "" {
		r.t.Errorf("%s: %v %s\n%s", what, err, gaps, diff)
	}
}

func configMap(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: {" + data + "}\n"
}

// echoChart prints its values, its release and its version.
var echoChart = map[string]string{
	"chart/Chart.yaml":       "{apiVersion: v2, name: echo, version: 1.0.0}",
	"chart/values.yaml":      "{kept: 1, gone: 1, map: {a: default}}",
	"chart/prod.yaml":        "{map: {a: prod, b: prod}, from: prod}",
	"chart/templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}, data: {values: {{ toJson .Values | quote }}}}",
}

func TestOnlyWhatAChangeTouchesIsRunAgain(t *testing.T) {
	r := newRepository(t, nil)
	var objects []string
	for i := range 5 {
		r.write(fmt.Sprintf("app%d/a.yaml", i), configMap("a", "dir: "+r.dir))
		objects = append(objects, kustomization(fmt.Sprint("app", i), fmt.Sprint("path: app", i)))
	}
	r.follow(objects...)
	if n := r.follow(objects...).ModulesRun; n != 0 {
		t.Errorf("a repeat ran %d modules", n)
	}
	r.write("app3/a.yaml", configMap("b", "dir: "+r.dir))
	if n := r.follow(objects...).ModulesRun; n != 2 {
		t.Errorf("one change ran %d modules, and needs a reader and kustomize", n)
	}
}
