package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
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

// watch adds up the high-water marks of a process and its children, as Linux
// reports them. They need not peak together, so the sum errs on the high side.
func watch(pid int, done <-chan struct{}) (total int64) {
	marks := map[string]int64{}
	for {
		family := []string{fmt.Sprint(pid)}
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid)) // the pattern is well formed
		for _, list := range lists {
			children, _ := os.ReadFile(list) // the thread may have ended
			family = append(family, strings.Fields(string(children))...)
		}
		for _, member := range family {
			status, _ := os.ReadFile("/proc/" + member + "/status") // so may the process
			_, mark, _ := strings.Cut(string(status), "VmHWM:")
			var kib int64
			if _, err := fmt.Sscan(mark, &kib); err == nil {
				marks[member] = kib << 10
			}
		}
		select {
		case <-done:
			for _, mark := range marks {
				total += mark
			}
			return total
		case <-time.After(time.Millisecond):
		}
	}
}
