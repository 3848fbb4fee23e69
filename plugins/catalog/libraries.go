package main

import (
	"cmp"
	"crypto/md5"  //nolint:gosec // a script asks for it
	"crypto/sha1" //nolint:gosec // likewise
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	starjson "go.starlark.net/lib/json"
	starmath "go.starlark.net/lib/math"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// libraries are the supported libraries of the catalog's starlark function, by the names that load them.
var libraries = sync.OnceValue(func() map[string]*starlarkstruct.Module {
	return map[string]*starlarkstruct.Module{
		"encoding/json.star": starjson.Module, "math.star": starmath.Module, "time.star": startime.Module,
		"krmfn.star": module("krmfn", map[string]builtin{
			"match_gvk":       matcher(true, []string{"apiVersion"}, []string{"kind"}),
			"match_name":      matcher(false, []string{"metadata", "name"}),
			"match_namespace": matcher(false, []string{"metadata", "namespace"}),
		}),
		"encoding/yaml.star":   module("yaml", map[string]builtin{"loads": loadYAML, "dumps": dumpYAML}),
		"encoding/base64.star": module("base64", map[string]builtin{"encode": base64Function(false), "decode": base64Function(true)}),
		"hash.star": module("hash", map[string]builtin{
			"md5":    digest(func(data []byte) any { return md5.Sum(data) }),  //nolint:gosec // as above
			"sha1":   digest(func(data []byte) any { return sha1.Sum(data) }), //nolint:gosec // as above
			"sha256": digest(func(data []byte) any { return sha256.Sum256(data) }),
		}),
		"re.star": regexModule(nil),
	}
})

// builtin is given its name, for its errors.
type builtin func(name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error)

func module(name string, functions map[string]builtin) *starlarkstruct.Module {
	m := &starlarkstruct.Module{Name: name, Members: starlark.StringDict{}}
	for key, call := range functions {
		m.Members[key] = starlark.NewBuiltin(key, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
			return call(key, args, kwargs)
		})
	}
	return m
}

// matcher compares an object's fields with its further arguments. One of those may be empty, if others are given.
func matcher(optional bool, paths ...[]string) builtin {
	return func(name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		var object *starlark.Dict
		wanted, into := make([]string, len(paths)), []any{&object}
		for i := range wanted {
			into = append(into, &wanted[i])
		}
		if err := starlark.UnpackPositionalArgs(name, args, kwargs, len(into), into...); err != nil {
			return nil, err
		}
		matches := !optional || cmp.Or(wanted...) != ""
		for i, path := range paths {
			var field starlark.Value = object
			for _, key := range path {
				dict, _ := field.(*starlark.Dict)
				field, _, _ = cmp.Or(dict, new(starlark.Dict)).Get(starlark.String(key))
			}
			got, _ := starlark.AsString(field)
			matches = matches && (got == wanted[i] || optional && wanted[i] == "")
		}
		return starlark.Bool(matches), nil
	}
}

func loadYAML(name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var text string
	if err := starlark.UnpackArgs(name, args, kwargs, "source", &text); err != nil || strings.TrimSpace(text) == "" {
		return starlark.None, err
	}
	parsed, err := yaml.Parse(text)
	if err = cmp.Or(err, parsed.DeAnchor()); err != nil {
		return nil, err
	}
	_ = walk(&yaml.Node{Content: []*yaml.Node{parsed.YNode()}}, "", func(_, value *yaml.Node, _ string) error { // it reads YAML 1.1
		if value.Style == 0 && textNode(value.Value).Style != 0 {
			value.Tag, value.Value = yaml.NodeTagBool, strconv.FormatBool(!slices.Contains([]string{"n", "no", "off"}, strings.ToLower(value.Value)))
		}
		return nil
	})
	return toStarlark(parsed.YNode())
}

// dumpYAML sorts keys, as the catalog's function does.
func dumpYAML(name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var value starlark.Value
	if err := starlark.UnpackArgs(name, args, kwargs, "obj", &value); err != nil {
		return nil, err
	}
	node, err := fromStarlark(value, 0)
	if err != nil {
		return nil, err
	}
	var decoded any
	if err := node.Decode(&decoded); err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(decoded)
	return starlark.String(text), err
}

func base64Function(decodes bool) builtin {
	return func(name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		data, variant := "", "standard"
		if err := starlark.UnpackArgs(name, args, kwargs, "data", &data, "encoding?", &variant); err != nil {
			return nil, err
		}
		encoding := map[string]*base64.Encoding{"standard": base64.StdEncoding, "standard_raw": base64.RawStdEncoding, "url": base64.URLEncoding, "url_raw": base64.RawURLEncoding}[variant]
		if encoding == nil {
			return nil, fmt.Errorf("%s: there is no encoding %q", name, variant)
		} else if !decodes {
			return starlark.String(encoding.EncodeToString([]byte(data))), nil
		}
		decoded, err := encoding.DecodeString(data)
		return starlark.String(decoded), err
	}
}

func digest(sum func([]byte) any) builtin {
	return func(name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		var text string
		err := starlark.UnpackPositionalArgs(name, args, kwargs, 1, &text)
		return starlark.String(fmt.Sprintf("%x", sum([]byte(text)))), err
	}
}

// regexModule returns the library, or a compiled pattern, whose functions take no pattern argument.
func regexModule(compiled starlark.Tuple) *starlarkstruct.Module {
	functions := map[string]builtin{}
	for _, function := range []string{"compile", "search", "match", "split", "findall", "sub"} {
		functions[function] = func(name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
			return callRegex(name, slices.Concat(compiled, args), kwargs)
		}
	}
	return module("re", functions)
}

// callRegex gives the results that the catalog's library does, which are not Python's. Like it, it passes over count and flags.
func callRegex(name string, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var pattern, replacement, text string
	var limit, flags int
	parameters := map[string][]any{
		"compile": {"pattern", &pattern}, "sub": {"pattern", &pattern, "repl", &replacement, "string", &text, "count?", &limit},
		"split": {"pattern", &pattern, "string", &text, "maxsplit?", &limit},
	}[name]
	if parameters == nil {
		parameters = []any{"pattern", &pattern, "string", &text}
	}
	if err := starlark.UnpackArgs(name, args, kwargs, append(parameters, "flags?", &flags)...); err != nil {
		return nil, err
	}
	regex, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	tuple := func(texts []string) (values starlark.Tuple) {
		for _, text := range texts {
			values = append(values, starlark.String(text))
		}
		return values
	}
	var elements []starlark.Value
	switch name {
	case "compile":
		return regexModule(starlark.Tuple{starlark.String(pattern)}), nil
	case "sub":
		return starlark.String(regex.ReplaceAllString(text, replacement)), nil
	case "split":
		return tuple(regex.Split(text, cmp.Or(limit, -1))), nil
	case "findall":
		return tuple(regex.FindAllString(text, -1)), nil
	case "match":
		for _, groups := range regex.FindAllStringSubmatch(text, -1) {
			elements = append(elements, tuple(groups))
		}
	default:
		at := regex.FindStringIndex(text)
		if at == nil {
			return starlark.None, nil
		}
		elements = []starlark.Value{starlark.MakeInt(at[0]), starlark.MakeInt(at[1])}
	}
	return starlark.NewList(elements), nil
}

// lacking are the catalog's other libraries, and the names that they define. Scripts load more than they use.
var lacking = map[string]string{
	"bsoup.star": "bsoup", "encoding/csv.star": "csv", "geo.star": "geo", "html.star": "html", "http.star": "http", "xlsx.star": "xlsx", "zipfile.star": "ZipFile",
}

// absent stands in for an unsupported library, and fails when it is used.
type absent struct {
	starlark.Value
	file string
}

func (a absent) Name() string { return a.file }

func (absent) AttrNames() []string { return nil }

func (a absent) Attr(string) (starlark.Value, error) {
	return nil, fmt.Errorf("the library %s is not built in", a.Name())
}

func (a absent) CallInternal(*starlark.Thread, starlark.Tuple, []starlark.Tuple) (starlark.Value, error) {
	return a.Attr("")
}
