package object

import (
	"encoding/json"
	"strings"
	"testing"

	yamlv3 "go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/build/property"
)

func anyValue(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		property.Text().AsAny(), property.Text().AsAny(), rapid.Int64().AsAny(), rapid.Uint64().AsAny(),
		rapid.Float64Range(-1e18, 1e18).AsAny(), rapid.SampledFrom([]any{nil, true, false, 1e21, 1e-7, 1234567.5}),
	}
	if depth > 0 {
		member := anyValue(depth - 1)
		// Three keys can form a cycle in kustomize's order, which leaves it undefined.
		choices = append(choices, rapid.SliceOfN(member, 0, 3).AsAny(), rapid.MapOfN(anyKey(), member, 0, 2).AsAny())
	}
	return rapid.OneOf(choices...)
}

func anyKey() *rapid.Generator[string] {
	return rapid.OneOf(property.Text(), rapid.StringMatching(`[ab0-2é٣.-]{0,5}`)).
		Filter(func(key string) bool { return key != "<<" && len(key) < 160 })
}

// canonical returns a value's JSON in the form that objects hold.
func canonical(t *rapid.T, v any) []byte {
	encoded, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := parseObject(encoded)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.appendJSON(nil)
}

func TestPrinterGivesUpstreamsBytes(t *testing.T) {
	values := rapid.MapOfN(anyKey(), anyValue(4), 0, 2)
	property.Check(t, 20000, func(t *rapid.T) {
		input := canonical(t, values.Draw(t, "value"))
		want, err := yaml.JSONToYAML(input)
		if err != nil {
			t.Fatalf("a YAML parser refuses our JSON %s: %v", input, err)
		}
		got, err := AppendYAML(nil, input)
		if err != nil || string(got) != string(want) {
			t.Fatalf("got (%v)\n%q\nwant\n%q", err, got, want)
		}
	})
}

func TestJSONMeansTheSameToAYAMLParser(t *testing.T) {
	property.Check(t, 5000, func(t *rapid.T) {
		text := property.Text().Draw(t, "text")
		var got []string
		if err := yamlv3.Unmarshal(canonical(t, []string{text}), &got); err != nil || got[0] != text {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestPrinterQuotesWhatAnyYAMLWouldRetype(t *testing.T) {
	for _, text := range strings.Fields("true 0 01234 0o17 0x1f 1e3 1_000 on yes N ~ null 12:30 2024-01-02 .5 .inf") {
		got, err := AppendYAML(nil, []byte(`{"k":"`+text+`"}`))
		if want := `k: "` + text + "\"\n"; err != nil || string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestPrinterKeepsWhatUpstreamWouldLose(t *testing.T) {
	for input, want := range map[string]string{
		`{"<<":{"a":1}}`:                   "\"<<\":\n  a: 1\n",
		`{"big":123456789012345678901234}`: "big: 123456789012345678901234\n",
	} {
		if got, err := AppendYAML(nil, []byte(input)); err != nil || string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
