package check

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// readFiles reads every YAML and JSON file that the step was granted, as kubectl
// would. The host shows a plugin nothing else.
func (r *Run) readFiles() error {
	project := os.DirFS(abi.SourceDir)
	return fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || strings.HasPrefix(entry.Name(), "kustomization.") {
			return err
		} else if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))) {
			r.OtherFiles = append(r.OtherFiles, name)
			return nil
		}
		data, err := fs.ReadFile(project, name)
		if err == nil {
			err = r.addDocuments(name, data)
		}
		if err != nil {
			return fmt.Errorf("%s: %w\nhint: every YAML and JSON file in the step's read list must hold objects", name, err)
		}
		return nil
	})
}

// addDocuments has the host parse each document of a file.
func (r *Run) addDocuments(name string, data []byte) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return err
	}
	// YAML has three line ends, and the reader knows two.
	documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))))
	for n := 1; ; n++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var answer struct {
			Values []any `json:"values"`
		}
		if err == nil {
			document, err = guest.Request(append(guest.AppendString([]byte(`{"op":"yaml","as":"json","texts":[`), string(document)), "]}"...))
		}
		if err == nil {
			err = kjson.Unmarshal(document, &answer)
		}
		if err == nil && answer.Values[0] != nil {
			err = r.addFromFile(name, answer.Values[0])
		}
		if err != nil {
			return fmt.Errorf("document %d: %w", n, err)
		}
	}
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
