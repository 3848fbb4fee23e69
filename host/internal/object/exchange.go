package object

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// bookkeeping are the annotations with which orchestrators and KRM functions
// track items. kyaml adds the older spellings when it meets the newer.
var bookkeeping = []string{
	abi.PathAnnotation,
	abi.IDAnnotation,
	"internal.config.kubernetes.io/index",
	"internal.config.kubernetes.io/seqindent",
	"internal.config.kubernetes.io/annotations-migration-resource-id",
	"config.kubernetes.io/path",
	"config.kubernetes.io/index",
	"config.k8s.io/id",
	PackageAnnotation,
}

// EncodeInput returns the ResourceList that a plugin reads. Each item is
// annotated with its position, and with its file if it came from one. The
// functionConfig may be nil.
func EncodeInput(items []Object, functionConfig []byte) ([]byte, error) {
	input, err := appendItems([]byte(`{"apiVersion":"`+abi.ListAPIVersion+`","kind":"`+abi.ListKind+`","items":`), items)
	if err != nil {
		return nil, err
	}
	if functionConfig != nil {
		config, err := parseObject(functionConfig)
		if err != nil {
			return nil, fmt.Errorf("config: %w", err)
		}
		input = config.appendJSON(append(input, `,"functionConfig":`...))
	}
	return append(input, "}\n"...), nil
}

// StepPrefix starts the Source of an object that came from no file.
const StepPrefix = "step "

// Output is the ResourceList that a plugin wrote.
type Output struct {
	Results []abi.Result
	items   *value
	root    *yaml.Node // nil if it wrote JSON
	nodes   map[*value]*yaml.Node
}

// ParseOutput reads a plugin's standard output.
func ParseOutput(data []byte) (*Output, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, problem.New("no output").Hint("a plugin must write a ResourceList to standard output, with items: [] if there are none")
	}
	documents, err := parse(data, kyamlDialect)
	if err != nil {
		return nil, fmt.Errorf("the output is not a ResourceList: %w", err)
	}
	documents = slices.DeleteFunc(documents, func(d document) bool { return d.kind == nullKind })
	if len(documents) != 1 || documents[0].get("kind").scalar() != abi.ListKind {
		return nil, problem.New("the output is not a ResourceList").Hint("a plugin must write one document of kind ResourceList to standard output, and its logs to standard error")
	}
	list := &documents[0].value
	if version := list.get("apiVersion").scalar(); Group(version) != Group(abi.ListAPIVersion) {
		return nil, fmt.Errorf("the output is not a ResourceList: its apiVersion is %q, not %s", version, abi.ListAPIVersion)
	}

	output := &Output{items: list.get("items"), root: documents[0].written()}
	if !output.items.is(listKind) && !output.items.is(nullKind) {
		return nil, fmt.Errorf("the output is not a ResourceList: items is %s, not a list", output.items.kind)
	}
	results := list.get("results")
	if nested := results.get("items"); nested != nil {
		results = nested // as functions wrote results before the spec had them
	}
	if results != nil {
		if err := json.Unmarshal(results.appendJSON(nil), &output.Results); err != nil {
			return nil, fmt.Errorf("the output is not a ResourceList: results: %w", err)
		}
	}
	return output, nil
}

// HasItems reports whether the plugin wrote a list of items, even an empty one.
func (o *Output) HasItems() bool { return o.items.is(listKind) }

// Item is an object that a plugin returned.
type Item struct {
	Object

	// Input is the position of the item that this one was made from, or -1.
	Input int
	// PassedOn says that the plugin returned that very item, and not just one with its identity.
	PassedOn bool
}

// Items returns the objects, without their bookkeeping annotations. An object that was among the inputs keeps
// its source; any other gets the file that the plugin named, or else step.
func (o *Output) Items(inputs []Object, step string) ([]Item, error) {
	if !o.HasItems() {
		return nil, nil
	}
	positions := make(map[ID]int, len(inputs))
	for i, input := range inputs {
		positions[input.ID()] = i
	}
	var items []Item
	tracked, guessed := map[int]bool{}, map[int]string{} // by position: of an input, and of an item
	err := flatten(o.items, func(v *value) error {
		marks := removeAnnotations(v, func(key string) bool { return slices.Contains(bookkeeping, key) })
		path, id := cmp.Or(marks[abi.PathAnnotation], marks["config.kubernetes.io/path"]), marks[abi.IDAnnotation]
		object, err := newObject(v, step)
		if err != nil {
			return err
		}
		item := Item{Object: object, Input: -1}
		item.Written, id = o.nodes[v], cmp.Or(id, marks["config.k8s.io/id"])
		if i, err := strconv.Atoi(id); err == nil && i >= 0 && i < len(inputs) {
			item.Input, item.PassedOn, tracked[i] = i, true, true
		} else if i, found := positions[object.ID()]; found {
			item.Input, guessed[len(items)] = i, cmp.Or(path, step)
		}
		if item.Input >= 0 {
			item.inherit(inputs[item.Input])
		} else if path != "" {
			item.Source = path
		}
		items = append(items, item)
		return nil
	})
	// An item that only shares an input's identity is new, if that input came back too.
	for i, source := range guessed {
		if tracked[items[i].Input] {
			items[i].Input, items[i].Source, items[i].Package = -1, source, ""
		}
	}
	return items, err
}

func annotate(object *value, key, text string) error {
	metadata := object.get("metadata")
	if metadata.get("annotations").is(nullKind) {
		metadata.set(value{kind: mapKind, key: "annotations"})
	}
	annotations := metadata.get("annotations")
	if annotations.kind != mapKind {
		return fmt.Errorf("metadata.annotations is %s, not a map", annotations.kind)
	}
	annotations.set(stringMember(key, text))
	return nil
}

// removeAnnotations removes the unwanted annotations, and the map too if that leaves it empty.
func removeAnnotations(object *value, unwanted func(key string) bool) (removed map[string]string) {
	metadata := object.get("metadata")
	annotations := metadata.get("annotations")
	if !annotations.is(mapKind) || len(annotations.items) == 0 {
		return nil
	}
	removed = map[string]string{}
	annotations.items = slices.DeleteFunc(annotations.items, func(a value) bool {
		if unwanted(a.key) {
			removed[a.key] = strings.Clone(a.scalar())
		}
		return unwanted(a.key)
	})
	if len(annotations.items) == 0 {
		metadata.items = slices.DeleteFunc(metadata.items, func(m value) bool { return m.key == "annotations" })
	}
	return removed
}

// Metadata returns an object's labels and annotations.
func (o Object) Metadata() (labels, annotations map[string]string, err error) {
	v, err := parseObject(o.JSON)
	if err != nil {
		return nil, nil, err
	}
	texts := func(m *value) map[string]string {
		texts := map[string]string{}
		if m.is(mapKind) {
			for i := range m.items {
				texts[m.items[i].key] = m.items[i].scalar()
			}
		}
		return texts
	}
	return texts(v.get("metadata", "labels")), texts(v.get("metadata", "annotations")), nil
}

// ItemsJSON returns the items as the plugin wrote them, as a JSON array.
func (o *Output) ItemsJSON() []byte { return o.items.appendJSON(nil) }

// EncodeCall returns the ResourceList for a plugin that another one calls. The
// items and the functionConfig are JSON, and either may be empty.
func EncodeCall(items, functionConfig []byte) ([]byte, error) {
	list := `{"apiVersion":"` + abi.ListAPIVersion + `","kind":"` + abi.ListKind + `","items":` + cmp.Or(string(items), "[]")
	if len(functionConfig) > 0 {
		list += `,"functionConfig":` + string(functionConfig)
	}
	v, err := parseObject([]byte(list + "}"))
	if err != nil {
		return nil, err
	}
	if !v.get("items").is(listKind) || len(functionConfig) > 0 && !v.get("functionConfig").is(mapKind) {
		return nil, errors.New("items must be a list, and functionConfig an object")
	}
	return append(v.appendJSON(nil), '\n'), nil
}

// EncodeItems returns only the array that [EncodeInput] would have.
func EncodeItems(items []Object) ([]byte, error) { return appendItems(nil, items) }

func appendItems(input []byte, items []Object) ([]byte, error) {
	input = append(input, '[')
	for i, item := range items {
		v, err := parseObject(item.JSON)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", item.ID(), err)
		}
		err = annotate(&v, abi.IDAnnotation, strconv.Itoa(i))
		if err == nil && !strings.HasPrefix(item.Source, StepPrefix) {
			err = annotate(&v, abi.PathAnnotation, item.Source)
		}
		if err != nil {
			return nil, fmt.Errorf("%s from %s: %w", item.ID(), item.Source, err)
		}
		if i > 0 {
			input = append(input, ',')
		}
		input = v.appendJSON(input)
	}
	return append(input, ']'), nil
}
