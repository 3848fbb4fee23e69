package main

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/build/bench/memory"
)

// shard is one controller, with a cache of its own.
type shard struct {
	*exec.Cmd
	metrics, cache string
}

func startShard(kubeconfig string, flags ...string) (s *shard, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s = &shard{metrics: listener.Addr().String()}
	listener.Close()
	if s.cache, err = os.MkdirTemp("", "bulkhead-bench-"); err != nil {
		return nil, err
	}
	s.Cmd = exec.Command("bin/bulkhead", append([]string{"controller", "run", "--metrics-addr", s.metrics}, flags...)...)
	s.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "BULKHEAD_CACHE_DIR="+s.cache)
	return s, s.Start()
}

func (s *shard) stop() { _, _, _ = s.Process.Kill(), s.Wait(), os.RemoveAll(s.cache) } // all has been measured

// sum adds up a metric's series, in the shards that answer.
func (b bench) sum(metric string) (total float64) {
	for _, s := range b.shards {
		response, err := http.Get("http://" + s.metrics + "/metrics")
		if err != nil {
			continue
		}
		page, _ := io.ReadAll(response.Body) // as if it had not answered
		response.Body.Close()
		for line := range strings.Lines(string(page)) {
			if words := strings.Fields(line); strings.HasPrefix(line, metric) {
				value, _ := strconv.ParseFloat(words[len(words)-1], 64) // a series ends in its value
				total += value
			}
		}
	}
	return total
}

// memory adds up, in KiB, the most that each controller and each of its workers has held.
func (b bench) memory() (total float64) {
	for _, s := range b.shards {
		total += float64(memory.Peaks(s.Process.Pid).Sum() >> 10)
	}
	return total
}
