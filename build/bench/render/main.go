// Render measures bin/bulkhead beside native kustomize and go-jsonnet: whole
// processes, in turns, after checking that they print the same objects. Run it
// from the root of the module:
//
//	go run ./build/bench/render [-runs N] [-only TEXT] [-root DIR] [TARGET...]
//
// It generates its own inputs. A TARGET adds a kustomization's folder, or a
// jsonnet file, whose vendor folder is searched. kustomize follows remote bases,
// so measure other people's files with no network.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/build/tools"
)

// work is one row of the table.
type work struct {
	name, root, target string
}

func (w work) isJsonnet() bool { return filepath.Ext(w.target) == ".jsonnet" }

// isChart holds for a manifest whose one step renders the folder chart beside it.
func (w work) isChart() bool { return filepath.Base(w.target) == chartManifest }

type bench struct {
	runs                               int
	bulkhead, kustomize, jsonnet, helm string
}

func main() {
	log.SetFlags(0)
	runs := flag.Int("runs", 5, "the `number` of timed runs of each command")
	only := flag.String("only", "", "measure only the rows whose name holds `TEXT`")
	root := flag.String("root", "", "the project root of the targets, if it cannot be inferred")
	flag.Parse()
	if err := run(max(*runs, 1), *only, *root, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(runs int, only, root string, targets []string) error {
	scratch, err := os.MkdirTemp("", "bulkhead-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	b := bench{runs: runs, bulkhead: "bin/bulkhead", jsonnet: filepath.Join(scratch, "jsonnet")}
	if b.kustomize, err = tools.Path(context.Background(), "kustomize"); err != nil {
		return err
	}
	if b.helm, err = tools.Path(context.Background(), "helm"); err != nil {
		return err
	}
	if output, err := exec.Command("go", "build", "-o", b.jsonnet, "github.com/google/go-jsonnet/cmd/jsonnet").CombinedOutput(); err != nil {
		return fmt.Errorf("building go-jsonnet: %w\n%s", err, output)
	}
	if err := os.Setenv("BULKHEAD_CACHE_DIR", filepath.Join(scratch, "cache")); err != nil {
		return err
	}
	rows, err := generate(filepath.Join(scratch, "inputs"))
	if err != nil {
		return err
	}
	for i, target := range targets {
		row := work{name: strings.TrimPrefix(target, root+"/"), root: root, target: target}
		if _, err := os.Stat(filepath.Join(target, "Chart.yaml")); err == nil {
			row.root = filepath.Join(scratch, fmt.Sprint("chart", i))
			row.target = filepath.Join(row.root, chartManifest)
			if err := errors.Join(os.CopyFS(filepath.Join(row.root, "chart"), os.DirFS(target)), os.WriteFile(row.target, []byte(chartStep), 0o644)); err != nil {
				return err
			}
		}
		rows = append(rows, row)
	}

	fmt.Printf("\nMedians of %d runs. Ratios are ours over the native tool's.\n\n", runs)
	fmt.Println("| work | native | ours | wall ratio | CPU ratio | peak memory | cached, wall ratio |")
	fmt.Println("|---|---|---|---|---|---|---|")
	for _, row := range rows {
		if strings.Contains(row.name, only) {
			if err := b.measure(row); err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
		}
	}
	for _, row := range rows[len(rows)-len(targets):] {
		if strings.Contains(row.name, only) {
			err = errors.Join(err, b.measureFresh(row, filepath.Join(scratch, "fresh")))
		}
	}
	if err == nil && strings.Contains(siblingsName, only) {
		err = b.siblings(filepath.Join(scratch, "siblings"))
	}
	if err == nil && strings.Contains(reviewName, only) {
		err = b.review(filepath.Join(scratch, "review"))
	}
	if err == nil && strings.Contains(followName, only) {
		err = b.follow(filepath.Join(scratch, "follow"))
	}
	return err
}

func (b bench) ours(w work, flags ...string) []string {
	if w.root != "" {
		flags = append(flags, "--root", w.root)
	}
	if w.isJsonnet() {
		flags = append(flags, "-J", filepath.Join(filepath.Dir(w.target), "vendor"))
	}
	return slices.Concat([]string{b.bulkhead, "render"}, flags, []string{w.target})
}

func (b bench) native(w work) []string {
	if w.isJsonnet() {
		return []string{b.jsonnet, "-J", filepath.Join(filepath.Dir(w.target), "vendor"), w.target}
	}
	if w.isChart() {
		return []string{b.helm, "template", filepath.Join(w.root, "chart"), "--kube-version", kubeVersion}
	}
	if w.isPackage() {
		return []string{b.kustomize, "build", filepath.Dir(w.target)}
	}
	return []string{b.kustomize, "build", w.target}
}

// expected prints Helm's objects as all others are printed.
func (b bench) expected(w work, native []byte) ([]byte, error) {
	if !w.isChart() {
		return native, nil
	}
	printer := exec.Command(b.bulkhead, "render", "-")
	printer.Stdin = bytes.NewReader(native)
	return printer.Output()
}

// otherRun returns what the native tool prints another time, which differs for a chart with random values.
func (b bench) otherRun(w work) ([]byte, error) {
	if !w.isChart() {
		return []byte{}, nil
	}
	got, err := execute(b.native(w), false)
	if err != nil {
		return nil, err
	}
	return b.expected(w, got.stdout)
}

func (b bench) measure(w work) error {
	if _, err := execute(b.ours(w), false); err != nil { // fills the cache
		return err
	}
	// Watching memory takes time, so it has a run of its own.
	watched, err := execute(b.ours(w, "--no-cache"), true)
	if err != nil {
		return err
	}

	commands := [][]string{b.native(w), b.ours(w, "--no-cache"), b.ours(w)}
	walls, cpus := make([][]time.Duration, len(commands)), make([][]time.Duration, len(commands))
	var first []byte
	for range b.runs {
		var native []byte
		for i, command := range commands {
			got, err := execute(command, false)
			if err != nil {
				return err
			}
			if i == 0 {
				if native, err = b.expected(w, got.stdout); err != nil {
					return err
				}
				if first == nil {
					if first, err = b.otherRun(w); err != nil {
						return err
					}
				}
			} else if err := compare(withoutChance(native, native, first), withoutChance(got.stdout, native, first), w.isJsonnet()); err != nil {
				return fmt.Errorf("%s: %w", strings.Join(command, " "), err)
			}
			walls[i], cpus[i] = append(walls[i], got.wall), append(cpus[i], got.cpu)
		}
	}
	ratio := func(times [][]time.Duration, i int) float64 { return medianRatio(times[i], times[0]) }
	fmt.Printf("| %s | %s | %s | %.2f | %.2f | %d MiB | %.3f |\n", w.name, short(median(walls[0])), short(median(walls[1])),
		ratio(walls, 1), ratio(cpus, 1), watched.peak>>20, ratio(walls, 2))
	return nil
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// medianRatio is of runs that were made in pairs.
func medianRatio(ours, native []time.Duration) float64 {
	var ratios []float64
	for i := range ours {
		ratios = append(ratios, float64(ours[i])/float64(native[i]))
	}
	return slices.Sorted(slices.Values(ratios))[len(ratios)/2]
}

func short(d time.Duration) string { return fmt.Sprintf("%.3f s", d.Seconds()) }
