package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// measureFresh renders as a new CI runner does, with an empty cache folder.
func (b bench) measureFresh(w work, cache string) error {
	var native, ours []time.Duration
	for range b.runs {
		theirs, err := execute(b.native(w), false)
		fresh, failure := execute(append([]string{"env", "BULKHEAD_CACHE_DIR=" + cache}, b.ours(w)...), false)
		if err := errors.Join(err, failure, os.RemoveAll(cache)); err != nil {
			return err
		}
		native, ours = append(native, theirs.wall), append(ours, fresh.wall)
	}
	fmt.Printf("| %s, with an empty cache folder | %s | %s | %.2f | | | |\n", w.name, short(median(native)), short(median(ours)), medianRatio(ours, native))
	return nil
}

const siblingsName = "sibling overlays in one kustomization"

// Each gives the same names to its objects, which is the worst case for looking them up.
const sibling = `resources: [../base]
namespace: NAME
labels: [{pairs: {tenant: NAME}}]
images: [{name: registry.example/app, newTag: NAME}]
patches: [{patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {replicas: 2}}'}]
`

// siblings shows how the time grows. kustomize takes minutes for the most, so only the fewest are compared with it.
func (b bench) siblings(dir string) (err error) {
	write := func(name, contents string) {
		name = filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(contents), 0o644))
	}
	write("base/kustomization.yaml", "resources: [app.yaml]\n")
	write("base/app.yaml", strings.ReplaceAll(app, "NAME", "app"))
	fmt.Printf("\n| %s | CPU time | for each overlay |\n|---|---|---|\n", siblingsName)
	for n, count := range []int{125, 250, 500} {
		list := "resources:\n"
		for i := range count {
			name := fmt.Sprint("tenant", i)
			write(name+"/kustomization.yaml", strings.ReplaceAll(sibling, "NAME", name))
			list += "- " + name + "\n"
		}
		write("kustomization.yaml", list)
		var times []time.Duration
		for run := 0; err == nil && run < b.runs; run++ {
			var ours, native measurement
			if ours, err = execute(b.ours(work{root: dir, target: dir}, "--no-cache"), false); err == nil && n+run == 0 {
				native, err = execute(b.native(work{target: dir}), false)
				err = errors.Join(err, compare(native.stdout, ours.stdout, false))
			}
			times = append(times, ours.cpu)
		}
		if err != nil {
			return err
		}
		fmt.Printf("| %d | %s | %.1f ms |\n", count, short(median(times)), 1000*median(times).Seconds()/float64(count))
	}
	return nil
}
