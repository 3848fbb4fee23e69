package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/bulkhead/bulkhead/build/testcluster"
)

type bench struct {
	ctx        context.Context
	cluster    *testcluster.Cluster
	dir        string
	namespaces int
}

// tool returns the command line that applies a file as a set.
type tool func(namespace, file string) []string

func (b *bench) bulkhead(namespace, file string) []string {
	return []string{"bin/bulkhead", "apply", "--applyset", "bench", "-n", namespace, file}
}

func (b *bench) kubectl(namespace, file string) []string {
	return []string{b.cluster.Kubectl, "apply", "--server-side", "--prune", "--applyset", "bench", "-n", namespace, "-f", file}
}

// lifecycle creates n objects in a new namespace, applies them again, and may
// prune a fifth of them. It checks what each step leaves in the cluster.
func (b *bench) lifecycle(apply tool, n int, prune bool, into *samples) error {
	namespace, err := b.newNamespace()
	if err != nil {
		return err
	}
	type step struct {
		objects int
		times   *[]time.Duration
	}
	steps := []step{{n, &into.create}, {n, &into.same}, {n, &into.same}, {n, &into.same}}
	if prune {
		steps = append(steps, step{n - n/5, &into.prune})
	}
	for _, step := range steps {
		file, err := b.writeObjects(step.objects)
		if err != nil {
			return err
		}
		start := time.Now()
		_, state, err := b.run(b.cluster.Kubeconfig, apply(namespace, file)...)
		if err != nil {
			return err
		}
		*step.times = append(*step.times, time.Since(start))
		into.peakMemory = max(into.peakMemory, peakMemory(state))

		names, _, err := b.run(b.cluster.Kubeconfig, b.cluster.Kubectl, "get", "configmaps", "-n", namespace, "--no-headers", "--chunk-size=0")
		if err != nil {
			return err
		} else if found := bytes.Count(names, []byte("\n")); found != step.objects {
			return fmt.Errorf("%v left %d objects, not %d", apply(namespace, file), found, step.objects)
		}
	}
	return nil
}

// idleRequests returns what an apply sends when nothing has changed. The proxy
// that counts them stays out of the timed runs.
func (b *bench) idleRequests(n int) ([]testcluster.Request, error) {
	namespace, err := b.newNamespace()
	if err != nil {
		return nil, err
	}
	file, err := b.writeObjects(n)
	if err != nil {
		return nil, err
	}
	if _, _, err := b.run(b.cluster.Kubeconfig, b.bulkhead(namespace, file)...); err != nil {
		return nil, err
	}
	proxy, err := b.cluster.Proxy(nil)
	if err != nil {
		return nil, err
	}
	defer proxy.Close()
	kubeconfig := filepath.Join(b.dir, "proxy.kubeconfig")
	if err := proxy.WriteKubeconfig(kubeconfig); err != nil {
		return nil, err
	}
	_, _, err = b.run(kubeconfig, b.bulkhead(namespace, file)...)
	return proxy.Requests(), err
}

func (b *bench) newNamespace() (string, error) {
	b.namespaces++
	name := fmt.Sprint("bench-", b.namespaces)
	_, _, err := b.run(b.cluster.Kubeconfig, b.cluster.Kubectl, "create", "namespace", name)
	return name, err
}

func (b *bench) writeObjects(n int) (string, error) {
	var text []byte
	for i := range n {
		text = fmt.Appendf(text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings-%05d\n  labels:\n    app: bench\n"+
			"data:\n  index: \"%[1]d\"\n  endpoint: service-%[1]d.example.com:8080\n", i)
	}
	file := filepath.Join(b.dir, "objects.yaml")
	return file, os.WriteFile(file, text, 0o600)
}

func (b *bench) run(kubeconfig string, args ...string) ([]byte, *os.ProcessState, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(b.ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+filepath.Join(b.dir, "cache"), "KUBECTL_APPLYSET=true")
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return output, cmd.ProcessState, nil
}
