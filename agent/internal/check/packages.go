package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
)

// Packages says which wanted packages a machine lacks and cannot install. With saved, the facts are another machine's.
func Packages(wanted []*node.Package, facts node.Facts, saved bool) (cause, fix string) {
	has := system.HasProgram
	if saved {
		has = func(name string) bool { return slices.Contains(facts.Programs, name) }
	}
	family, _, _ := strings.Cut(facts.OS, " ")
	if has(system.Dpkg) || saved && facts.Programs == nil && slices.Contains([]string{"", "debian", "ubuntu", "raspbian"}, family) {
		return "", ""
	}
	var lacking []string
	for _, p := range wanted {
		if !has(p.Provides) {
			lacking = append(lacking, fmt.Sprintf("%s (%s)", p.Name, p.Provides))
		}
	}
	if lacking == nil {
		return "", ""
	}
	return fmt.Sprintf("the machine lacks %s, and its system, %s, has no dpkg to install that with", strings.Join(lacking, " and "), facts.OS), "install it with the system's own tools first"
}

func (p *Preflight) packages(context.Context) (cause, fix string) {
	return Packages(p.Packages, p.Facts, false)
}
