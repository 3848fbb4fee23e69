// Command demo applies the repository's example to a real API server, changes
// it, and shows the prune. It works on a copy, with a cluster of its own, and
// removes both. Run it from the repository's root with `make demo`. With -serve, it only runs the cluster.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const (
	example      = "testdata/examples/shop"
	withCache    = "local withCache = true;"
	withoutCache = "local withCache = false;"
)

var serve = flag.Bool("serve", false, "run the cluster until Ctrl-C, for the tutorial")

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	bulkhead, err := filepath.Abs("bin/bulkhead")
	if err == nil {
		bulkhead, err = exec.LookPath(bulkhead)
	}
	if err != nil {
		return fmt.Errorf("%w\nhint: run `make demo` in the repository's root", err)
	}
	dir, err := os.MkdirTemp("", "bulkhead-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := copyExample(dir); err != nil {
		return err
	}

	fmt.Println("# Starting etcd and kube-apiserver on loopback. There is no kubelet, so no Pod will run.")
	cluster, err := testcluster.Start(ctx)
	if err != nil {
		return err
	}
	defer func() {
		fmt.Println("\n# Stopping the cluster.")
		err = errors.Join(err, cluster.Stop())
	}()
	if *serve {
		fmt.Printf("# Paste this line into another terminal, and leave this one running. Ctrl-C removes the cluster.\n\nexport KUBECONFIG=%s PATH=%s:\"$PATH\"\n",
			problem.Quote(cluster.Kubeconfig), problem.Quote(filepath.Dir(bulkhead)+":"+filepath.Dir(cluster.Kubectl)))
		<-ctx.Done()
		return nil
	}
	s := &shell{ctx: ctx, dir: dir, kubeconfig: cluster.Kubeconfig, programs: map[string]string{"bulkhead": bulkhead, "kubectl": cluster.Kubectl}}
	tour(s)
	return s.err
}

func tour(s *shell) {
	const workloads = "kubectl get deployments,services -n shop"

	s.say("jsonnet, kustomize and a validator run as Wasm, and the result is applied.")
	s.run(0, "bulkhead apply")
	s.run(0, workloads)

	s.say("Again: nothing has changed, so nothing is written.")
	s.run(0, "bulkhead apply")

	s.say("Someone else puts an object in the namespace, and we drop the cache from main.jsonnet.")
	s.run(0, "kubectl create configmap not-ours -n shop")
	s.replace(example+"/main.jsonnet", withCache, withoutCache)
	s.run(1, "bulkhead diff")

	s.say("The apply prunes what left the source, and only that.")
	s.run(0, "bulkhead apply")
	s.run(0, workloads)

	s.say("Deleting the set spares the Namespace, which holds an object that is not ours.")
	s.run(0, "bulkhead delete")
	s.run(0, "kubectl get configmaps,deployments,services -n shop")
}

func copyExample(dir string) error {
	manifest, err := os.ReadFile("plugins.toml")
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, "plugins.toml"), manifest, 0o600), os.CopyFS(filepath.Join(dir, example), os.DirFS(example)))
}

// shell shows commands as it runs them, and does nothing after one fails.
type shell struct {
	ctx             context.Context
	dir, kubeconfig string
	programs        map[string]string
	err             error
}

func (s *shell) say(text string) {
	if s.err == nil {
		fmt.Println("\n#", text)
	}
}

func (s *shell) run(wantStatus int, line string) {
	if s.err != nil {
		return
	}
	fmt.Println("$", line)
	words := strings.Fields(line)
	cmd := exec.CommandContext(s.ctx, s.programs[words[0]], words[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.kubeconfig, "KUBECACHEDIR="+s.kubeconfig+".cache")
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantStatus {
		s.err = errors.Join(fmt.Errorf("%s did not exit with status %d", line, wantStatus), err)
	}
}

func (s *shell) replace(file, from, to string) {
	if s.err != nil {
		return
	}
	fmt.Printf("$ sed -i 's/%s/%s/' %s\n", from, to, file)
	path := filepath.Join(s.dir, file)
	text, err := os.ReadFile(path)
	if err == nil && !bytes.Contains(text, []byte(from)) {
		err = fmt.Errorf("%s has no line %q", file, from)
	}
	if s.err = err; err == nil {
		s.err = os.WriteFile(path, bytes.Replace(text, []byte(from), []byte(to), 1), 0o600)
	}
}
