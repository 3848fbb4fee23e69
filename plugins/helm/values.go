package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"helm.sh/helm/v4/pkg/strvals"

	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

// loadValues merges the text, the files, the table and the settings, of which the last wins.
func loadValues(c configs.Helm) (map[string]any, error) {
	values, err := loader.LoadValues(strings.NewReader(c.ValuesText))
	if err != nil {
		return nil, fmt.Errorf("values: %w", err)
	}
	for _, name := range c.ValuesFiles {
		data, err := readGiven(c, name)
		if err != nil {
			return nil, fmt.Errorf("valuesFiles: %w", err)
		}
		if err := renderer.CheckSlips(name, data); err != nil {
			return nil, err
		}
		more, err := loader.LoadValues(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", guest.SourceName(name), err)
		}
		values = loader.MergeMaps(values, more)
	}
	var inline map[string]any
	if c.Values != nil && json.Unmarshal(c.Values, &inline) != nil {
		return nil, errors.New("config: values: want a table")
	}
	return withSettings(c, loader.MergeMaps(values, inline))
}

func readGiven(c configs.Helm, name string) ([]byte, error) {
	if data, given := c.Files[name]; given {
		return data, nil
	}
	return guest.ReadFile(name)
}

// withSettings follows Helm's order, which is by flag. No error quotes a setting, since it may be a password.
func withSettings(c configs.Helm, values map[string]any) (map[string]any, error) {
	var unread error
	setJSON := func(setting string, _ map[string]any) error {
		var table map[string]any
		if !strings.HasPrefix(strings.TrimSpace(setting), "{") {
			return strvals.ParseJSON(setting, values)
		}
		err := json.Unmarshal([]byte(setting), &table)
		values = loader.MergeMaps(values, table)
		return err
	}
	setFile := func(setting string, into map[string]any) error {
		return strvals.ParseIntoFile(setting, into, func(name []rune) (any, error) {
			var data []byte
			data, unread = readGiven(c, string(name))
			return string(data), unread
		})
	}
	for _, flag := range []struct {
		name     string
		settings []string
		parse    func(string, map[string]any) error
	}{
		{"set-json", c.SetJSON, setJSON}, {"set", c.Set, strvals.ParseInto}, {"set-string", c.SetString, strvals.ParseIntoString},
		{"set-file", c.SetFile, setFile}, {"set-literal", c.SetLiteral, strvals.ParseLiteralInto},
	} {
		for _, setting := range flag.settings {
			if err := flag.parse(setting, values); unread != nil {
				return nil, fmt.Errorf("--%s: %w", flag.name, unread)
			} else if key, _, _ := strings.Cut(setting, "="); err != nil {
				return nil, fmt.Errorf("--%s %.40s: it does not parse, or does not fit the other values\nhint: write KEY=VALUE, with a backslash before a comma in the value", flag.name, strings.Split(key, ":")[0])
			}
		}
	}
	return values, nil
}

// holdsText reports whether any string within a value passes a test.
func holdsText(value any, passes func(string) bool) bool {
	switch value := value.(type) {
	case string:
		return passes(value)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holdsText(item, passes) })
	case map[string]any:
		for _, member := range value {
			if holdsText(member, passes) {
				return true
			}
		}
	}
	return false
}
