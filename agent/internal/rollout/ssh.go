package rollout

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// connection runs commands on one machine, through the user's own ssh.
type connection struct {
	destination string
	options     []string
	sudo        bool
}

// connect shares one login among all commands, through a socket of that name. It starts nothing yet.
func connect(destination, configFile, socket string) *connection {
	c := &connection{destination: destination, options: []string{"-T", "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=15", "-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes"}}
	if configFile != "" {
		c.options = append(c.options, "-F", configFile)
	}
	if runtime.GOOS != "windows" { // whose ssh cannot
		c.options = append(c.options, "-o", "ControlMaster=auto", "-o", "ControlPersist=600", "-S", socket)
	}
	return c
}

func (c *connection) close() {
	_ = exec.Command("ssh", slices.Concat(c.options, []string{"-O", "exit", "--", c.destination})...).Run() // there may be no login to end
}

// quote keeps each word one word of text, in the shell that ssh gives them to.
func quote(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// sshFailed is the status that ssh itself exits with.
const sshFailed = 255

// run returns what a command has printed. If onLine is set, it is given each line of standard error.
func (c *connection) run(ctx context.Context, stdin io.Reader, onLine func(string), words ...string) (string, error) {
	if c.sudo {
		words = append([]string{"sudo", "-n", "-H", "--"}, words...)
	}
	var stdout bytes.Buffer
	messages, stderr := io.Pipe()
	cmd := exec.CommandContext(ctx, "ssh", slices.Concat(c.options, []string{"--", c.destination, quote(words)})...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdin, &stdout, stderr, time.Second // the shared login may keep the pipes open
	said := make(chan []string)
	go func() {
		var last []string
		for lines := bufio.NewScanner(messages); lines.Scan(); {
			if last = append(last[max(0, len(last)-5):], strings.TrimSpace(lines.Text())); onLine != nil {
				onLine(last[len(last)-1])
			}
		}
		_, _ = io.Copy(io.Discard, messages) // past a line that is too long
		said <- last
	}()
	err := cmd.Run()
	_ = stderr.Close() // it never fails
	last := strings.Join(<-said, "\n  ")
	switch exit, ran := errors.AsType[*exec.ExitError](err); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return "", problem.New("a rollout runs ssh, which is not installed").Hint("install OpenSSH's client")
	case ran && exit.ExitCode() == sshFailed:
		return "", problem.Transient.New("ssh failed:\n  %s", last).Hint("check that `ssh %s` works, and run the rollout again; a change that had begun goes on by itself", c.destination)
	}
	return "", problem.New("%w:\n  %s", err, last)
}
