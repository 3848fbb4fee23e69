package object

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/build/property"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const head = "apiVersion: v1\nkind: A\nmetadata: {name: a}\n"

// reprint reads a file and prints its objects, less the lines of head.
func reprint(input string) string {
	objects, err := Read("f.yaml", []byte(input))
	if err != nil {
		return problem.Format(err)
	}
	var documents []string
	for _, object := range objects {
		printed, err := AppendYAML(nil, object.JSON)
		if err != nil {
			return problem.Format(err)
		}
		documents = append(documents, strings.TrimPrefix(string(printed), "apiVersion: v1\nkind: A\nmetadata:\n  name: a\n"))
	}
	return strings.Join(documents, "---\n")
}

func TestValuesSurviveReadingAndPrinting(t *testing.T) {
	for name, c := range map[string]struct{ input, want string }{
		"a merge expands, and local keys win": {
			"x: &x {a: 1, b: 1}\nw: &w {b: 2, c: 2}\nz: {a: 3, <<: [*x, *w]}",
			"w:\n  b: 2\n  c: 2\nx:\n  a: 1\n  b: 1\nz:\n  a: 3\n  b: 1\n  c: 2\n"},
		"an alias is a copy":                        {"x: &x [{a: 1}]\nz: *x", "x:\n- a: 1\nz:\n- a: 1\n"},
		"scalar keys become strings":                {"x: {80: a, true: b, 1.5: c, 0x10: d}", "x:\n  \"1.5\": c\n  \"16\": d\n  \"80\": a\n  \"true\": b\n"},
		"strings stay strings":                      {`x: ["01234", "true", "0", '${X}', 'on', 2024-01-02]`, "x:\n- \"01234\"\n- \"true\"\n- \"0\"\n- ${X}\n- \"on\"\n- \"2024-01-02\"\n"},
		"bare words mean what they mean to kubectl": {"x: [yes, Off, 0644, 1.0, ~]", "x:\n- true\n- false\n- 420\n- 1\n- null\n"},
		"large integers are exact": {
			"x: [5746521940354690803, 18446744073709551615, 123456789012345678901234]",
			"x:\n- 5746521940354690803\n- 18446744073709551615\n- 123456789012345678901234\n"},
		"a separator inside a string is text": {"x: |\n  a\n  ---\n  b\n", "x: |\n  a\n  ---\n  b\n"},
		"a key repeated with one value":       {"x: 1\nx: 1", "x: 1\n"},
	} {
		if got := reprint(head + c.input); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}

func TestBareScalarsMeanWhatTheyMeanToKubectl(t *testing.T) {
	property.Check(t, 5000, func(t *rapid.T) {
		word := rapid.StringMatching(`[-+]?(0[xob]?)?[0-9_]{0,4}(\.[0-9]{0,2})?(e[-+]?[0-9])?|[yYnN](es|o|ES|O)?|[oO](n|ff)|~|[Nn]ull|[0-9]{1,2}:[0-9]{2}|2024-01-0[0-9]`).Draw(t, "word")
		want, err := yaml.YAMLToJSON([]byte("x: " + word))
		if err != nil {
			t.Skip()
		}
		documents, err := parse([]byte("x: "+word), kubectlDialect)
		if err != nil {
			t.Fatal(err)
		}
		if got := documents[0].appendJSON(nil); string(got) != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestListsAreFlattenedAndNothingElseIs(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}}"
	for input, want := range map[string]string{
		"{apiVersion: v1, kind: List, items: [" + pod + ", {apiVersion: v1, kind: PodList, items: [" + pod + "]}]}": "Pod p, Pod p",
		`{"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "c"}}]}`:                     "ConfigMap c",
		"{apiVersion: v1, kind: PodList, metadata: {name: named}, items: [" + pod + "]}":                            "Pod p",
		"{apiVersion: v1, kind: List, items: null}":                                                                 "",
		"[" + pod + "]": "Pod p",
		"{apiVersion: x/v1, kind: AllowList, metadata: {name: a}, spec: {}}":            "AllowList a",
		"{apiVersion: x/v1, kind: AllowList, metadata: {name: a}, items: []}":           "AllowList a",
		"{apiVersion: x/v1, kind: AllowList, metadata: {name: a}, items: [{kind: ip}]}": "AllowList a",
		"{apiVersion: x/v1, kind: Basket, metadata: {name: b}, items: [" + pod + "]}":   "Basket b",
	} {
		objects, err := Read("f", []byte(input))
		var ids []string
		for _, object := range objects {
			ids = append(ids, object.ID().String())
		}
		if got := strings.Join(ids, ", "); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", input, got, err, want)
		}
	}
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	const json = `{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "x": "é\ud83d\ude00\n"}`
	const first, second = head + "x: |\n  é😀\n", head + "x: 2\n"
	clean := first + "---\n" + second
	want := reprint(clean)
	if want != "x: \"é\\U0001F600\\n\"\n---\nx: 2\n" {
		t.Fatal(want)
	}
	wide := func(order unicode.Endianness, text string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	jsonStream := json + "\r\n\t" + `{"apiVersion":"v1","kind":"A","metadata":{"name":"a"},"x":2}`
	for name, input := range map[string]string{
		"CRLF":                        crlf,
		"a byte order mark":           "\ufeff" + clean,
		"UTF-16 from PowerShell":      wide(unicode.LittleEndian, crlf),
		"big-endian UTF-16":           wide(unicode.BigEndian, clean),
		"empty documents and remarks": "---\n# nothing\n---\n" + first + "--- # next\n" + second + "...\n---\n",
		"no final line break":         strings.TrimSuffix(clean, "\n"),
		"a stream of JSON":            jsonStream,
		"JSON as UTF-16":              wide(unicode.LittleEndian, jsonStream),
	} {
		if got := reprint(input); got != want {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestBadFilesAreRefusedWithTheCause(t *testing.T) {
	bomb, heavy := head+"l0: &l0 [x]\n", head+"s: &s "+strings.Repeat("x", 1<<20)+"\nl: ["+strings.Repeat("*s, ", 70)+"]"
	for i := range 30 {
		bomb += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d, *l%[2]d]\n", i+1, i)
	}
	nest := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	const jsonHead = `{"apiVersion":"v1","kind":"A","metadata":{"name":"a"},"x":`
	for input, want := range map[string]string{
		head + "apiVersion: v1\nkind: B\n":       `f.yaml: line 5: the key "kind" appears twice in one map` + "\nhint: remove one; if these are two objects, put a line with ---",
		"{\n\"kind\": \"A\",\n\"kind\": \"B\"}":  `line 3: the key "kind" appears twice`,
		head + "x:\n\ta: 1":                      "hint: YAML does not allow tabs",
		head + "x: caf\xe9 au lait":              "hint: save the file as UTF-8",
		head + "x: {{ .Values.x }}":              "line 4: a map cannot be a key",
		"```yaml\n" + head + "```":               "hint: remove the Markdown fence",
		"// note\n" + jsonHead + "\n{\"a\": 1}}": "hint: JSON has no comments",
		"x:\u00a01\n" + head:                     "hint: the file has no-break spaces",
		head + "x: .inf":                         "line 4: the value is not a number that JSON can hold",
		head + "x: {<<: 1}":                      "<< takes a map",
		head + "---\nreplicas: 3":                "line 5: not a Kubernetes object: it has no kind",
		"just text":                              "found a string where a Kubernetes object should be",
		"kind: A\nmetadata: {name: a}":           "the A has no apiVersion",
		"kind: Kustomization\nresources: []":     "this is a kustomization, not an object",
		"{apiVersion: v1, kind: A, metadata: {name: a, namespace: 01234}}": "metadata.namespace is a number, not a string\nhint: put it in quotes",
		"{apiVersion: v1, kind: Job, metadata: {generateName: a-}}":        "generateName makes a new object each time",
		"{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: A}]}": "item 1: the A has no metadata.name",
		jsonHead + "\n[1,":                "line 2: the JSON ends too early",
		bomb:                              "aliases expand past the limit of 1000000 values or 64 MiB",
		heavy:                             "aliases expand past the limit",
		head + "x: &x [*x]":               "nesting is deeper than the limit of 500 levels",
		head + "x: " + nest(MaxDepth):     "nesting is deeper than the limit",
		head + "x: " + nest(1_000_000):    "nesting is deeper than the limit",
		jsonHead + nest(MaxDepth) + "}":   "nesting is deeper than the limit",
		head + "x: " + nest(MaxDepth-1):   "- - []",
		jsonHead + nest(MaxDepth-1) + "}": "- - []",
	} {
		if got := reprint(input); !strings.Contains(got, want) {
			t.Errorf("%.200s\ngot  %.200s\nwant %s", input, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(head + "x: &x {a: [1, 'b']}\nz: {<<: *x}\n---\n" + head)
	f.Add(`{"apiVersion":"v1","kind":"AList","items":[{"metadata":{"name":"a"},"x":1e3}]}`)
	f.Fuzz(func(t *testing.T, input string) {
		objects, _ := Read("f", []byte(input))
		for _, object := range objects {
			printed, err := AppendYAML(nil, object.JSON)
			if err != nil {
				t.Fatal(err)
			}
			again, err := Read("f", printed)
			if err != nil || len(again) != 1 || again[0].ID() != object.ID() {
				t.Fatalf("%q does not read back: %v", printed, err)
			}
		}
	})
}

func TestDenseTextIsRefusedBeforeItIsParsed(t *testing.T) {
	const limit = 8000
	for text, fits := range map[string]bool{
		"a: [" + strings.Repeat("1,", 1001) + "]":                 false,
		"a:\n" + strings.Repeat("- 1\n", 1001):                    false,
		"a:\r" + strings.Repeat("- 1\r", 1001):                    false,
		strings.Repeat("a: [1,2]\n---\n", 2001):                   false,
		`{"a":[` + strings.Repeat("{},", 1600) + "1]}":            false,
		`{"a":[` + strings.Repeat("1,", 2000) + "unquoted]}":      false,
		`{"a":[` + strings.Repeat("1,", 2000) + "1]}":             true,
		`{"a":"\"` + strings.Repeat("{,", 9000) + `"}`:            true,
		strings.Repeat("a: [1,2]\r\n---\r\n", 1000):               true,
		"a: " + strings.Repeat("https://a-b.example/c-d ", 10000): true,
	} {
		if err := CheckValues([]byte(text), limit); (err == nil) != fits {
			t.Errorf("%.40q: got %v", text, err)
		}
	}
}
