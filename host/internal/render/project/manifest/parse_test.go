package manifest

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

const start = "version = 1\n[[pipelines.prod.steps]]\nfiles = ['a']\n[[pipelines.prod.steps]]\n"

func TestMistakesNameTheirPlace(t *testing.T) {
	for input, want := range map[string]string{
		start + "use = 'jsonnet'\nconfg = {}":                              "pipeline prod: step 2 (jsonnet): unknown key \"confg\"\nhint: did you mean \"config\"?",
		start + "Use = 'jsonnet'":                                          `pipeline prod: step 2: unknown key "Use"`,
		start + "use = 'jsonnet'\nselectors = [{}, {knd = 'A'}]":           `pipeline prod: step 2 (jsonnet): selectors: entry 2: unknown key "knd"`,
		start + "use = 'jsonnet'\nread = 'x'":                              "step 2 (jsonnet): read: want an array in brackets, not a string in quotes",
		start + "use = 'jsonnet'\nconfigMap = { n = 3 }":                   "configMap: n: want a string in quotes, not a number",
		start + "use = 'jsonnet'\nconfig = { a = [2024-01-02] }":           "config: a: entry 1: a date or a time must be in quotes",
		start + "use = 'jsonnet'\nconfig = {}\nconfigPath = 'x'":           "only one of config, configMap and configPath",
		start + "use = 'jsonnet'\nrole = 'mutate'":                         `there is no role "mutate"`,
		start + "use = 'jsonnet'\nwrite = ['etc']":                         `write: "etc" is not an absolute path`,
		start + "use = 'kustomise'":                                        "there is no plugin \"kustomise\"\nhint: did you mean \"kustomize\"?",
		start + "use = 'jsonnet'\nfiles = []":                              "exactly one of use, files and package",
		start + "name = 'empty'":                                           "step 2 (empty): a step needs exactly one of use, files and package",
		start + "files = ['b']\nrole = 'validate'":                         "a files step runs no plugin",
		start + "use = 'p'\n[plugins.p]\nmemory = '1GiB'":                  "plugin p: it has no source",
		start + "use = 'jsonnet'\n[plugins.jsonnet]\nmemory = '256'":       `plugin jsonnet: memory: "256" is not a size`,
		start + "use = 'jsonnet'\n[plugins.jsonnet]\nmemory = '8GiB'":      "at most 4GiB",
		start + "use = 'jsonnet'\n[plugins.jsonnet]\ntimeout = '30'":       `timeout: "30" is not a duration`,
		start + "use = jsonnet":                                            "line 5",
		"version = 1\n[pipelines.prod]\napplySet = 'a'":                    `pipeline prod: unknown key "applySet"`,
		"version = 1\n[pipelines.prod.steps]\nuse = 'jsonnet'":             "pipeline prod: steps: want an array in brackets, not a table",
		"version = 1\n[pipelines.prod]":                                    "pipeline prod has no steps",
		"version = 1\n[pipeline.prod]":                                     `unknown key "pipeline"`,
		"version = 1\nplugins.p.source = 'https://me:token@example.com/p'": "plugin p: the source holds credentials",
		"":                            "make the first line: version = 1",
		"version = 2\nnovelty = true": "version 2 is newer than this Bulkhead knows",
	} {
		if _, err := Parse([]byte(input)); err == nil || !strings.Contains(problem.Format(err), want) {
			t.Errorf("%s\ngot  %v\nwant %s", input, err, want)
		}
	}
}

func TestAManifestAsPeopleSaveIt(t *testing.T) {
	const clean = start + "use = 'jsonnet'\nread = []\n[plugins.jsonnet]\nmemory = '1.5 Gi'\ntimeout = '90s'\noutput = '10MB'\n"
	want := &Manifest{
		Plugins:   map[string]Plugin{"jsonnet": {Limits: sandbox.Limits{Memory: 1536 * size.MiB, Output: 10e6, Timeout: 90 * time.Second}}},
		Pipelines: map[string]Pipeline{"prod": {Name: "prod", Steps: []Step{{Files: []string{"a"}}, {Use: "jsonnet", Read: []string{}}}}},
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, input := range []string{clean, crlf, "\ufeff" + clean, wide} {
		if got, err := Parse([]byte(input)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", input, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(start + "use = 'jsonnet'\nconfig = { a = [1, { b = 2.5 }] }\nselectors = [{ labels.a = 'b' }]")
	f.Fuzz(func(t *testing.T, input string) {
		if m, err := Parse([]byte(input)); err == nil && m.Plugins == nil {
			t.Fatal("accepted a manifest, and did not fill it in")
		}
	})
}

func TestNestingIsLimitedAndOnlyNesting(t *testing.T) {
	const step = start + "use = 'jsonnet'\n"
	many := func(text string) string { return strings.Repeat(text, 100_000) }
	for input, refused := range map[string]bool{
		step + "config = " + many("{a=") + "1" + many("}"):      true,
		step + "config.a = " + many("[") + many("]"):            true,
		step + "config." + many("a.") + "b = 1":                 true,
		step + "config.a = [" + many("1.5, {b=[]},") + "]":      false,
		step + "config.a = '" + many("{.") + "' # " + many("["): false,
		step + `config.a = """` + many("{\n\"\"a") + `"""`:      false,
	} {
		if _, err := Parse([]byte(input)); (err != nil) != refused || refused && !strings.Contains(problem.Format(err), "limit of 100 levels") {
			t.Errorf("%.120s: got %v", input, err)
		}
	}
}
