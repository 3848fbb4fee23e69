// Command apply times bin/bulkhead beside `kubectl apply --server-side --prune
// --applyset` on one real API server, and prints the ratios against their
// targets. Run it from the repository's root with `make bench-apply`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/bulkhead/bulkhead/build/testcluster"
)

const (
	small = 1_000
	large = 10_000
)

func main() {
	rounds := flag.Int("rounds", 3, "measure this many times, and take the median")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, max(1, *rounds))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// samples holds the measurements of one tool on one size of set.
type samples struct {
	create, same, prune []time.Duration
	peakMemory          int64
}

func run(ctx context.Context, rounds int) (err error) {
	cluster, err := testcluster.Start(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	dir, err := os.MkdirTemp("", "bulkhead-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	b := &bench{ctx: ctx, cluster: cluster, dir: dir}

	var ours, theirs, oursLarge samples
	for round := range rounds {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", round+1, rounds)
		// kubectl's prune is bound by its rate limit, so once says it all.
		if err := errors.Join(b.lifecycle(b.bulkhead, small, true, &ours), b.lifecycle(b.kubectl, small, round == 0, &theirs)); err != nil {
			return err
		}
	}
	requests, err := b.idleRequests(small)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "10,000 objects")
	if err := b.lifecycle(b.bulkhead, large, true, &oursLarge); err != nil {
		return err
	}

	fmt.Printf("\nConfigMaps on %s/%s with %d processors, which the server shares\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "work\tbulkhead\tagainst\tratio\ttarget\t")
	ratio := func(work string, ours []time.Duration, peer string, theirs []time.Duration, target float64) {
		a, b := median(ours), median(theirs)
		fmt.Fprintf(table, "%s\t%.3f s\t%s %.3f s\t%.3f\t%g\t%s\n", work, a, peer, b, a/b, target, verdict(a/b <= target))
	}
	limit := func(work string, got, most int64) {
		fmt.Fprintf(table, "%s\t%d\t\t\t%d\t%s\n", work, got, most, verdict(got <= most))
	}
	ratio("1,000, nothing changed", ours.same, "kubectl", theirs.same, 0.1)
	limit("  requests", int64(len(requests)), 15)
	limit("  writes", int64(len(slices.DeleteFunc(requests, func(r testcluster.Request) bool { return !r.IsWrite() }))), 0)
	ratio("create 1,000, validated", ours.create, "kubectl", theirs.create, 1)
	ratio("prune 200 of 1,000", ours.prune, "kubectl", theirs.prune, 0.05)
	ratio("10,000, nothing changed", oursLarge.same, "our 1,000", ours.same, 15)
	ratio("create 10,000, validated", oursLarge.create, "our 1,000", ours.create, 15)
	ratio("prune 2,000 of 10,000", oursLarge.prune, "our 1,000", ours.prune, 15)
	if oursLarge.peakMemory > 0 {
		limit("  peak memory, MiB", oursLarge.peakMemory>>20, 512)
	}
	return table.Flush()
}

func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
