package cli_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/build/tools"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bulkhead/bulkhead/build/testcluster"
)

func TestCluster(t *testing.T) {
	_, params := clusterScripts(t, "cluster")
	testscript.Run(t, params)
}

// TestReleases has Kubernetes' own controllers too, Pods that run, $HELM and $ZSTD.
func TestReleases(t *testing.T) {
	cluster, params := clusterScripts(t, "releases")
	cluster.RunControllers(t, "deployment", "replicaset", "job", "garbagecollector", "serviceaccount")
	cluster.RunPods(t, "", func() {})
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		for _, name := range []string{"helm", "zstd"} {
			program, err := tools.Path(t.Context(), name)
			if err != nil {
				return err
			}
			env.Setenv(strings.ToUpper(name), program)
		}
		return setup(env)
	}
	testscript.Run(t, params)
}

// clusterScripts is for scripts that share one real API server. Each has kubectl, and
// keeps to namespaces named after itself. `eventually PROGRAM ARGS` runs a
// program until it succeeds.
func clusterScripts(t *testing.T, dir string) (*testcluster.Cluster, testscript.Params) {
	cluster, err := testcluster.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	kubeconfig, err := os.ReadFile(cluster.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}

	params := scriptParams(t, dir)
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		// A copy, since scripts change theirs.
		file := filepath.Join(env.WorkDir, ".kubeconfig")
		env.Setenv("KUBECONFIG", file)
		env.Setenv("KUBECACHEDIR", filepath.Join(env.WorkDir, ".kubecache"))
		own, rest, _ := strings.Cut(env.Getenv("PATH"), string(os.PathListSeparator))
		env.Setenv("PATH", strings.Join([]string{own, filepath.Dir(cluster.Kubectl), rest}, string(os.PathListSeparator)))
		return errors.Join(os.WriteFile(file, kubeconfig, 0o600), setup(env))
	}
	params.Cmds["eventually"] = func(ts *testscript.TestScript, _ bool, args []string) {
		for start := time.Now(); ts.Exec(args[0], args[1:]...) != nil; time.Sleep(100 * time.Millisecond) {
			if time.Since(start) > time.Minute {
				ts.Fatalf("%v never succeeded", args)
			}
		}
	}
	return cluster, params
}
