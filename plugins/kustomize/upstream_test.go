package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host"
)

// upstream builds with the unpatched library, in this process.
func upstream(dir string) (printed string, err error) {
	defer func() {
		if crash := recover(); crash != nil {
			err = fmt.Errorf("upstream panics: %v", crash)
		}
	}()
	openapi.ResetOpenAPI()
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	built, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return "", err
	}
	yaml, err := built.AsYaml()
	return string(yaml), err
}

// compare builds a project both ways. It returns upstream's error if both fail.
func compare(t *testing.T, r *testenv.Renderer, files map[string]string) (failure, difference error) {
	dir := t.TempDir()
	testenv.Write(t, dir, files)
	want, wantErr := upstream(dir)
	got, err := testenv.YAML(r.Render(dir, host.Options{Root: dir, NoCache: true}))
	if (err == nil) != (wantErr == nil) || got != want {
		return nil, fmt.Errorf("got (%v)\n%s\nwant (%v)\n%s", err, got, wantErr, want)
	}
	return wantErr, nil
}

func archive(t *testing.T, name string) map[string]string {
	parsed, err := txtar.ParseFile(name)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, file := range parsed.Files {
		files[file.Name] = string(file.Data)
	}
	return files
}

// Each NAME.kustomization in the archive is built in turn, beside its other files.
func TestEveryFieldGivesUpstreamsBytes(t *testing.T) {
	r := testenv.NewRenderer(t)
	files := archive(t, "testdata/fields.txtar")
	for name, kustomization := range archive(t, "testdata/fields.txtar") {
		if !strings.HasSuffix(name, ".kustomization") {
			continue
		}
		files["kustomization.yaml"] = kustomization
		failure, difference := compare(t, r, files)
		if difference != nil || (failure != nil) != strings.HasPrefix(name, "fails-") {
			t.Errorf("%s: upstream's error: %v\n%v", name, failure, difference)
		}
	}
}
