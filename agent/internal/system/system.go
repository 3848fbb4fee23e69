// Package system runs the programs of the host, or of the machine in it.
package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Place is where a program runs: the host if it is empty, or else that machine.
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
	cmd.Env = append(os.Environ(), "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", "DEBIAN_FRONTEND=noninteractive")
	output, err := cmd.Output()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if err != nil {
		lines := strings.Split(strings.TrimSpace(stderr.String()+"\n"+string(output)), "\n")
		err = fmt.Errorf("%s: %w\n  %s", shown, err, strings.Join(lines[max(0, len(lines)-8):], "\n  "))
	}
	return strings.TrimSpace(string(output)), err
}

// IsActive reports whether a unit is running. In a machine that is down, none is.
func (p Place) IsActive(ctx context.Context, unit string) bool {
	_, err := p.Run(ctx, "systemctl", "is-active", "--quiet", unit)
	return err == nil
}

// Ctr runs containerd's client, in the namespace that Kubernetes uses.
func (p Place) Ctr(ctx context.Context, stdin io.Reader, words ...string) (string, error) {
	return p.Feed(ctx, stdin, append([]string{"/usr/local/bin/ctr", "--timeout=10m", "--connect-timeout=2s", "--namespace=k8s.io"}, words...)...)
}

// Await calls try until it succeeds, and after the time is up returns its last error.
func Await(ctx context.Context, limit time.Duration, try func() error) error {
	for end := time.Now().Add(limit); ; {
		err := try()
		if _, final := errors.AsType[Final](err); err == nil || final || time.Now().After(end) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// Final is an error that waiting will not mend.
type Final struct{ Err error }

func (f Final) Error() string { return f.Err.Error() }
