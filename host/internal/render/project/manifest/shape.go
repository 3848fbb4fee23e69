package manifest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// checkValue holds the decoded tables to the types that they will fill. The TOML
// library would accept keys in any case, and cannot say which step has an
// unknown one.
func checkValue(value any, want reflect.Type) error {
	if _, short := value.(string); short && (want == reflect.TypeFor[Var]() || want == reflect.TypeFor[Keys]()) {
		want = reflect.TypeFor[string]()
	} else if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	got := reflect.ValueOf(value)
	if want.Kind() == reflect.Interface { // a plugin's config, which must fit in JSON
		if _, isTime := value.(time.Time); isTime {
			return errors.New("a date or a time must be in quotes")
		}
		if f, ok := value.(float64); ok && (math.IsInf(f, 0) || math.IsNaN(f)) {
			return fmt.Errorf("%v is not a number that JSON can hold", f)
		}
		want = got.Type()
	}
	if describe(got.Type()) != describe(want) {
		if want == reflect.TypeFor[Var]() {
			want = reflect.TypeFor[string]()
		}
		return fmt.Errorf("want %s, not %s", describe(want), describe(got.Type()))
	}

	switch want.Kind() {
	case reflect.Slice:
		for i := range got.Len() {
			element := got.Index(i).Interface()
			if err := checkValue(element, want.Elem()); err != nil {
				return fmt.Errorf("%s: %w", elementName(element, i, want.Elem()), err)
			}
		}
	case reflect.Map, reflect.Struct:
		table := value.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(table)) {
			if err := checkMember(key, table[key], want); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkMember(key string, value any, table reflect.Type) error {
	want, err := memberType(key, table)
	if err != nil {
		return err
	}
	switch err := checkValue(value, want); {
	case err == nil:
		return nil
	case want == reflect.TypeFor[Pipeline]():
		return fmt.Errorf("pipeline %s: %w", key, err)
	case want == reflect.TypeFor[PluginEntry]():
		return fmt.Errorf("plugin %s: %w", key, err)
	case slices.Contains([]string{"pipelines", "plugins", "steps"}, key) && describe(reflect.TypeOf(value)) == describe(want):
		return err // the cause names the pipeline, the plugin or the step
	default:
		return fmt.Errorf("%s: %w", key, err)
	}
}

func memberType(key string, table reflect.Type) (reflect.Type, error) {
	if table.Kind() == reflect.Map {
		return table.Elem(), nil
	}
	var known []string
	for field := range table.Fields() {
		switch name := field.Tag.Get("toml"); name {
		case "-":
		case key:
			return field.Type, nil
		default:
			known = append(known, name)
		}
	}
	return nil, problem.New("unknown key %q", key).Hint("%sthe keys here are %s", problem.DidYouMean(key, known), strings.Join(known, ", "))
}

func elementName(element any, index int, want reflect.Type) string {
	if want != reflect.TypeFor[Step]() {
		return fmt.Sprint("entry ", index+1)
	}
	table, _ := element.(map[string]any)
	name, _ := table["name"].(string)
	use, _ := table["use"].(string)
	return Step{Name: name, Use: use}.Label(index)
}

func describe(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return "a date"
	case kind == reflect.Map || kind == reflect.Struct:
		return "a table"
	case kind == reflect.Slice:
		return "an array in brackets"
	case kind == reflect.String:
		return "a string in quotes"
	case kind == reflect.Bool:
		return "true or false"
	}
	return "a number"
}
