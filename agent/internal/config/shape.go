package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// ignored are the fields that client-go writes for an ExecConfig, and that are not settings.
var ignored = []string{"StdinUnavailable", "StdinUnavailableMessage", "PluginPolicy"}

// checkShape finds every unknown field and wrong type, where a decoder stops at the first. It returns
// the config with our names for all fields.
func (m *mistakes) checkShape(data []byte) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(data))
	_, err := decoder.ReadValue()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(data[:min(int(syntax.ByteOffset), len(data))], []byte("\n"))
		return nil, problem.New("line %d: %w", line, syntax.Err).Hint("the config is JSON, with no comments and no comma after a last entry")
	}
	var members map[string]any
	values := json.NewDecoder(bytes.NewReader(data))
	values.UseNumber()
	if !json.Valid(data) || values.Decode(&members) != nil {
		return nil, errors.New("it must hold one JSON object")
	}
	before, _ := json.Marshal(members) // it was decoded
	m.translate(members)
	m.checkValue(members, reflect.TypeFor[node.Config](), "")
	if after, _ := json.Marshal(members); !bytes.Equal(before, after) {
		return after, nil
	}
	return data, nil
}

func (m *mistakes) checkValue(value any, want reflect.Type, field string) {
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	if value == nil || want.Kind() == reflect.Interface || want == reflect.TypeFor[json.RawMessage]() {
		return
	}
	words := map[reflect.Kind]string{
		reflect.Struct: "an object", reflect.Map: "an object", reflect.Slice: "a list", reflect.String: "a string in quotes",
		reflect.Bool: "true or false", reflect.Float64: "a number",
	}
	got := words[reflect.TypeOf(value).Kind()]
	if _, isNumber := value.(json.Number); isNumber {
		got = words[reflect.Float64]
	}
	if got != words[want.Kind()] {
		m.add(field, "want %s, not %s", words[want.Kind()], got)
		return
	}
	list, _ := value.([]any)
	for i, element := range list {
		m.checkValue(element, want.Elem(), fmt.Sprintf("%s[%d]", field, i))
	}
	members, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		inner := strings.TrimPrefix(field+"."+name, ".")
		if want.Kind() == reflect.Map {
			m.checkValue(members[name], want.Elem(), field+"["+name+"]")
		} else if known, ok := want.FieldByNameFunc(func(known string) bool { return strings.EqualFold(known, name) }); ok {
			m.checkValue(members[name], known.Type, inner)
		} else if !slices.Contains(ignored, name) {
			var names []string
			for known := range want.Fields() {
				names = append(names, known.Name)
			}
			m.add(inner, "unknown field; the fields here are %s", strings.Join(names, ", "))
		}
	}
}

// WithOurNames checks the shape of a part of a config, and spells its fields as a marshalled [node.Config] does,
// so that it can be merged over one.
func WithOurNames(part []byte) ([]byte, error) {
	var m mistakes
	part, err := m.checkShape(part)
	if err := cmp.Or(err, m.err()); err != nil {
		return nil, err
	}
	var members map[string]any
	values := json.NewDecoder(bytes.NewReader(part))
	values.UseNumber()
	if err := values.Decode(&members); err != nil {
		return nil, err
	}
	respell(members, reflect.TypeFor[node.Config]())
	return json.Marshal(members)
}

func respell(members map[string]any, want reflect.Type) {
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	if want.Kind() != reflect.Struct {
		return
	}
	for field := range want.Fields() {
		key := keyIn(members, field.Name)
		if value, found := members[key]; found {
			tagged, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			delete(members, key)
			members[cmp.Or(tagged, field.Name)] = value
			inner, _ := value.(map[string]any)
			respell(inner, field.Type)
		}
	}
}
