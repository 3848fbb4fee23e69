package render

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/source"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/kptfile"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/text"
)

// readFiles carries out a files step.
func (r *run) readFiles(s *step, seen *observed) ([]object.Object, error) {
	view, err := r.view(files.Grant{Project: true}, seen)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, name := range s.Files {
		full, err := files.Join(r.Source.Target.Dir, name)
		if err != nil {
			return nil, err
		}
		found, err := finder{view, seen, map[string]bool{}, r.checkValues, s.Implicit && r.Follow != nil}.walk(full, true)
		if err != nil {
			return nil, err
		}
		if len(found)+len(seen.kustomizations) == 0 {
			r.Notify(fmt.Sprintf("%s: the folder %s holds no .yaml, .yml or .json file", s.label, text.OneLine(files.FromRoot(full))))
			seen.gap(full, "holds no .yaml, .yml or .json file")
		}
		names = append(names, found...)
	}
	for _, name := range seen.kptfiles {
		if data, _ := view.ReadFile(name, files.MaxFile); s.Implicit && r.checkValues(data) == nil && kptfile.HasPipeline(data) {
			return nil, problem.New("%s is a kpt package with a pipeline, and the folder above it is not a kpt package", text.OneLine(files.FromRoot(path.Dir(name)))).
				Hint("render the package itself; or list it in a plugins.toml, as a package step, or as a files step to take it as it is")
		}
	}
	if r.keepsYAML {
		return r.parseFiles(s, view, names, object.ReadWritten)
	}
	return r.parseFiles(s, view, names, object.Read)
}

// parseFiles reads in turn, and parses side by side.
func (r *run) parseFiles(s *step, view *files.View, names []string, parse func(string, []byte) ([]object.Object, error)) ([]object.Object, error) {
	objects, failures := make([][]object.Object, len(names)), make([]error, len(names))
	var parsers errgroup.Group
	parsers.SetLimit(runtime.GOMAXPROCS(0))
	left, total := r.listLimit(), new(tally)
	for i, name := range names {
		var data []byte
		if data, failures[i] = view.ReadFile(name, files.MaxFile); failures[i] == nil {
			if left -= size.Bytes(len(data)); left < 0 {
				failures[i] = raiseOutput(fmt.Errorf("its files pass the output limit of %s", r.listLimit()))
				break
			}
			if isBlank(data) {
				r.Notify(fmt.Sprintf("%s: the file %s is empty", s.label, text.OneLine(files.FromRoot(name))))
			}
			if err := r.checkValues(data); err != nil {
				failures[i] = fmt.Errorf("%s: %w", text.OneLine(files.FromRoot(name)), err)
				break
			}
			parsers.Go(func() error {
				objects[i], failures[i] = parse(files.FromRoot(name), data)
				return nil
			})
			if r.Trust.tenant != "" { // one at a time, since YAML aliases can expand a small file hugely
				_ = parsers.Wait()
				if err := total.add(r, objects[i]); err != nil {
					return nil, err
				}
			}
		}
	}
	_ = parsers.Wait() // failures holds the errors, in the order of the files

	const maxShown = 10
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) > maxShown {
		failures = append(failures[:maxShown], fmt.Errorf("and %d more files", len(failures)-maxShown))
	}
	return slices.Concat(objects...), errors.Join(failures...)
}

// finder walks the folders of a files step.
type finder struct {
	view    *files.View
	seen    *observed
	entered map[string]bool    // since links can lead to one folder twice
	check   func([]byte) error // is passed a file before it is parsed
	builds  bool               // a folder with a kustomization is left to kustomize
}

// walk returns a file, or the YAML and JSON files at any depth under a folder, in the order
// of their names. Names that start with a dot are skipped, and so is what a hierarchical repository
// has beside its own folders.
func (f finder) walk(name string, hierarchies bool) ([]string, error) {
	resolved, kind, err := f.view.Resolve(name)
	switch {
	case err != nil:
		return nil, err
	case kind != wire.KindFolder:
		return []string{name}, nil
	case f.entered[resolved]:
		return nil, nil
	}
	f.entered[resolved] = true
	entries, err := f.view.List(name)
	if err != nil {
		return nil, err
	}
	if f.builds && slices.ContainsFunc(entries, func(e files.Entry) bool { return source.KindOfFile(e.Name) == source.Kustomization }) {
		f.seen.kustomizations = append(f.seen.kustomizations, name)
		return nil, nil
	}
	if hierarchies && f.isHierarchy(name, entries) {
		hierarchies, entries = false, slices.DeleteFunc(slices.Clone(entries), func(e files.Entry) bool { return !slices.Contains(hierarchyFolders, e.Name) })
	}
	var found []string
	for _, entry := range entries {
		child := path.Join(name, entry.Name)
		if entry.Name == kptfile.Name && hierarchies {
			f.seen.kptfiles = append(f.seen.kptfiles, child)
		}
		if strings.HasPrefix(entry.Name, ".") || !isManifest(child) && !f.mayBeFolder(child, entry.Kind) {
			continue
		}
		more, err := f.walk(child, hierarchies)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// mayBeFolder is true for a link that leaves the project too, which is then an error: it may hide
// a folder of objects.
func (f finder) mayBeFolder(name string, kind wire.Kind) bool {
	if kind != wire.KindLink {
		return kind == wire.KindFolder
	}
	_, kind, err := f.view.Resolve(name)
	if errors.Is(err, fs.ErrNotExist) {
		f.seen.gap(name, "is a link that leads nowhere")
		return false
	}
	return err != nil || kind == wire.KindFolder
}
