package gather

import (
	"archive/tar"
	"bufio"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// processors maps ELF machine types to architectures. Other types, such as BPF, are not checked.
var processors = map[elf.Machine]string{
	elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_PPC64: "ppc64le", elf.EM_S390: "s390x", elf.EM_386: "386", elf.EM_ARM: "arm", elf.EM_RISCV: "riscv64", elf.EM_LOONGARCH: "loong64",
}

// builtFor returns the architecture or the system of a program, or "" for any other file.
func builtFor(start []byte) string {
	switch {
	case len(start) >= 20 && string(start[:4]) == elf.ELFMAG:
		var order binary.ByteOrder = binary.LittleEndian
		if elf.Data(start[elf.EI_DATA]) == elf.ELFDATA2MSB {
			order = binary.BigEndian
		}
		return processors[elf.Machine(order.Uint16(start[18:]))]
	case strings.HasPrefix(string(start), "\xcf\xfa\xed\xfe"):
		return "macOS"
	case strings.HasPrefix(string(start), "MZ") && strings.Contains(string(start), "\x00"):
		return "Windows"
	}
	return ""
}

func (g *Gatherer) checkArchitecture(found string) error {
	if found != "" && found != g.Architecture {
		return problem.New("it is for %s, not %s", found, g.Architecture).Hint("give the one for %s", g.Architecture)
	}
	return nil
}

// addProgram stores a file, and refuses a program that is built for another architecture.
func (g *Gatherer) addProgram(contents io.Reader) (store.Blob, error) {
	buffered := bufio.NewReader(contents)
	start, _ := buffered.Peek(20) // reading it meets the error again
	if err := g.checkArchitecture(builtFor(start)); err != nil {
		return store.Blob{}, err
	}
	return g.add(buffered)
}

// addWholeFile is for a program that is not in an archive. It refuses what a failed download leaves.
func (g *Gatherer) addWholeFile(contents io.Reader) (store.Blob, error) {
	buffered := bufio.NewReader(contents)
	start, err := buffered.Peek(20)
	if page := strings.ToLower(strings.TrimSpace(string(start))); len(start) == 0 && errors.Is(err, io.EOF) || strings.HasPrefix(page, "<html") || strings.HasPrefix(page, "<!doctype") {
		return store.Blob{}, problem.New("it is empty or a web page, and no program").Hint("download it again")
	}
	return g.addProgram(buffered)
}

// packageArchitecture reads a .deb's architecture, as Go names it. It is "" for a package that suits all.
func packageArchitecture(deb io.Reader) (string, error) {
	notOne := errors.New("it is not a Debian package")
	header := make([]byte, 60)
	if _, err := io.ReadFull(deb, header[:8]); err != nil || string(header[:8]) != "!<arch>\n" {
		return "", notOne
	}
	for {
		_, err := io.ReadFull(deb, header)
		length, unparsed := strconv.ParseInt(strings.TrimSpace(string(header[48:58])), 10, 64)
		if err != nil || unparsed != nil {
			return "", notOne
		} else if strings.HasPrefix(string(header), "control.tar") {
			return controlArchitecture(io.LimitReader(deb, length))
		} else if _, err := io.CopyN(io.Discard, deb, length+length%2); err != nil {
			return "", notOne
		}
	}
}

func controlArchitecture(packed io.Reader) (string, error) {
	contents, err := decompress(packed)
	if err != nil {
		return "", err
	}
	defer contents.Close()
	for archive := tar.NewReader(contents); ; {
		header, err := archive.Next()
		if err != nil {
			return "", fmt.Errorf("its control file: %w", err)
		} else if path.Clean(header.Name) != "control" {
			continue
		}
		control, err := io.ReadAll(io.LimitReader(archive, 1<<20))
		if match := regexp.MustCompile(`(?m)^Architecture: *(\w+)`).FindSubmatch(control); match != nil && string(match[1]) != "all" {
			return strings.Replace(string(match[1]), "ppc64el", "ppc64le", 1), err
		}
		return "", err
	}
}
