//go:build unix && !linux

package worker

import (
	"os"
	"time"
)

func adviseHugePages([]byte) {}

// exitWithHost ends the worker once it has been orphaned, even if a plugin is
// in an endless loop.
func exitWithHost() {
	host := os.Getppid()
	go func() {
		for os.Getppid() == host {
			time.Sleep(200 * time.Millisecond)
		}
		os.Exit(1)
	}()
}
