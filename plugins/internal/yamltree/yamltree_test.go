package yamltree_test

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/build/property"
	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/plugins/internal/yamltree"
)

func scalar(t *rapid.T) *kyaml.Node {
	text := rapid.OneOf(property.Text(), property.Uniform("", "null", "true", "True", "0", "-0", "-12", "012", "1.50", "1e3", "2024-01-02T10:00:00Z", "a\nb\n"))
	return &kyaml.Node{
		Kind:  kyaml.ScalarNode,
		Value: text.Draw(t, "value"),
		Tag:   property.Uniform("", "", "!!str", "!!str", "!!str", "!!str", "!!str", "!!str", "!!int", "!!null", "!custom").Draw(t, "tag"),
		Style: property.Uniform(0, 0, 0, kyaml.SingleQuotedStyle, kyaml.DoubleQuotedStyle, kyaml.LiteralStyle, kyaml.FoldedStyle, kyaml.TaggedStyle).Draw(t, "style"),
	}
}

// tree generates a map in any mix of styles, as transformers can leave one.
func tree(t *rapid.T, kind kyaml.Kind, depth int) *kyaml.Node {
	if kind == kyaml.ScalarNode {
		return scalar(t)
	}
	node := &kyaml.Node{Kind: kind, Style: property.Uniform(0, 0, 0, kyaml.FlowStyle).Draw(t, "style")}
	kinds := []kyaml.Kind{kyaml.ScalarNode, kyaml.MappingNode, kyaml.SequenceNode}[:min(3, 1+2*depth)]
	for i := range rapid.IntRange(0, 2).Draw(t, "size") {
		if kind == kyaml.MappingNode {
			key := &kyaml.Node{Kind: kyaml.ScalarNode, Value: "key" + strconv.Itoa(i)}
			if i == 0 && property.Uniform(true, false, false, false).Draw(t, "odd key") {
				key = scalar(t)
			}
			node.Content = append(node.Content, key)
		}
		node.Content = append(node.Content, tree(t, property.Uniform(kinds...).Draw(t, "kind"), depth-1))
	}
	return node
}

func TestAppendJSONAgreesWithKyaml(t *testing.T) {
	property.Check(t, 20000, func(t *rapid.T) {
		object := kyaml.NewRNode(tree(t, kyaml.MappingNode, 2))
		want, wantErr := object.MarshalJSON()
		got, err := yamltree.AppendJSON(nil, object)
		var gotValue, wantValue any
		if err == nil && wantErr == nil {
			err, wantErr = json.Unmarshal(got, &gotValue), json.Unmarshal(want, &wantValue)
		}
		if (err == nil) != (wantErr == nil) || !reflect.DeepEqual(gotValue, wantValue) {
			t.Fatalf("got %s (%v), want %s (%v)", got, err, want, wantErr)
		}
	})
}

func TestTheHostParsesAsKyamlDoes(t *testing.T) {
	r := testenv.NewRenderer(t)
	module := string(testenv.Plugin(t, "plugins/internal/yamltree/testdata/compare"))
	text := rapid.Custom(func(t *rapid.T) string {
		printed, _ := kyaml.NewRNode(tree(t, kyaml.MappingNode, 2)).String() // the error leaves an empty text
		return property.Uniform("", "", "# above\n", "first: &a {x: 1} # beside\nsecond: *a\nthird: {<<: *a}\n\n# below\n\n", "- ").Draw(t, "start") + printed
	})
	property.Check(t, 10, func(t *rapid.T) {
		config, err := json.Marshal(map[string]any{"kind": "Config", "spec": map[string]any{"texts": rapid.SliceOfN(text, 200, 200).Draw(t, "texts")}})
		if err != nil {
			t.Fatal(err)
		}
		rendering, err := r.Files(map[string]string{
			"compare.wasm": module,
			"config.json":  string(config),
			"plugins.toml": strings.Join([]string{
				"version = 1", "plugins.compare.source = 'compare.wasm'",
				"pipelines.p.steps = [{ use = 'compare', role = 'validate', configPath = 'config.json' }]",
			}, "\n"),
		})
		if err != nil {
			t.Fatal(err)
		}
		if parsed := len(rendering.Findings); parsed < 50 {
			t.Fatalf("only %d texts parsed, which shows too little", parsed)
		}
	})
}
