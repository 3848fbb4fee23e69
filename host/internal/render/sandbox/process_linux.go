package sandbox

import (
	"os"
	"os/exec"
	"syscall"
)

func workerCommand() (*exec.Cmd, error) {
	// This path still works after an upgrade has replaced the executable.
	path := "/proc/self/exe"
	if _, err := os.Stat(path); err != nil {
		if path, err = exec.LookPath(os.Args[0]); err != nil {
			return nil, err
		}
	}
	// In a group of its own, the worker leaves Ctrl-C to the host.
	attributes := &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return &exec.Cmd{Path: path, Args: []string{"bulkhead-worker"}, SysProcAttr: attributes}, nil
}
