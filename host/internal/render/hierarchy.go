package render

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
)

// A Repo in system/ marks a hierarchical Config Sync repository. Its files mean nothing until the
// fleet plugin has read them, and only these folders of it count.
var hierarchyFolders = []string{"cluster", "clusterregistry", "namespaces", "system"}

func marksHierarchy(o object.Object) bool {
	return o.Kind == "Repo" && o.ID().Group == "configmanagement.gke.io" && strings.Contains("/"+o.Source, "/system/")
}

// isHierarchy reports whether a folder is the top of a hierarchical repository. A file that cannot be read fails later.
func (f finder) isHierarchy(dir string, entries []files.Entry) bool {
	if !slices.ContainsFunc(entries, func(e files.Entry) bool { return e.Name == "system" && e.Kind != wire.KindFile }) {
		return false
	}
	probe := f
	probe.entered, probe.seen = map[string]bool{dir: true}, new(observed)
	names, _ := probe.walk(path.Join(dir, "system"), false)
	return slices.ContainsFunc(names, func(name string) bool {
		data, _ := f.view.ReadFile(name, files.MaxFile)
		if !bytes.Contains(data, []byte("Repo")) && utf8.Valid(data) || f.check(data) != nil {
			return false
		}
		objects, _ := object.Read(files.FromRoot(name), data)
		return strings.Count(strings.TrimPrefix(name, dir), "/system/") == 1 && slices.ContainsFunc(objects, marksHierarchy)
	})
}

// withFleet puts a fleet step before the rest, if the list is a hierarchical repository and no
// remaining step uses fleet.
func (r *run) withFleet(ctx context.Context, rest []*step) ([]*step, error) {
	if !slices.ContainsFunc(r.result.Objects(), marksHierarchy) || slices.ContainsFunc(rest, func(s *step) bool { return s.Use == "fleet" }) {
		return rest, nil
	}
	s := &step{label: "the hierarchy (fleet)"}
	if err := r.prepareStep(ctx, s, manifest.Step{Use: "fleet", Facts: []string{abi.FactClusterName}, Implicit: true}); err != nil {
		return nil, fmt.Errorf("%s: %w", s.label, err)
	}
	return append([]*step{s}, rest...), nil
}
