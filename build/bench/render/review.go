package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const reviewName = "review of 30 apps in 3 environments, one file changed"

const reviewedApp = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 1
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers:
      - {name: main, image: registry.example/%[1]s, args: [--run=%[2]d], envFrom: [{configMapRef: {name: %[1]s}}]}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: [{port: 80}]}
`

// The overlay has no patch, with which native kustomize is seven times slower.
const reviewedOverlay = `resources: [../base]
namespace: %[2]s
images: [{name: registry.example/%[1]s, newTag: %[2]s}]
configMapGenerator: [{name: %[1]s, literals: [env=%[2]s]}]
`

// review measures `diff --all --base` against building both sides, one after another.
// Each run has a change that no cache has seen.
func (b bench) review(dir string) error {
	base, head := filepath.Join(dir, "base"), filepath.Join(dir, "head")
	overlays, err := writeRepository(head)
	if err == nil {
		err = os.CopyFS(base, os.DirFS(head))
	}
	if err = errors.Join(err, commit(head)); err != nil {
		return err
	}

	var native, warm, cold []time.Duration
	for run := range b.runs {
		// The cache holds the results of the base, as that branch's own run leaves them.
		if _, err := execute([]string{b.bulkhead, "cache", "clear", "--renders"}, false); err != nil {
			return err
		}
		for _, times := range []*[]time.Duration{&cold, &warm} {
			if err := os.WriteFile(filepath.Join(head, "app0", "base", "app.yaml"), fmt.Appendf(nil, reviewedApp, "app0", 1+len(cold)+2*run), 0o644); err != nil {
				return err
			}
			start := time.Now()
			output, _ := exec.Command(b.bulkhead, "diff", head, "--all", "--base", "HEAD").CombinedOutput() // it exits 1
			if *times = append(*times, time.Since(start)); !bytes.Contains(output, []byte(": 3 to update, 267 unchanged;")) {
				return fmt.Errorf("the diff is not the change:\n%s", output)
			}
		}
		var total time.Duration
		for _, overlay := range overlays {
			for _, side := range []string{base, head} {
				built, err := execute([]string{b.kustomize, "build", filepath.Join(side, overlay)}, false)
				if total += built.wall; err != nil {
					return err
				}
			}
		}
		native = append(native, total)
	}
	fmt.Printf("\n| %s | native | ours | wall ratio |\n|---|---|---|---|\n", reviewName)
	for i, times := range [][]time.Duration{warm, cold} {
		name := []string{"with the base in the cache", "with no result in the cache"}[i]
		fmt.Printf("| %s | %s | %s | %.2f |\n", name, short(median(native)), short(median(times)), medianRatio(times, native))
	}
	return nil
}

func writeRepository(dir string) (overlays []string, err error) {
	write := func(name, contents string) {
		name = filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(contents), 0o644))
	}
	manifest := "version = 1\nvars = { path = {} }\nsteps.app = [{ use = 'kustomize', config = { path = '${vars.path}' } }]\n"
	for i := range 30 {
		app := fmt.Sprint("app", i)
		write(app+"/base/kustomization.yaml", "resources: [app.yaml]\n")
		write(app+"/base/app.yaml", fmt.Sprintf(reviewedApp, app, 0))
		for _, env := range []string{"dev", "staging", "prod"} {
			overlays = append(overlays, app+"/"+env)
			write(app+"/"+env+"/kustomization.yaml", fmt.Sprintf(reviewedOverlay, app, env))
			manifest += fmt.Sprintf("pipelines.%[1]s-%[2]s = { vars = { path = '%[1]s/%[2]s' }, steps = [{ include = 'app' }] }\n", app, env)
		}
	}
	write("plugins.toml", manifest)
	return overlays, err
}
