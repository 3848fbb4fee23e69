package main

import (
	"bytes"
	"fmt"
	"maps"
	"os/exec"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/build/bench/memory"
)

type measurement struct {
	stdout    []byte
	wall, cpu time.Duration // the CPU time includes that of workers
	peak      int64         // bytes
}

func execute(command []string, watchMemory bool) (m measurement, err error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return m, err
	}
	done, peak := make(chan struct{}), make(chan int64, 1)
	if watchMemory {
		go func() { peak <- watch(cmd.Process.Pid, done) }()
	} else {
		peak <- 0
	}
	err = cmd.Wait()
	m.wall = time.Since(start)
	close(done)
	if err != nil {
		return m, fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, &stderr)
	}
	m.stdout, m.cpu, m.peak = stdout.Bytes(), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), <-peak
	return m, nil
}

// watch adds up the high-water marks of a process and of every child that it has had.
func watch(pid int, done <-chan struct{}) int64 {
	for marks := (memory.Marks{}); ; {
		maps.Copy(marks, memory.Peaks(pid))
		select {
		case <-done:
			return marks.Sum()
		case <-time.After(time.Millisecond):
		}
	}
}
