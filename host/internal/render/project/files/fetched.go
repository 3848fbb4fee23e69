package files

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/project/tree"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
)

// Show makes a fetched tree readable, and returns its folder.
func (v *View) Show(id string, fetched tree.Tree) string {
	root := path.Join(abi.RemoteDir, id)
	v.fetched[root] = fetched
	return root
}

// ShowFetchedBy makes readable all that another view has been shown.
func (v *View) ShowFetchedBy(other *View) { maps.Copy(v.fetched, other.fetched) }

// remoteRoot splits a path that lies in a fetched tree. It returns "" for any other.
func remoteRoot(name string) (root, inner string) {
	rest, ok := strings.CutPrefix(name, abi.RemoteDir+"/")
	if !ok {
		return "", ""
	}
	id, inner, _ := strings.Cut(rest, "/")
	return path.Join(abi.RemoteDir, id), path.Clean(inner)
}

func (v *View) fetchedEntry(name string) entry {
	root, inner := remoteRoot(name)
	switch node := v.fetched[root][inner]; {
	case node == nil:
		return entry{err: fs.ErrNotExist}
	case node.Kind != wire.KindLink:
		return entry{kind: node.Kind, size: int64(len(node.Data))}
	case path.IsAbs(string(node.Data)) || !Within(root, path.Join(path.Dir(name), string(node.Data))):
		return entry{kind: node.Kind, leaves: string(node.Data)}
	default:
		return entry{kind: node.Kind, target: string(node.Data)}
	}
}

func (v *View) fetchedEntries(folder string) (entries []Entry) {
	root, inner := remoteRoot(folder)
	for _, name := range slices.Sorted(slices.Values(v.fetched[root][inner].Children)) {
		entries = append(entries, Entry{name, v.fetched[root][path.Join(inner, name)].Kind})
	}
	return entries
}

// Fetched returns the tree that holds a path, or nil, and the path that it would have there as a project.
func (v *View) Fetched(name string) (tree.Tree, string) {
	if root, inner := remoteRoot(name); root != "" {
		return v.fetched[root], path.Join(abi.SourceDir, inner)
	}
	return nil, name
}
