//go:build unix

// Package child runs a program so that neither it nor its own children outlive us.
package child

import (
	"io"
	"os"
	"os/exec"
	"syscall"
)

// keeperVariable makes a copy of this program the keeper of a process group. It waits for its
// standard input to close, which happens however we end, and then kills the group.
const keeperVariable = "BULKHEAD_KEEPER"

func init() {
	if os.Getenv(keeperVariable) != "" {
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL) // only a group that it leads
		os.Exit(1)
	}
}

// Run is like cmd.Run, for a command with a context. The program cannot read the terminal.
func Run(cmd *exec.Cmd) error {
	self, err := os.Executable()
	if _, statErr := os.Stat("/proc/self/exe"); statErr == nil { // which outlasts an upgrade
		self, err = "/proc/self/exe", nil
	}
	if err != nil {
		return err
	}
	keeper := &exec.Cmd{Path: self, Args: []string{"bulkhead-keeper"}, Env: []string{keeperVariable + "=1"}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	if _, err := keeper.StdinPipe(); err != nil {
		return err
	}
	if err := keeper.Start(); err != nil {
		return err
	}
	defer func() { // a program that ends by itself may leave a daemon on purpose, such as a cache of credentials
		_ = keeper.Process.Kill()
		_ = keeper.Wait()
	}()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: keeper.Process.Pid}
	cmd.Cancel = func() error { return syscall.Kill(-keeper.Process.Pid, syscall.SIGKILL) }
	return cmd.Run()
}
