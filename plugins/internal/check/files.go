package check

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
)

// readFiles reads every YAML and JSON file that the step was granted, as kubectl
// would. The host shows a plugin nothing else.
func (r *Run) readFiles() error {
	project := os.DirFS(abi.SourceDir)
	return fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))) ||
			strings.HasPrefix(entry.Name(), ".") || strings.HasPrefix(entry.Name(), "kustomization.") {
			return err
		}
		data, err := fs.ReadFile(project, name)
		if err == nil {
			err = decodeYAML(data, func(document any) error { return r.addFromFile(name, document) })
		}
		if err != nil {
			return fmt.Errorf("%s: %w\nhint: every YAML and JSON file in the step's read list must hold objects", name, err)
		}
		return nil
	})
}

func (r *Run) addFromFile(name string, value any) error {
	content, _ := value.(map[string]any)
	o := newObject(content, name)
	items, isList := content["items"].([]any)
	switch {
	case o.GetKind() == "" || o.GetAPIVersion() == "":
		return errors.New("a document has no kind, or no apiVersion")
	case isList && strings.HasSuffix(o.GetKind(), "List"):
		for _, item := range items {
			if err := r.addFromFile(name, item); err != nil {
				return err
			}
		}
		return nil
	}
	r.Known = append(r.Known, o)
	if o.GetKind() != "Secret" || o.GetName() == "" {
		return nil
	}
	// The host masks the values of the Secrets that it is shown.
	return r.out.AddObject(content)
}
