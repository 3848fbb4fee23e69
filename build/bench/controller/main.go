// Command controller brings 1,000 Konfigurations of 20 objects to Ready on a real API server,
// and watches them at rest and in drift. It
// starts with no cache, and needs Linux. Run it with `make bench-controller`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bulkhead/bulkhead/build/testcluster"
)

const (
	konfigurations = 1000
	namespaces     = 20
	interval       = time.Minute
)

const program = `function(name) [
  local metadata = { name: name + '-' + i };
  if i % 4 != 0 then { apiVersion: 'v1', kind: 'ConfigMap', metadata: metadata, data: { key: 'ours' } }
  else { apiVersion: 'apps/v1', kind: 'Deployment', metadata: metadata, spec: {
    selector: { matchLabels: metadata },
    template: { metadata: { labels: metadata }, spec: { containers: [{ name: 'main', image: 'registry.example/app' }] } },
  } }
  for i in std.range(1, 20)
]`

func main() {
	log.SetFlags(0)
	shards := flag.Int("shards", 1, "how many controllers share the work")
	flag.Parse()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, program) }))
	fmt.Println("| shards | until all are Ready | peak memory | in an interval at rest | CPU in it | drift repaired in, median and worst |\n|---|---|---|---|---|---|")
	if err := run(context.Background(), site.URL, *shards); err != nil {
		log.Fatal(err)
	}
}

type bench struct {
	*testcluster.Cluster
	shards []*shard
}

func (b bench) kubectl(input string, args ...string) (string, error) {
	cmd := exec.Command(b.Kubectl, append([]string{"--kubeconfig", b.Kubeconfig}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), os.Stderr
	output, err := cmd.Output()
	return string(output), err
}

func run(ctx context.Context, site string, shards int) (err error) {
	var b bench
	if b.Cluster, err = testcluster.Start(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Stop()) }()
	if err := b.declare(site, shards); err != nil {
		return err
	}

	start := time.Now()
	for i := range shards {
		s, err := startShard(b.Kubeconfig, "--allow-fetch", site, "--watch-label-selector", fmt.Sprint("sharding.fluxcd.io/key=", i))
		if err != nil {
			return err
		}
		defer s.stop()
		b.shards = append(b.shards, s)
	}
	peak := 0.0
	for ; b.sum("bulkhead_konfiguration_ready") < konfigurations; time.Sleep(250 * time.Millisecond) {
		if peak = max(peak, b.memory()); time.Since(start) > 10*time.Minute {
			return errors.New("they are not Ready after 10 minutes")
		}
	}
	took := time.Since(start)
	time.Sleep(5 * time.Second)
	if states, err := b.kubectl("", "get", "konfigurations", "-A"); err != nil || strings.Count(states, " True ") != konfigurations {
		return errors.Join(err, errors.New("the server does not have them all as Ready"))
	}

	counters := []string{"controller_runtime_reconcile_total", "bulkhead_member_changes_total", "bulkhead_module_runs_total", "process_cpu_seconds_total"}
	grown := make([]float64, len(counters))
	for i, name := range counters {
		grown[i] = -b.sum(name)
	}
	time.Sleep(interval)
	for i, name := range counters {
		grown[i] += b.sum(name)
	}
	repairs, err := b.drift(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("| %d | %.0f s | %.0f MiB | %.0f reconciles, %.0f writes, %.0f modules | %.1f s | %d ms, %d ms |\n", shards, took.Seconds(), max(peak, b.memory())/1024,
		grown[0], grown[1], grown[2], grown[3], repairs[len(repairs)/2].Milliseconds(), slices.Max(repairs).Milliseconds())
	return nil
}

func (b bench) declare(site string, shards int) error {
	crd, err := exec.Command("bin/bulkhead", "controller", "manifests", "--crd-only").Output()
	if err != nil {
		return err
	}
	var all strings.Builder
	for i := range konfigurations {
		if i < namespaces {
			fmt.Fprintf(&all, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: team%d}}\n", i)
		}
		fmt.Fprintf(&all, `---
{apiVersion: jsonnet.io/v1beta1, kind: Konfiguration, metadata: {name: app%d, namespace: team%d, labels: {sharding.fluxcd.io/key: "%d"}},
  spec: {interval: %s, prune: true, path: "%s/main.jsonnet", variables: {tlaStr: {name: app%[1]d}}}}
`, i, i%namespaces, i%shards, interval, site)
	}
	if _, err = b.kubectl(string(crd), "create", "-f", "-"); err == nil {
		_, err = b.kubectl("", "wait", "--for", "condition=Established", "crd", "--all")
	}
	if err == nil {
		_, err = b.kubectl(all.String(), "create", "-f", "-")
	}
	return err
}

// drift changes an object in each namespace, and returns how long each took to be put back, sorted.
func (b bench) drift(ctx context.Context) (repairs []time.Duration, _ error) {
	client, err := kubernetes.NewForConfig(b.Config)
	if err != nil {
		return nil, err
	}
	for i := range namespaces {
		maps, name, start := client.CoreV1().ConfigMaps(fmt.Sprint("team", i)), fmt.Sprintf("app%d-1", i), time.Now()
		live, err := maps.Patch(ctx, name, types.MergePatchType, []byte(`{"data": {"key": "theirs"}}`), metav1.PatchOptions{})
		for err == nil && live.Data["key"] != "ours" {
			time.Sleep(10 * time.Millisecond)
			live, err = maps.Get(ctx, name, metav1.GetOptions{})
		}
		if err != nil {
			return nil, err
		}
		repairs = append(repairs, time.Since(start))
	}
	slices.Sort(repairs)
	return repairs, nil
}
