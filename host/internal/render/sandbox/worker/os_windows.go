package worker

import "os"

// exitWithHost ends the worker when the host ends, even if a plugin is in an
// endless loop. Windows lets a process wait for its parent.
func exitWithHost() {
	go func() {
		if host, err := os.FindProcess(os.Getppid()); err == nil {
			_, _ = host.Wait() // however it ended
		}
		os.Exit(1)
	}()
}
