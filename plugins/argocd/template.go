package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/gosimple/slug"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

// row is the parameters of one Application. Without Go templates they are flat, and are strings.
type row = map[string]any

// fill treats each string and each key as a template of its own.
func (set *applicationSet) fill(value any, row row) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return set.fillText(value, row)
	case []any:
		filled := make([]any, len(value))
		for i := 0; i < len(value) && err == nil; i++ {
			filled[i], err = set.fill(value[i], row)
		}
		return filled, err
	case map[string]any:
		filled := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			name, err := set.fillText(key, row)
			if err == nil {
				filled[name], err = set.fill(value[key], row)
			}
			if err != nil {
				return nil, err
			}
		}
		return filled, nil
	}
	return value, nil
}

var tag = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

func (set *applicationSet) fillText(text string, row row) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	} else if !set.GoTemplate {
		return tag.ReplaceAllStringFunc(text, func(written string) string {
			if value, isText := row[strings.TrimSpace(written[2:len(written)-2])].(string); isText {
				return value
			}
			return written
		}), nil
	}
	t := set.parsed[text]
	if t == nil {
		var err error
		if t, err = template.New("").Funcs(functions()).Option(set.GoTemplateOptions...).Parse(text); err != nil {
			return "", err
		}
		set.parsed[text] = t
	}
	var filled strings.Builder
	err := t.Execute(&filled, row)
	return filled.String(), err
}

var functions = sync.OnceValue(func() template.FuncMap {
	all := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(all, name)
	}
	all["normalize"], all["slugify"] = normalize, slugify
	all["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	all["fromYaml"] = func(text string) (fields map[string]any, err error) {
		err = yaml.Unmarshal([]byte(text), &fields)
		return
	}
	all["fromYamlArray"] = func(text string) (list []any, err error) { err = yaml.Unmarshal([]byte(text), &list); return }
	return all
})

var notInName = regexp.MustCompile(`[^-a-z0-9.]`)

func normalize(name string) string {
	name = notInName.ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(name[:min(len(name), 253)], "-.")
}

// slugify takes a length and whether to cut at a word, both optional, before the name.
func slugify(args ...any) string {
	slug.MaxLength, slug.EnableSmartTruncate = 50, true
	if len(args) > 1 {
		slug.MaxLength = args[0].(int) // a panic fails the template
	}
	if len(args) > 2 {
		slug.EnableSmartTruncate = args[1].(bool)
	}
	return slug.Make(normalize(args[len(args)-1].(string)))
}

// flatten adds the values at any depth under their dotted paths.
func flatten(into row, prefix string, value any) row {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			flatten(into, prefix+key+".", inner)
		}
	case []any:
		for i, inner := range value {
			flatten(into, fmt.Sprint(prefix, i, "."), inner)
		}
	default:
		into[strings.TrimSuffix(prefix, ".")] = fmt.Sprint(value)
	}
	return into
}

// convert decodes one value as another type.
func convert(from, into any) error {
	encoded, _ := json.Marshal(from) // it was decoded from JSON
	return json.Unmarshal(encoded, into)
}
