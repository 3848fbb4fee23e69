// Dist writes the archives of a release, and their checksums. The same sources and the
// same Go give the same bytes. Run it with `make dist`.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	version := flag.String("version", "dev", "the `VERSION` in the archives' names")
	ldflags := flag.String("ldflags", "", "the linker's `FLAGS`")
	flag.Parse()
	var sums []byte
	for _, platform := range strings.Fields(strings.ReplaceAll(strings.Join(flag.Args(), " "), ",", " ")) {
		system, arch, _ := strings.Cut(platform, "/")
		name := fmt.Sprintf("bulkhead_%s_%s_%s.tar.gz", *version, system, arch)
		archive, err := build(system, arch, *ldflags)
		if err == nil {
			err = errors.Join(os.MkdirAll("dist", 0o755), os.WriteFile(filepath.Join("dist", name), archive, 0o644))
		}
		if err != nil {
			log.Fatalf("%s: %v", platform, err)
		}
		fmt.Println("dist/" + name)
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	if err := os.WriteFile("dist/checksums.txt", sums, 0o644); err != nil {
		log.Fatal(err)
	}
}

func goFor(system, arch string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0", "CGO_ENABLED=0", "GOFLAGS=-trimpath"), os.Stderr
	output, err := cmd.Output()
	return string(output), err
}

func build(system, arch, ldflags string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "bulkhead-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "bulkhead")
	if system == "windows" {
		program += ".exe"
	}
	if _, err := goFor(system, arch, "build", "-buildvcs=false", "-ldflags", ldflags, "-o", program, "./cmd/bulkhead"); err != nil {
		return nil, err
	}
	text, err := notices(system, arch)
	if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "NOTICES"), text, 0o644)); err != nil {
		return nil, err
	}
	return pack(program, "LICENSE", filepath.Join(dir, "NOTICES"), "README.md")
}

// pack leaves out all but the files' names and contents. The first is the program.
func pack(names ...string) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive, mode := tar.NewWriter(compressor), int64(0o755)
	for _, name := range names {
		contents, err := os.ReadFile(name)
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: filepath.Base(name), Mode: mode, Size: int64(len(contents))})
		}
		if mode = 0o644; err == nil {
			_, err = archive.Write(contents)
		}
		if err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return packed.Bytes(), err
}
