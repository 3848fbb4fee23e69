package rollout

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/agent/internal/remote"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// processors are by the names that uname gives them.
var processors = map[string]elf.Machine{"x86_64": elf.EM_X86_64, "aarch64": elf.EM_AARCH64, "ppc64le": elf.EM_PPC64, "s390x": elf.EM_S390}

// binary is a build of Bulkhead for Linux.
type binary struct {
	name      string
	processor elf.Machine
	store.Blob
}

func readBinary(name string) (b binary, err error) {
	file, err := os.Open(name)
	if err != nil {
		return b, err
	}
	defer file.Close()
	header, err := elf.NewFile(file)
	if err != nil {
		return b, fmt.Errorf("%s is not a program for Linux", name)
	}
	b = binary{name: name, processor: header.Machine}
	b.Blob, err = store.Measure(file)
	return b, err
}

// readBinaries returns those that are named, and then this one if it is for Linux.
func readBinaries(names []string) (all []binary, _ error) {
	for _, name := range names {
		b, err := readBinary(name)
		if err != nil {
			return nil, fmt.Errorf("--binary: %w", err)
		}
		all = append(all, b)
	}
	if self, err := os.Executable(); err == nil {
		if b, err := readBinary(self); err == nil {
			all = append(all, b)
		}
	}
	return all, nil
}

// greet logs in, and finds how to become root, and the binary that fits. A login may print more than it is asked to.
func (m *machine) greet(ctx context.Context, binaries []binary) error {
	answer, err := m.run(ctx, nil, nil, "sh", "-c", `echo "bulkhead: $(id -u) $(uname -sm)"`)
	if err != nil {
		return err
	}
	found := regexp.MustCompile(`(?m)^bulkhead: (\d+) (\S+) (\S+)`).FindStringSubmatch(answer)
	if found == nil || found[2] != "Linux" {
		return errors.New("it is not a Linux machine with a shell")
	}
	at := slices.IndexFunc(binaries, func(b binary) bool { return b.processor == processors[found[3]] })
	if at < 0 {
		return problem.New("it runs Linux on %s, and this binary is built for another system", found[3]).Hint("pass --binary with this release's build for Linux on %s", found[3])
	}
	if m.binary, m.sudo = binaries[at], found[1] != "0"; m.sudo {
		if _, err := m.run(ctx, nil, nil, "true"); err != nil {
			return problem.New("the user is not root, and sudo does not work without a password: %w", err).Hint("log in as root, or give the user NOPASSWD in sudoers")
		}
	}
	return nil
}

// stageBinary sends the binary, unless the machine has it. One that is cut off never gets its name.
func (m *machine) stageBinary(ctx context.Context) error {
	sums, err := m.run(ctx, nil, nil, "sh", "-c", `sha256sum "$@" 2>/dev/null || true`, "sh", remote.Binary, remote.StagedBinary)
	if err != nil {
		return err
	}
	for _, m.program = range []string{remote.Binary, remote.StagedBinary} {
		if strings.Contains(sums, m.binary.Digest.Hex()+"  "+m.program) {
			return nil
		}
	}
	file, err := os.Open(m.binary.name)
	if err != nil {
		return err
	}
	defer file.Close()
	m.notify(fmt.Sprintf("send     the binary, %s", size.Bytes(m.binary.Size)))
	const script = `umask 077 && mkdir -p "$1" && cat >"$2.$$" && echo "$3  $2.$$" | sha256sum --check --quiet && chmod 700 "$2.$$" && mv "$2.$$" "$2" || { rm -f "$2.$$"; exit 1; }`
	_, err = m.run(ctx, file, nil, "sh", "-c", script, "sh", path.Dir(m.program), m.program, m.binary.Digest.Hex())
	return err
}
