//go:build !linux

package sandbox

import (
	"os"
	"os/exec"
)

func workerCommand() (*exec.Cmd, error) {
	path, err := os.Executable()
	return &exec.Cmd{Path: path, Args: []string{"bulkhead-worker"}}, err
}
