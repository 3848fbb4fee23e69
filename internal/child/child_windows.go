package child

import "os/exec"

// Run is cmd.Run. Windows sends Ctrl-C to every process of the console.
func Run(cmd *exec.Cmd) error { return cmd.Run() }
