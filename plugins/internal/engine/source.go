package engine

import (
	"os"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// names holds pairs of a fetched path and what people know it as.
var names []string

// Fetch is like [guest.Fetch], and remembers the URL for [Shown].
func Fetch(remote abi.Remote) (string, error) {
	path, err := guest.Fetch(remote)
	if err != nil {
		return "", err
	}
	name, _, _ := strings.Cut(remote.URL, "?")
	if remote.Chart != "" {
		name = strings.TrimSuffix(name, "/") + "/" + remote.Chart
	}
	if remote.As == abi.RemoteGit {
		names = append(names, path+"/", name+"//")
	}
	names = append(names, path, name)
	return path, nil
}

// ReadFile reads a file, which may be named by a URL.
func ReadFile(name string) (_ []byte, err error) {
	if strings.Contains(name, "://") {
		if name, err = Fetch(abi.Remote{URL: name}); err != nil {
			return nil, err
		}
	}
	return os.ReadFile(name)
}

// Shown replaces the fetched paths in a text with their URLs.
func Shown(text string) string {
	if !strings.Contains(text, abi.RemoteDir+"/") {
		return text
	}
	return strings.NewReplacer(names...).Replace(text)
}

// Source returns an absolute path as an object's source: from the project root, or as a URL.
func Source(path string) string {
	if strings.Contains(path, "://") {
		path, _, _ = strings.Cut(path, "?") // which may hold a token
	}
	return strings.TrimPrefix(Shown(path), abi.SourceDir+"/")
}

// SetSource tells the host where an object came from. It leaves alone annotations
// that are null or empty, since the host could not restore them; the step is then
// the source.
func SetSource(object abi.Object, source string) {
	metadata, _ := object["metadata"].(map[string]any)
	written, present := metadata["annotations"]
	if annotations, _ := written.(map[string]any); object.Name() != "" && (!present || len(annotations) > 0) {
		object.Set(source, "metadata", "annotations", abi.PathAnnotation)
	}
}
