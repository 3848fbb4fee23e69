package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"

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
			err = r.readFile(name, data)
		}
		if err != nil {
			return fmt.Errorf("%s: %w\nhint: every YAML and JSON file in the step's read list must hold objects", name, err)
		}
		return nil
	})
}

func (r *Run) readFile(name string, data []byte) error {
	documents := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var content any
		err := documents.Decode(&content)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && content != nil {
			err = r.addFromFile(name, asJSON(content))
		}
		if err != nil {
			return err
		}
	}
}

// asJSON gives decoded YAML the types that decoded JSON has.
func asJSON(value any) any {
	switch value := value.(type) {
	case int:
		return int64(value)
	case uint64:
		return float64(value)
	case []any:
		for i, element := range value {
			value[i] = asJSON(element)
		}
	case map[any]any:
		members := make(map[string]any, len(value))
		for key, member := range value {
			members[fmt.Sprint(key)] = asJSON(member)
		}
		return members
	}
	return value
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
	return r.out.Add(func(dst []byte) ([]byte, error) {
		encoded, err := json.Marshal(content)
		return append(dst, encoded...), err
	})
}
