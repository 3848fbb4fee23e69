// Package outdir writes renderings to disk: a folder for each target, and a file
// for each object.
package outdir

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Folders returns the folder of each target under dir: the target's path from
// the current folder, less a file's extension. A target that is not under the
// current folder gets the last element of its path.
func Folders(dir string, targets []string) ([]string, error) {
	current, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	folders := make([]string, len(targets))
	owners := map[string]string{}
	for i, target := range targets {
		name := folderName(current, target)
		if owner, taken := owners[strings.ToLower(name)]; taken {
			return nil, fmt.Errorf("%s and %s would both be written to %s\nhint: run from a folder that holds both, or give each its own --output-dir",
				owner, target, filepath.Join(dir, name))
		}
		owners[strings.ToLower(name)] = target
		folders[i] = filepath.Join(dir, name)
	}
	return folders, nil
}

func folderName(current, target string) string {
	if target == "-" {
		return "stdin"
	}
	full := filepath.Clean(target)
	if !filepath.IsAbs(full) {
		full = filepath.Join(current, full)
	}
	if info, err := os.Stat(full); err == nil && !info.IsDir() {
		full = strings.TrimSuffix(full, filepath.Ext(full))
	}
	if name, err := filepath.Rel(current, full); err == nil && name != "." && filepath.IsLocal(name) {
		return name
	}
	return filepath.Base(full)
}
