package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// ManifestName is the file that describes a project's pipelines.
const ManifestName = "plugins.toml"

// ErrNoRoot means that the only candidates for a root are the home folder and
// those above it.
var ErrNoRoot = errors.New("the home folder and those above it are never taken as the project root")

// FindRoot infers the project root of a target: the nearest folder at or above
// it with .git, else the nearest with a manifest, else the current folder if
// that holds the target, else the target's own folder.
func FindRoot(target string) (string, error) {
	typed, err := absolute(target)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(typed)
	if err != nil {
		return "", fmt.Errorf("%s: %w", target, bareError(err))
	}
	// A link in a repository must not choose the root, so the folders above
	// the name as typed come before those above the place where it leads.
	candidates := slices.Concat(ascent(typed), ascent(resolved))
	for _, marker := range []string{".git", ManifestName} {
		for _, dir := range candidates {
			if _, err := os.Lstat(filepath.Join(dir, marker)); err == nil {
				return dir, nil
			}
		}
	}
	if current, err := absolute("."); err == nil && slices.Contains(candidates, current) {
		return current, nil
	}
	if own := ascent(resolved); len(own) > 0 {
		return own[0], nil
	}
	return "", problem.New("%s: %w", target, ErrNoRoot).Hint("move the project into a folder of its own, or name the root with --root")
}

// ascent lists the folders at and above name that may be inferred, nearest first.
func ascent(name string) []string {
	var forbidden []string
	if home, err := os.UserHomeDir(); err == nil {
		if home, err = RealPath(home); err == nil {
			forbidden = descent(home)
		}
	}
	var dirs []string
	for _, dir := range slices.Backward(descent(name)[1:]) {
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil || slices.Contains(forbidden, resolved) {
			break
		}
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// descent lists the paths from the top of the file system down to name.
func descent(name string) []string {
	if parent := filepath.Dir(name); parent != name {
		return append(descent(parent), name)
	}
	return []string{name}
}

// absolute is like filepath.Abs, but starts from where the current folder
// really is, so that ".." means what it means to the system.
func absolute(name string) (string, error) {
	if filepath.IsAbs(name) {
		return filepath.Clean(name), nil
	}
	current, err := os.Getwd()
	if err == nil {
		current, err = filepath.EvalSymlinks(current)
	}
	return filepath.Join(current, name), err
}

// RealPath returns the place on disk that a name leads to, free of links.
func RealPath(name string) (string, error) {
	name, err := absolute(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}
