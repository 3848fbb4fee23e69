// Package memory reads what a process and its workers have held, as Linux reports it.
package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Marks are high-water marks in bytes, by process.
type Marks map[string]int64

// Peaks returns those of a process, and of the children that it has now.
func Peaks(pid int) Marks {
	marks, family := Marks{}, []string{fmt.Sprint(pid)}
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
	return marks
}

// Sum adds them up. They need not peak together, so it errs on the high side.
func (m Marks) Sum() (total int64) {
	for _, mark := range m {
		total += mark
	}
	return total
}
