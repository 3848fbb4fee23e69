package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"
	"time"
	_ "time/tzdata" // without it, dateInZone takes every zone for UTC

	"github.com/Masterminds/sprig/v3"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// functions returns those that replace Helm's.
func (r *release) functions() (template.FuncMap, *streams) {
	functions, sprigs := inOrder(), sprig.TxtFuncMap()
	for _, name := range randomFunctions {
		if functions[name] = sprigs[name]; strings.HasPrefix(name, "gen") && name != "genPrivateKey" {
			functions[name] = withClock(sprigs[name], func([]reflect.Value) bool { return true })
		}
	}
	for _, name := range []string{"now", "ago"} {
		functions[name] = withClock(sprigs[name], func([]reflect.Value) bool { return true })
	}
	for name, at := range map[string]int{"date": 1, "dateInZone": 1, "date_in_zone": 1, "htmlDate": 0, "htmlDateInZone": 0, "durationRound": 0} {
		functions[name] = withClock(sprigs[name], func(args []reflect.Value) bool {
			switch args[at].Interface().(type) {
			case time.Time, *time.Time, int, int32, int64:
				return name == "durationRound"
			}
			return name != "durationRound" // the others take the present for what is no time
		})
	}
	s := &streams{sources: map[string]string{}, made: map[string][]reflect.Value{}}
	noteSources(r.chart, s.sources)
	s.addTo(functions)
	functions["lookup"] = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		s.lookedUp(fmt.Sprint(kind, "/", namespace, "/", name))
		return r.lookUp(abi.Lookup{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name})
	}
	return functions, s
}

func noteSources(c *chart.Chart, sources map[string]string) {
	for _, file := range c.Templates {
		if file != nil {
			sources[path.Join(c.ChartFullPath(), file.Name)] = string(file.Data)
		}
	}
	for _, child := range c.Dependencies() {
		noteSources(child, sources)
	}
}

var startClock = sync.OnceValue(guest.StartClock)

// withClock asks for the time only when a function needs it, since the result then depends on the revision.
func withClock(function any, needs func(args []reflect.Value) bool) any {
	plain := reflect.ValueOf(function)
	return reflect.MakeFunc(plain.Type(), func(args []reflect.Value) []reflect.Value {
		if needs(args) && startClock() != nil {
			panic(startClock()) // which fails the template
		}
		return plain.Call(args)
	}).Interface()
}

// lookUp answers as Helm does: with an object, a list, or nothing.
func (r *release) lookUp(query abi.Lookup) (map[string]any, error) {
	if !r.onCluster {
		r.sought = append(r.sought, query.Kind+" "+path.Join(query.Namespace, cmp.Or(query.Name, "*")))
		return map[string]any{}, nil
	}
	found, err := guest.LookUp(query)
	if err != nil {
		return nil, err
	}
	items := []any{}
	for _, object := range found {
		items = append(items, withNumbers(map[string]any(object)))
	}
	if query.Name == "" {
		return map[string]any{"apiVersion": query.APIVersion, "kind": query.Kind + "List", "metadata": map[string]any{}, "items": items}, nil
	} else if len(items) == 0 {
		return map[string]any{}, nil
	}
	return items[0].(map[string]any), nil
}

// withNumbers gives numbers the types that Helm's client does.
func withNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, member := range v {
			v[key] = withNumbers(member)
		}
	case []any:
		for i, element := range v {
			v[i] = withNumbers(element)
		}
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		value, _ = v.Float64() // it has parsed
	}
	return value
}

// inOrder replaces the two functions whose order is left to chance in Helm.
func inOrder() template.FuncMap {
	return template.FuncMap{
		"keys": func(tables ...map[string]any) []string {
			keys := []string{}
			for _, table := range tables {
				keys = append(keys, slices.Sorted(maps.Keys(table))...)
			}
			return keys
		},
		"values": func(table map[string]any) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(table)) {
				values = append(values, table[key])
			}
			return values
		},
	}
}
