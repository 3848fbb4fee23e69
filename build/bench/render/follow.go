package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const followName = "a review that follows applications"

const followedApp = `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %[1]s, namespace: argocd},
  spec: {destination: {namespace: %[1]s}, source: {repoURL: "https://git.example.com/fleet", path: apps/%[1]s}}}
`

// follow measures `diff --base` on a repository of Applications, of which every second is a chart, against helm
// and kustomize on both sides, one after another. Each run has a change that no cache has seen.
func (b bench) follow(dir string) error {
	fmt.Printf("\n| %s | native | ours | ratio |\n|---|---|---|---|\n", followName)
	var first time.Duration
	for _, n := range []int{200, 2000} {
		repository := filepath.Join(dir, fmt.Sprint(n))
		peers, err := b.writeApplications(repository, n)
		if err != nil {
			return err
		}
		var times []time.Duration
		for run := range b.runs + 1 {
			if err := os.WriteFile(filepath.Join(repository, "apps", "app0", "app.yaml"), fmt.Appendf(nil, reviewedApp, "app0", n+run), 0o644); err != nil {
				return err
			}
			start := time.Now()
			output, _ := exec.Command(b.bulkhead, "diff", filepath.Join(repository, "root"), "--base", "HEAD").CombinedOutput() // it exits 1
			if times = append(times, time.Since(start)); !bytes.HasSuffix(output, fmt.Appendf(nil, ": 1 to update, %d unchanged\n", 3*n-1)) {
				return fmt.Errorf("the diff is not the change:\n%s", output)
			}
		}
		warm := median(times[1:])
		if first != 0 {
			fmt.Printf("| %d, with the base in the cache | | %s | %.1f of our 200 |\n", n, short(warm), float64(warm)/float64(first))
			continue
		}
		var native time.Duration
		for _, command := range append(peers, peers...) {
			built, err := execute(command, false)
			if native += built.wall; err != nil {
				return err
			}
		}
		first = warm
		fmt.Printf("| %d, with the base in the cache | %s | %s | %.3f |\n", n, short(native), short(warm), float64(warm)/float64(native))
		fmt.Printf("| %d, with no result in the cache | %s | %s | %.2f |\n", n, short(native), short(times[0]), float64(times[0])/float64(native))
	}
	return nil
}

// writeApplications returns the native command for each.
func (b bench) writeApplications(dir string, n int) (peers [][]string, err error) {
	write := func(name, contents string) {
		name = filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(contents), 0o644))
	}
	for i := range n {
		app := fmt.Sprint("app", i)
		write("root/"+app+".yaml", fmt.Sprintf(followedApp, app))
		if folder := "apps/" + app; i%2 == 0 {
			write(folder+"/kustomization.yaml", "resources: [app.yaml]\nimages: [{name: registry.example/"+app+", newTag: v1}]\n")
			write(folder+"/app.yaml", fmt.Sprintf(reviewedApp, app, 0))
			peers = append(peers, []string{b.kustomize, "build", filepath.Join(dir, folder)})
		} else {
			write(folder+"/Chart.yaml", "{apiVersion: v2, name: "+app+", version: 1.0.0}")
			write(folder+"/values.yaml", "name: "+app)
			write(folder+"/templates/app.yaml", fmt.Sprintf(reviewedApp, "{{ .Values.name }}", 0))
			peers = append(peers, []string{b.helm, "template", app, filepath.Join(dir, folder)})
		}
	}
	return peers, errors.Join(err, commit(dir))
}

// commit makes a folder a clone with one commit.
func commit(dir string) (err error) {
	for _, args := range []string{"init -q", "remote add origin https://git.example.com/fleet", "add -A", "-c user.name=bench -c user.email=bench@example.com commit -qm base"} {
		err = errors.Join(err, exec.Command("git", append([]string{"-C", dir}, strings.Fields(args)...)...).Run())
	}
	return err
}
