package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fluxcd/pkg/envsubst"

	"github.com/bulkhead/bulkhead/abi"
)

// filler substitutes in one item.
type filler struct {
	list   *abi.ResourceList
	item   abi.Object
	vars   map[string]string
	strict bool
}

func (f filler) members(written map[string]any, path []string) map[string]any {
	filled := make(map[string]any, len(written))
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if key == abi.PathAnnotation {
			filled[key] = written[key]
			continue
		}
		at := append(path, key)
		name := f.text(key, at)
		if _, taken := filled[name]; taken {
			f.list.Errorf(f.item, strings.Join(at, "."), "after substitution, two keys are the same")
		}
		filled[name] = f.value(written[key], at)
	}
	return filled
}

func (f filler) value(written any, path []string) any {
	switch written := written.(type) {
	case map[string]any:
		return f.members(written, path)
	case []any:
		filled := make([]any, len(written))
		for i, element := range written {
			filled[i] = f.value(element, append(path, strconv.Itoa(i)))
		}
		return filled
	case string:
		if filled := f.text(written, path); filled != written {
			return retype(written, filled, onlyText(path))
		}
	}
	return written
}

func (f filler) text(written string, path []string) string {
	if !strings.Contains(written, "$") {
		return written
	}
	filled, err := envsubst.Eval(written, func(name string) (string, bool) { value, set := f.vars[name]; return value, set })
	if err = cmp.Or(err, f.checkDefaults(written)); err == nil {
		return filled
	}
	report := f.list.Errorf
	filled, malformed := envsubst.Eval(written, func(name string) (string, bool) { return f.vars[name], true })
	if malformed == nil && !f.strict {
		report = f.list.Warnf
	}
	report(f.item, strings.Join(path, "."), "%s\nhint: set the variable; or to keep the text, write $${…}, or annotate the object %s: disabled", strings.Replace(err.Error(), " (strict mode)", "", 1), optOut)
	return filled
}

var noDefault = regexp.MustCompile(`(\$+)\{(\w+)(:?[?+])`)

// checkDefaults refuses what the library takes for a default, and a shell does not.
func (f filler) checkDefaults(written string) error {
	for _, match := range noDefault.FindAllStringSubmatch(written, -1) {
		if isEscaped := len(match[1])%2 == 0; !isEscaped && f.vars[match[2]] == "" {
			return fmt.Errorf("variable not set, and %s gives no default: %q", match[3], match[2])
		}
	}
	return nil
}

// onlyText reports whether Kubernetes takes nothing but a string at a path.
func onlyText(path []string) bool {
	fromEnd := func(n int) string {
		if n > len(path) {
			return ""
		}
		return path[len(path)-n]
	}
	return slices.Contains([]string{"labels", "annotations", "matchLabels", "nodeSelector", "selector", "args", "command"}, fromEnd(2)) ||
		len(path) == 2 && slices.Contains([]string{"metadata", "data", "stringData"}, path[0]) || fromEnd(3) == "env" && fromEnd(1) == "value"
}

// retype gives a filled string the type that Flux would read it as, where that is a
// scalar. Flux's YAML has no quotes around a string unless it needs them.
func retype(written, filled string, onlyText bool) any {
	if strings.ContainsAny(written[:1], `"'`) || strings.Contains(written, ": ") || strings.Contains(written, "\n") {
		return filled
	}
	inner := strings.Trim(filled, "'")
	var unquoted string
	switch {
	case strings.HasPrefix(filled, `"`) && json.Unmarshal([]byte(filled), &unquoted) == nil:
		return unquoted
	case filled == "'"+inner+"'" && !strings.Contains(inner, "'"):
		return inner
	case onlyText:
	case filled == "":
		return nil
	case filled == "true", filled == "false":
		return filled == "true"
	case strings.Trim(filled, "-.0123456789") == "" && json.Valid([]byte(filled)):
		return json.Number(filled)
	}
	return filled
}
