// Package testcluster runs a real etcd and kube-apiserver on loopback, for
// tests, the demo and benchmarks. No kubelet runs, and no controller unless a test
// asks for it: nothing writes a status, collects garbage or finishes deleting a Namespace.
package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bulkhead/bulkhead/build/tools"
)

// downloadVersion is the release that envtest's own index has for the minor
// version of tools.KubernetesVersion.
const downloadVersion = "1.34.1"

// Cluster is a running control plane.
type Cluster struct {
	Config     *rest.Config // an administrator's, with no rate limit
	Kubeconfig string       // a file that holds the same
	Kubectl    string       // the path of a kubectl that suits the server

	env *envtest.Environment
	dir string
}

var silence = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

// Start starts an empty cluster, which the caller must Stop. It takes the
// programs from KUBEBUILDER_ASSETS; else from package tools, if micromamba is
// there; else from envtest's own download.
func Start(ctx context.Context) (*Cluster, error) {
	silence()
	dir, err := os.MkdirTemp("", "bulkhead-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig"), env: &envtest.Environment{
		// Whatever the environment says, a test never reaches another cluster.
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 2 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
	}}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start a test cluster: %w", err), c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	// envtest turns the ServiceAccount plugin off, and real clusters have it on.
	c.env.ControlPlane.GetAPIServer().Configure().
		Disable("disable-admission-plugins").
		Set("shutdown-watch-termination-grace-period", "1s").
		Set("service-cluster-ip-range", "10.0.0.0/16")

	c.env.ControlPlane.APIServer.CertDir = c.dir // so that it outlasts a restart

	start := func() (err error) {
		c.Config, err = c.env.Start()
		return err
	}
	err := c.findPrograms(ctx)
	if errors.Is(err, tools.ErrNoInstaller) {
		c.env.DownloadBinaryAssets = true
		c.env.DownloadBinaryAssetsVersion = downloadVersion
		if c.env.BinaryAssetsDirectory, err = tools.Dir(); err == nil {
			err = tools.Locked(ctx, start)
		}
	} else if err == nil {
		err = start()
	}
	if err != nil {
		return err
	}
	c.Config.QPS = -1
	c.Kubectl = c.env.ControlPlane.KubectlPath
	return os.WriteFile(c.Kubeconfig, c.env.KubeConfig, 0o600)
}

func (c *Cluster) findPrograms(ctx context.Context) error {
	paths := map[string]string{}
	for _, program := range []string{"etcd", "kube-apiserver", "kubectl"} {
		path, err := findProgram(ctx, program)
		if err != nil {
			return err
		}
		paths[program] = path
	}
	plane := &c.env.ControlPlane
	plane.KubectlPath = paths["kubectl"]
	plane.Etcd = &envtest.Etcd{}
	var etcdErr, serverErr error
	plane.Etcd.Path, etcdErr = c.tether(paths["etcd"])
	plane.APIServer.Path, serverErr = c.tether(paths["kube-apiserver"])
	return errors.Join(etcdErr, serverErr)
}

func findProgram(ctx context.Context, program string) (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		path, err := exec.LookPath(filepath.Join(assets, program))
		if err == nil {
			return path, nil
		}
		// Not every such folder has a kubectl.
		if program != "kubectl" {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS: %w", err)
		}
	}
	return tools.Path(ctx, program)
}

// tether returns a script that runs program so that it dies with this process,
// where util-linux makes that possible. envtest puts its servers in process
// groups of their own, so they would outlive a panic or a Ctrl-C.
func (c *Cluster) tether(program string) (string, error) {
	if exec.Command("setpriv", "--pdeathsig", "KILL", "true").Run() != nil {
		return program, nil //nolint:nilerr // the tether is optional
	}
	path := filepath.Join(c.dir, filepath.Base(program))
	quoted := "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
	return path, os.WriteFile(path, []byte("#!/bin/sh\nexec setpriv --pdeathsig KILL "+quoted+" \"$@\"\n"), 0o700)
}

// Restart stops the API server, calls meanwhile, and starts it again.
func (c *Cluster) Restart(meanwhile func()) error {
	server := c.env.ControlPlane.APIServer
	if err := server.Stop(); err != nil {
		return err
	}
	meanwhile()
	return server.Start()
}

// Stop ends the servers and removes their files.
func (c *Cluster) Stop() error {
	var err error
	if c.Config != nil {
		err = c.env.Stop()
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}
