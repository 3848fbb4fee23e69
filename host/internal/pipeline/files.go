package pipeline

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/size"
)

// readFiles carries out a files step. It reads in turn and parses side by side.
func (j *Job) readFiles(s *step) ([]resource.Object, error) {
	view, err := j.view(files.Grant{Project: true})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, name := range s.Files {
		full, err := files.Join(j.Dir, name)
		if err != nil {
			return nil, err
		}
		found, err := findFiles(view, full, map[string]bool{})
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			j.Notify(fmt.Sprintf("%s: the folder %s holds no .yaml, .yml or .json file", s.label, files.FromRoot(full)))
		}
		names = append(names, found...)
	}

	objects, failures := make([][]resource.Object, len(names)), make([]error, len(names))
	var parsers errgroup.Group
	parsers.SetLimit(runtime.GOMAXPROCS(0))
	left := j.listLimit()
	for i, name := range names {
		var data []byte
		if data, failures[i] = view.ReadFile(name, files.MaxFile); failures[i] == nil {
			if left -= size.Bytes(len(data)); left < 0 {
				failures[i] = fmt.Errorf("its files pass the output limit of %s\nhint: raise it with --plugin-output", j.listLimit())
				break
			}
			if len(data) == 0 { // as a failed export leaves one, and its objects would be pruned
				j.Notify(fmt.Sprintf("%s: the file %s is empty", s.label, files.FromRoot(name)))
			}
			parsers.Go(func() error {
				objects[i], failures[i] = resource.Read(files.FromRoot(name), data)
				return nil
			})
		}
	}
	_ = parsers.Wait() // failures holds the errors, in the order of the files

	const maxShown = 10
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) > maxShown {
		failures = append(failures[:maxShown], fmt.Errorf("and %d more files", len(failures)-maxShown))
	}
	return slices.Concat(objects...), errors.Join(failures...)
}

// findFiles returns a file, or the YAML and JSON files at any depth under a
// folder, in the order of their names. Names that start with a dot are skipped.
// entered holds the folders seen so far, since links can lead to one twice.
func findFiles(view *files.View, name string, entered map[string]bool) ([]string, error) {
	resolved, kind, err := view.Resolve(name)
	switch {
	case err != nil:
		return nil, err
	case kind != wire.KindFolder:
		return []string{name}, nil
	case entered[resolved]:
		return nil, nil
	}
	entered[resolved] = true

	entries, err := view.List(name)
	if err != nil {
		return nil, err
	}
	var found []string
	for _, entry := range entries {
		child := path.Join(name, entry.Name)
		if strings.HasPrefix(entry.Name, ".") {
			continue
		}
		if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(child))) {
			// A link that leaves the project may hide a folder of objects, so
			// it is an error. One that leads nowhere hides nothing.
			_, kind, err := view.Resolve(child)
			if errors.Is(err, fs.ErrNotExist) || err == nil && kind != wire.KindFolder {
				continue
			}
		}
		more, err := findFiles(view, child, entered)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

func (j *Job) listLimit() size.Bytes {
	return j.Limits.Or(sandbox.DefaultLimits).AtMost(j.Ceiling).Output
}
