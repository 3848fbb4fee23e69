package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host"
)

func TestEachFunctionInEachFormAndVersion(t *testing.T) {
	var cases []struct {
		Image   string
		Config  abi.Object
		Changes []string
		Error   string
	}
	objects, unread := os.ReadFile("testdata/objects.yaml")
	listed, err := os.ReadFile("testdata/cases.yaml")
	if err := cmp.Or(unread, err, yaml.UnmarshalStrict(listed, &cases)); err != nil {
		t.Fatal(err)
	}
	renderer := testenv.NewRenderer(t)
	plain, err := renderer.Files(map[string]string{"objects.yaml": string(objects)})
	if err != nil {
		t.Fatal(err)
	}
	before := fieldsOf(t, plain)

	for _, c := range cases {
		c.Config["metadata"] = abi.Object{"name": "config", "annotations": abi.Object{localConfigKey: "true"}}
		config, _ := yaml.Marshal(c.Config) // it was decoded
		rendering, err := renderer.Files(map[string]string{
			"Kptfile":      fmt.Sprintf("{apiVersion: kpt.dev/v1, kind: Kptfile, metadata: {name: p}, pipeline: {mutators: [{image: %q, configPath: config.yaml}]}}", c.Image),
			"config.yaml":  string(config),
			"objects.yaml": string(objects),
		})
		if err != nil || c.Error != "" {
			if c.Error == "" || err == nil || !strings.Contains(err.Error(), c.Error) {
				t.Errorf("%s with\n%sgot the error %v, want %q", c.Image, config, err, c.Error)
			}
		} else if got := changes(before, fieldsOf(t, rendering)); !slices.Equal(got, c.Changes) {
			t.Errorf("%s with\n%sgot  %q\nwant %q", c.Image, config, got, c.Changes)
		}
	}
}

// fieldsOf returns the JSON of each scalar, by its object's kind and its path.
func fieldsOf(t *testing.T, rendering *host.Rendering) map[string]string {
	fields := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(path+"/"+key, member)
			}
		case []any:
			for i, member := range value {
				walk(path+"/"+strconv.Itoa(i), member)
			}
		default:
			encoded, _ := json.Marshal(value) // it was decoded
			fields[path] = string(encoded)
		}
	}
	for _, rendered := range rendering.Objects {
		var obj map[string]any
		if err := json.Unmarshal(rendered.JSON, &obj); err != nil {
			t.Fatal(err)
		}
		walk(abi.Object(obj).Kind(), obj)
	}
	return fields
}

func changes(before, after map[string]string) (lines []string) {
	for path, value := range after {
		if before[path] != value {
			lines = append(lines, path+" = "+value)
		}
	}
	for path := range before {
		if after[path] == "" {
			lines = append(lines, path+" = gone")
		}
	}
	slices.Sort(lines)
	return lines
}
