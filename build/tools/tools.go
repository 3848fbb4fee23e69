// Package tools provides the pinned programs that tests, the demo and the
// benchmarks run. They are installed once, under the user's cache folder.
package tools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// KubernetesVersion is the version of kubectl and of the control plane.
const KubernetesVersion = "1.34.3"

// PreviousVersion is the one that the lab upgrades from.
const PreviousVersion = "1.33.4"

// pin is a conda-forge package. Where module is set, `go install` can build
// the same release on a machine without micromamba.
type pin struct{ name, version, module string }

var pins = map[string]pin{
	"etcd":                    {name: "etcd", version: "3.4.16"},
	"golangci-lint":           {name: "golangci-lint", version: "2.12.2", module: "github.com/golangci/golangci-lint/v2/cmd/golangci-lint"},
	"helm":                    {name: "kubernetes-helm", version: "4.2.0", module: "helm.sh/helm/v4/cmd/helm"},
	"kube-controller-manager": {name: "kubernetes-server", version: KubernetesVersion},
	"kube-scheduler":          {name: "kubernetes-server", version: KubernetesVersion},
	"kubelet":                 {name: "kubernetes-server", version: KubernetesVersion},
	"kubeadm":                 {name: "kubernetes-server", version: KubernetesVersion},
	"kube-proxy":              {name: "kubernetes-server", version: KubernetesVersion},
	"kubelet-previous":        {name: "kubernetes-node", version: PreviousVersion},
	"kubeadm-previous":        {name: "kubernetes-server", version: PreviousVersion}, // beside it are the rest of that control plane
	"kube-apiserver":          {name: "kubernetes-server", version: KubernetesVersion},
	"sops":                    {name: "go-sops", version: "3.13.1"},
	"zstd":                    {name: "zstd", version: "1.5.7"},
	"zig":                     {name: "zig", version: "0.15.2"},
	"kubectl":                 {name: "kubernetes-client", version: KubernetesVersion},
	"kustomize":               {name: "kustomize", version: "5.8.1", module: "sigs.k8s.io/kustomize/kustomize/v5"},
}

// ErrNoInstaller means that a program is not installed yet and that only
// micromamba, which is not on PATH, could install it.
var ErrNoInstaller = errors.New("micromamba is not on PATH")

// Dir returns the folder that programs are installed under.
func Dir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "bulkhead-tools")
	return dir, os.MkdirAll(dir, 0o700)
}

// Path returns the pinned release of a program, and installs it if need be.
// It never returns one from PATH, whose version could be any. Processes may
// call it at the same time.
func Path(ctx context.Context, program string) (string, error) {
	pin, known := pins[program]
	if !known {
		return "", fmt.Errorf("%q is not a pinned program; these are: %s", program, strings.Join(slices.Sorted(maps.Keys(pins)), ", "))
	}
	dir, err := Dir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(dir, pin.name+"-"+pin.version)
	// One lock for all packages, since they share micromamba's download cache.
	if !installed(prefix) {
		err = Locked(ctx, func() error { return pin.install(ctx, prefix) })
	}
	if err != nil {
		return "", fmt.Errorf("install %s %s: %w", pin.name, pin.version, err)
	}
	return exec.LookPath(filepath.Join(prefix, "bin", strings.TrimSuffix(program, "-previous")))
}

// Locked runs install while no other process installs anything under Dir.
func Locked(ctx context.Context, install func() error) error {
	dir, err := Dir()
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	return errors.Join(install(), lock.Unlock())
}

// stamp is written last, so that an interrupted install starts over.
const stamp = ".installed"

func installed(prefix string) bool {
	_, err := os.Stat(filepath.Join(prefix, stamp))
	return err == nil
}

func (p pin) install(ctx context.Context, prefix string) error {
	if installed(prefix) {
		return nil
	}
	var cmd *exec.Cmd
	if micromamba, err := exec.LookPath("micromamba"); err == nil {
		cmd = exec.CommandContext(ctx, micromamba, "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", p.name+"="+p.version)
	} else if p.module != "" {
		cmd = exec.CommandContext(ctx, "go", "install", p.module+"@v"+p.version)
		cmd.Env = append(os.Environ(), "GOBIN="+filepath.Join(prefix, "bin"))
	} else {
		return ErrNoInstaller
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return os.WriteFile(filepath.Join(prefix, stamp), nil, 0o600)
}
