package fluxsource

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/bulkhead/bulkhead/internal/configs"
)

// Artifact is the files that Flux keeps of a source. Paths in it are from its root.
type Artifact struct {
	// Root is where a renderer finds it.
	Root string
	// Files is nil for a folder that exists. Otherwise it has all that there is, by absolute path.
	Files map[string]configs.File

	spec     Spec
	patterns map[string][]gitignore.Pattern // of the .sourceignore files at and above each folder
}

const (
	alwaysIgnored = ".git/ .gitignore .gitmodules .gitattributes"
	// These hold only where there is no other pattern.
	ignoredByDefault = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml " +
		"cloudbuild.yaml codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml"
)

func newArtifact(dir string, spec Spec) *Artifact {
	return &Artifact{Root: dir, spec: spec, patterns: map[string][]gitignore.Pattern{}}
}

func newCopy() *Artifact { return &Artifact{Root: "/artifact", Files: map[string]configs.File{}} }

// Path returns where a renderer finds a path. As in Flux, none leads above the root.
func (a *Artifact) Path(name string) string { return path.Join(a.Root, path.Join("/", name)) }

// Name is the reverse of Path, or "" for what is elsewhere.
func (a *Artifact) Name(at string) string {
	if !strings.HasPrefix(at+"/", a.Root+"/") {
		return ""
	}
	return path.Join(".", at[len(a.Root):])
}

func parsePatterns(lines []string, folder string) (patterns []gitignore.Pattern) {
	for _, line := range lines {
		if line = strings.TrimSuffix(line, "\r"); strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			patterns = append(patterns, gitignore.ParsePattern(line, strings.Split(path.Join("root", folder), "/")))
		}
	}
	return patterns
}

func (a *Artifact) patternsAt(folder string) []gitignore.Pattern {
	patterns, known := a.patterns[folder]
	if !known {
		if folder != "." {
			patterns = a.patternsAt(path.Dir(folder))
		}
		text, _ := os.ReadFile(a.Path(folder + "/.sourceignore")) // most folders have none
		patterns = slices.Concat(patterns, parsePatterns(strings.Split(string(text), "\n"), folder))
		a.patterns[folder] = patterns
	}
	return patterns
}

// Ignores reports whether a pattern leaves a file out.
func (a *Artifact) Ignores(name string) bool {
	if a.Files != nil {
		return false
	}
	name = a.Name(a.Path(name))
	patterns := slices.Concat(a.patternsAt(path.Dir(name)), parsePatterns(strings.Split(a.spec.Ignore, "\n"), "."))
	if len(patterns) == 0 {
		patterns = parsePatterns(strings.Fields(ignoredByDefault), ".")
	}
	checkedOut := len(a.spec.SparseCheckout) == 0 || slices.ContainsFunc(a.spec.SparseCheckout, func(dir string) bool { return strings.HasPrefix(a.Path(name), a.Path(dir)) })
	return !checkedOut || gitignore.NewMatcher(append(parsePatterns(strings.Fields(alwaysIgnored), "."), patterns...)).Match(strings.Split("root/"+name, "/"), false)
}

// IsFile reports whether the artifact has a file at a path. Artifacts have no links.
func (a *Artifact) IsFile(name string) bool {
	if a.Files != nil {
		_, found := a.Files[a.Path(name)]
		return found
	}
	info, err := os.Lstat(a.Path(name))
	return err == nil && info.Mode().IsRegular() && !a.Ignores(name)
}

// IsDir is like IsFile, for a folder.
func (a *Artifact) IsDir(name string) bool {
	if a.Files != nil {
		files, folders, _ := a.List(name) // a copy's never fails
		return len(files)+len(folders) > 0
	}
	info, err := os.Lstat(a.Path(name))
	return err == nil && info.IsDir()
}

// List returns the paths of a folder's files and folders, in order.
func (a *Artifact) List(dir string) (files, folders []string, _ error) {
	if a.Files != nil {
		for _, name := range slices.Sorted(maps.Keys(a.Files)) {
			rest, inside := strings.CutPrefix(name, a.Path(dir)+"/")
			if first, _, deeper := strings.Cut(rest, "/"); inside && deeper {
				folders = append(folders, path.Join(dir, first))
			} else if inside {
				files = append(files, path.Join(dir, first))
			}
		}
		return files, slices.Compact(folders), nil
	}
	entries, err := os.ReadDir(a.Path(dir))
	for _, entry := range entries {
		if name := path.Join(dir, entry.Name()); entry.IsDir() {
			folders = append(folders, name)
		} else if entry.Type().IsRegular() && !a.Ignores(name) {
			files = append(files, name)
		}
	}
	return files, folders, err
}

// Walk returns the files at any depth under a folder.
func (a *Artifact) Walk(dir string) ([]string, error) {
	files, folders, err := a.List(dir)
	for _, folder := range folders {
		more, failure := a.Walk(folder)
		files, err = append(files, more...), errors.Join(err, failure)
	}
	return files, err
}

// LeftOut returns the files under a folder that exists which the artifact lacks, by their paths from that folder.
func (a *Artifact) LeftOut(dir string) (names []string) {
	_ = fs.WalkDir(os.DirFS(a.Path(dir)), ".", func(name string, entry fs.DirEntry, err error) error { // a renderer meets the same errors
		if err == nil && !entry.IsDir() && a.Ignores(path.Join(dir, name)) {
			names = append(names, name)
		}
		return nil
	})
	return names
}

func (a *Artifact) file(name string) configs.File {
	if a.Files != nil {
		return a.Files[a.Path(name)]
	}
	return configs.File{Path: a.Path(name)}
}

// ReadFile returns a file's contents.
func (a *Artifact) ReadFile(name string) ([]byte, error) {
	if !a.IsFile(name) {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	} else if file := a.file(name); file.Path == "" {
		return file.Data, nil
	}
	return os.ReadFile(a.file(name).Path)
}

func (a *Artifact) copyFolder(from *Artifact, dir, to string) error {
	if from.IsFile(dir) {
		a.Files[a.Path(to)] = from.file(dir)
		return nil
	}
	files, err := from.Walk(dir)
	for _, name := range files {
		a.Files[a.Path(to+strings.TrimPrefix(from.Path(name), from.Path(dir)))] = from.file(name)
	}
	return err
}
