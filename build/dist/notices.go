package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var isNotice = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-_.][\w.-]*)?$`)

// notices returns the licences and notices of Go, and of every package in the program and in
// its plugins. A module with none is an error.
func notices(system, arch string) ([]byte, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}\t{{$.Dir}}{{end}}{{end}}"
	native, nativeErr := goFor(system, arch, "list", "-deps", "-f", format, "./cmd/bulkhead")
	guests, guestsErr := goFor("wasip1", "wasm", "list", "-e", "-deps", "-f", format, "./plugins/...")
	root, rootErr := goFor(system, arch, "env", "GOROOT")
	if err := errors.Join(nativeErr, guestsErr, rootErr); err != nil {
		return nil, err
	}
	files := map[string][]string{"Go": {filepath.Join(strings.TrimSpace(root), "LICENSE")}}
	for line := range strings.Lines(native + guests) {
		parts := strings.Split(strings.TrimSpace(line), "\t")
		// A package that came from elsewhere has its licence in its own folder.
		module, found := parts[0], files[parts[0]]
		for dir := parts[2]; len(dir) >= len(parts[1]); dir = filepath.Dir(dir) {
			entries, err := os.ReadDir(dir)
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				if isNotice.MatchString(entry.Name()) && !entry.IsDir() && filepath.Ext(entry.Name()) != ".go" {
					found = append(found, filepath.Join(dir, entry.Name()))
				}
			}
		}
		files[module] = slices.Compact(slices.Sorted(slices.Values(found)))
	}

	text := []byte("Bulkhead and its built-in plugins contain the following software. The plugins change some of it,\nwith the patches in the folder build/patches of Bulkhead's source.\n")
	for _, module := range slices.Sorted(maps.Keys(files)) {
		if len(files[module]) == 0 {
			return nil, fmt.Errorf("%s has no licence file", module)
		}
		for _, name := range files[module] {
			contents, err := os.ReadFile(name)
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n======== %s: %s\n\n%s", module, filepath.Base(name), contents)
		}
	}
	return text, nil
}
