package abi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// Config decodes the step's configuration into a struct: the spec of the functionConfig, or its data if
// it is a ConfigMap. A key that the struct lacks is an error, which lists those that it has. With no
// configuration, the struct is left as it is.
func (l *ResourceList) Config(into any) (err error) {
	section := l.FunctionConfig.Get("spec")
	if l.FunctionConfig.Kind() == "ConfigMap" {
		section = l.FunctionConfig.Get("data")
	}
	encoded, _ := section.(json.RawMessage)
	if encoded == nil {
		if encoded, err = json.Marshal(section); err != nil {
			return fmt.Errorf("config: %w", err)
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(into); err == nil {
		return nil
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind := mismatch.Type.Kind()
		want := map[reflect.Kind]string{reflect.Slice: "an array", reflect.Map: "a table", reflect.Struct: "a table"}[kind]
		return fmt.Errorf("config: %s: want %s, not a value of type %s", mismatch.Field, cmp.Or(want, "a "+kind.String()), mismatch.Value)
	} else if key, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return fmt.Errorf("config: unknown key %s\nhint: the keys are %s", key, cmp.Or(keysOf(reflect.TypeOf(into), 2), "none"))
	}
	return fmt.Errorf("config: %w", err)
}

// keysOf lists the keys of a struct, each with its own down to a depth: "path, variables (extStr, extCode)".
func keysOf(t reflect.Type, depth int) string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || depth == 0 {
		return ""
	}
	var keys []string
	for _, field := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "-" || !field.IsExported() || field.Anonymous {
			continue
		}
		keys = append(keys, strings.TrimSuffix(cmp.Or(key, field.Name)+" ("+keysOf(field.Type, depth-1)+")", " ()"))
	}
	return strings.Join(keys, ", ")
}
