package source

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/render/project/git"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/store"
)

// libraries are the folders into which other tools install dependencies, which git usually ignores.
var libraries = []struct {
	folder string
	// The folder is a library only if the base has one of these files beside it. The locks say what it holds.
	markers, locks []string
}{
	{"vendor", []string{"tkrc.yaml"}, []string{"jsonnetfile.json", "jsonnetfile.lock.json"}},
	{"lib", []string{"tkrc.yaml", "jsonnetfile.json"}, nil},
	{"charts", []string{"Chart.yaml", "kustomization.yaml", "kustomization.yml"}, []string{"Chart.lock", "requirements.lock", "chartfile.yaml"}},
}

// libraryFiles returns the files that would show a path to lie in a library, and the locks among them.
func libraryFiles(name string) (all, locks []string) {
	for dir := name; files.Within(abi.SourceDir, path.Dir(dir)); dir = path.Dir(dir) {
		for _, library := range libraries {
			if path.Base(dir) != library.folder {
				continue
			}
			for _, file := range slices.Concat(library.markers, library.locks) {
				if all = append(all, path.Join(path.Dir(dir), file)); slices.Contains(library.locks, file) {
					locks = append(locks, all[len(all)-1])
				}
			}
		}
	}
	return all, locks
}

// isBesideChart reports whether a place on disk is in a chart's folder, and no part of the chart itself. Helm loads
// such a file whether a template uses it or not, so a read does not show that the file is needed.
func isBesideChart(place string, exists func(place string) bool) bool {
	for ; filepath.Dir(place) != place; place = filepath.Dir(place) {
		if exists(filepath.Join(filepath.Dir(place), "Chart.yaml")) {
			return !slices.Contains([]string{"charts", "templates", "crds", "Chart.yaml", "Chart.lock", "requirements.lock", "values.yaml", "values.schema.json"}, filepath.Base(place))
		}
	}
	return false
}

// Strays returns the files that may have been read only because they lie in a chart's folder, and that git ignores. If
// no template can read a chart's files, it returns all there that git does not track.
func (s *Source) Strays(ctx context.Context) []string {
	exists := func(place string) bool { _, err := os.Stat(place); return err == nil }
	var beside []string
	readsFiles, reads := false, regexp.MustCompile(`[."]Files\b`)
	for _, name := range slices.Sorted(maps.Keys(s.Files.Used())) {
		place := filepath.Join(s.Files.Root(), name)
		if info, err := os.Lstat(place); err != nil || !info.Mode().IsRegular() && !isBesideChart(place, exists) {
			continue
		} else if isBesideChart(place, exists) {
			beside = append(beside, name)
		} else if !readsFiles {
			contents, _ := os.ReadFile(place) // the render has read it
			readsFiles = reads.Match(contents)
		}
	}
	if readsFiles {
		return git.Ignored(ctx, s.Files.Root(), beside)
	}
	return git.Untracked(ctx, s.Files.Root(), beside)
}

// findNamed collects the places that flags name, and the search paths of the base's jsonnet steps.
// No link in the work tree is followed, since the change could have made it.
func (c *Change) findNamed(options Options) {
	for _, name := range slices.Concat(options.AllowRead, jsonnetFlags(options.Flags).named(), options.chart().named()) {
		if located, err := c.before.Locate(name); err == nil { // what is outside the root cannot be read anyway
			c.nameAtBase(located)
		}
	}
	for _, name := range options.Mounts {
		if place, err := files.RealPath(name); err == nil { // it has been opened
			c.named = append(c.named, place)
		}
	}
	if c.Base == nil {
		return
	}
	for name := range c.Base.Manifest.Pipelines {
		p, _ := c.Base.Choose(name) // a render reports both errors
		for _, step := range p.Steps {
			step, _ = step.Fill(p)
			dirs, _ := step.Config["jsonnetPaths"].([]any)
			for _, dir := range dirs {
				if written, ok := dir.(string); ok {
					c.nameAtBase(path.Join(c.Base.Target.Dir, written))
				}
			}
		}
	}
}

func (c *Change) nameAtBase(name string) {
	if resolved, found := c.resolveAtBase(name); found {
		name = resolved
	}
	if files.Within(abi.SourceDir, name) {
		c.named = append(c.named, c.before.OnDisk(name))
	}
}

func (c *Change) resolveAtBase(name string) (resolved string, found bool) {
	view, err := c.before.View(abi.SourceDir, files.Grant{Project: true})
	if err == nil {
		resolved, _, err = view.Resolve(name)
	}
	return resolved, err == nil
}

// mayRead reports whether the head may open a place on disk that git ignores.
func (c *Change) mayRead(place string) bool {
	if slices.ContainsFunc(c.named, func(dir string) bool { return files.Within(filepath.ToSlash(dir), filepath.ToSlash(place)) }) {
		return true
	}
	name, err := c.before.Locate(place)
	markers, _ := libraryFiles(name)
	return err == nil && (c.before.HasRead(name) || slices.ContainsFunc(markers, func(file string) bool {
		_, found := c.resolveAtBase(file)
		return found
	}))
}

// LibraryPins returns, for the base and for the head, the digests of the files that say what the
// ignored libraries in use should hold. Where they differ, the two sides need different libraries.
func (c *Change) LibraryPins() (before, after map[string]string) {
	before, after = map[string]string{}, map[string]string{}
	seen := map[string]bool{}
	for _, name := range c.Ignored() {
		_, locks := libraryFiles(path.Join(abi.SourceDir, name))
		for _, file := range locks {
			if seen[file] {
				continue
			}
			seen[file] = true
			for project, into := range map[*files.Project]map[string]string{c.before: before, c.Head.Files: after} {
				if contents, err := project.ReadNamed(abi.SourceDir, files.FromRoot(file), files.MaxFile); err == nil {
					into[files.FromRoot(file)] = string(store.DigestOf(contents))
				}
			}
		}
	}
	return before, after
}
