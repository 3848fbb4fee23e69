package guest

import (
	"os"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
)

// names holds pairs of a fetched path and what people know it as.
var names []string

// remember notes the URL of a fetched path.
func remember(remote abi.Remote, path string) {
	name, _, _ := strings.Cut(remote.URL, "?")
	if remote.Chart != "" {
		name = strings.TrimSuffix(name, "/") + "/" + remote.Chart
	}
	if remote.As == abi.RemoteGit {
		names = append(names, path+"/", name+"//")
	}
	names = append(names, path, name)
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

// WithURLs replaces the fetched paths in a text with their URLs.
func WithURLs(text string) string {
	if !strings.Contains(text, abi.RemoteDir+"/") {
		return text
	}
	return strings.NewReplacer(names...).Replace(text)
}

// SourceName returns an absolute path as an object's source: from the project root, or as a URL.
func SourceName(path string) string {
	if strings.Contains(path, "://") {
		path, _, _ = strings.Cut(path, "?") // which may hold a token
	}
	return strings.TrimPrefix(WithURLs(path), abi.SourceDir+"/")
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
