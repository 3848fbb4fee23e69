// Package system runs the programs of the host, or of the machine in it.
package system

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// Place is where a program runs: the name of a systemd-nspawn machine, or "" for the host.
type Place string

// Host is the system that the agent runs on.
const Host Place = ""

// MachinesDir holds the roots of machines.
const MachinesDir = "/var/lib/machines"

// Root returns the place's root folder, on the host.
func (p Place) Root() string {
	if p == Host {
		return ""
	}
	return MachinesDir + "/" + string(p)
}

// Run returns what a program printed. No shell reads the words.
func (p Place) Run(ctx context.Context, words ...string) (string, error) {
	return p.Feed(ctx, nil, words...)
}

// Feed is like Run, with standard input.
func (p Place) Feed(ctx context.Context, stdin io.Reader, words ...string) (string, error) {
	return p.run(ctx, stdin, os.Environ(), words)
}

// RunBare is like Run, for a program that is not to see our environment.
func (p Place) RunBare(ctx context.Context, words ...string) (string, error) {
	return p.run(ctx, nil, nil, words)
}

func (p Place) run(ctx context.Context, stdin io.Reader, environment, words []string) (string, error) {
	shown := strings.Join(words, " ")
	if p != Host {
		leader, err := Host.Run(ctx, "machinectl", "show", "--value", "--property=Leader", string(p))
		if err != nil {
			return "", err
		}
		words = append([]string{"nsenter", "--target", leader, "--all", "--root", "--wd", "--"}, words...)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = stdin, &stderr, time.Second
	cmd.Env = append(environment, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", "DEBIAN_FRONTEND=noninteractive")
	tether(cmd)
	output, err := cmd.Output()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if err != nil {
		lines := strings.Split(strings.TrimSpace(string(output)+stderr.String()), "\n")
		err = fmt.Errorf("%s: %w\n  %s", WithoutSecrets(shown), err, WithoutSecrets(strings.Join(lines[max(0, len(lines)-8):], "\n  ")))
	}
	return strings.TrimSpace(string(output)), err
}

var secrets = regexp.MustCompile(`(\b[a-z0-9]{6}\.)[a-z0-9]{16}\b|(?i:((?:certificate-key|token|password)[=:] ?|--certificate-key |--token )\S+)|(://)[^/\s@]+(@)`)

// WithoutSecrets masks the tokens, keys and logins in a command, or in what it has printed.
func WithoutSecrets(text string) string { return secrets.ReplaceAllString(text, "$1$2$3***$4") }

// IsActive reports whether a unit is running. In a machine that is down, none is.
func (p Place) IsActive(ctx context.Context, unit string) bool {
	_, err := p.Run(ctx, "systemctl", "is-active", "--quiet", unit)
	return err == nil
}

// Ctr runs containerd's client, in the namespace that Kubernetes uses.
func (p Place) Ctr(ctx context.Context, stdin io.Reader, words ...string) (string, error) {
	return p.Feed(ctx, stdin, append([]string{"/usr/local/bin/ctr", "--timeout=10m", "--connect-timeout=2s", "--namespace=k8s.io"}, words...)...)
}

// CtrRun starts a container outside Kubernetes.
func (p Place) CtrRun(ctx context.Context, words ...string) (string, error) {
	return p.Ctr(ctx, nil, append([]string{"run", "--cgroup=", "--runc-binary=/usr/local/sbin/runc"}, words...)...)
}

// Await calls try until it succeeds, and after the time is up returns its last error.
func Await(ctx context.Context, limit time.Duration, try func() error) (err error) {
	if wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, limit, true, func(context.Context) (bool, error) {
		err = try()
		return err == nil || errors.Is(err, Final), nil
	}) != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return err
}

// Final is the kind of error that waiting will not mend.
const Final problem.Kind = "waiting will not help"

// HasPackage reports whether a package is installed and configured.
func HasPackage(ctx context.Context, name string) bool {
	state, _ := Host.Run(ctx, "dpkg-query", "--show", "--showformat=${db:Status-Status}", name) // it fails for one that it never knew
	return state == "installed"
}

// InstallPackage installs a package from the host's mirrors.
func InstallPackage(ctx context.Context, name string) error {
	_, err := Host.Run(ctx, "apt-get", "update")
	if err == nil {
		_, err = Host.Run(ctx, "apt-get", "install", "--yes", "--no-install-recommends", name)
	}
	return err
}

// InstallPackageFiles installs .deb files.
func InstallPackageFiles(ctx context.Context, files []string) error {
	_, err := Host.Run(ctx, append([]string{"dpkg", "--install"}, files...)...)
	return err
}
