package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-jsonnet"
	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/build/property"
	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host"
)

// twins evaluates a program with the patched plugin in the sandbox, and with the
// unpatched library in this process.
type twins struct {
	t               *testing.T
	renderer        *testenv.Renderer
	target          string
	extStr, extCode map[string]string
}

func newTwins(t *testing.T) *twins {
	t.Chdir(t.TempDir())
	return &twins{t: t, renderer: testenv.NewRenderer(t), target: "main.jsonnet"}
}

// compare reports any difference in the value, or in the failure. failed says
// that both failed alike.
func (tw *twins) compare(expression string) (failed bool, difference error) {
	testenv.Write(tw.t, ".", map[string]string{
		"main.jsonnet": "{ apiVersion: 'v1', kind: 'Result', metadata: { name: 'result' }, value:\n" + expression + "\n}",
	})
	vm := jsonnet.MakeVM()
	vm.SetTraceOut(io.Discard)
	for name, text := range tw.extStr {
		vm.ExtVar(name, text)
	}
	for name, code := range tw.extCode {
		vm.ExtCode(name, code)
	}
	native, nativeErr := vm.EvaluateFile("main.jsonnet")
	rendering, err := tw.renderer.Render(tw.target, host.Options{Root: ".", NoCache: true})

	if nativeErr != nil && err != nil {
		return true, sameFailure(nativeErr.Error(), err.Error())
	} else if nativeErr != nil || err != nil {
		return false, fmt.Errorf("upstream's error: %v\nours: %v", nativeErr, err)
	}
	var got, want any
	if err := errors.Join(json.Unmarshal(rendering.Objects[0].JSON, &got), json.Unmarshal([]byte(native), &want)); err != nil {
		return false, err
	}
	if !reflect.DeepEqual(got, want) {
		return false, fmt.Errorf("got %s\nwant %s", rendering.Objects[0].JSON, native)
	}
	return false, nil
}

// sameFailure wants upstream's message, and the same frames in the user's files.
// Those inside the standard library differ where a function is native.
func sameFailure(native, ours string) error {
	message, _, _ := strings.Cut(strings.TrimPrefix(native, "RUNTIME ERROR: "), "\n")
	message, _, _ = strings.Cut(message, ": no match locally") // we list the places tried
	frames := func(text string) []string {
		return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
			return !strings.HasPrefix(line, "\t") || !strings.Contains(line, "sonnet:")
		})
	}
	switch cut := strings.Contains(native, "\t..."); {
	case strings.HasPrefix(native, "INTERNAL ERROR"), strings.Contains(native, "is a directory"):
		return nil // upstream crashed, or quotes the system
	case !strings.Contains(ours, message), !cut && !slices.Equal(frames(native), frames(ours)):
		return fmt.Errorf("upstream's error: %s\nours: %s", native, ours)
	}
	return nil
}

func TestAgreesWithUpstreamOnItsOwnTestData(t *testing.T) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/google/go-jsonnet").Output()
	if err != nil {
		t.Fatal(err)
	}
	data := filepath.Join(strings.TrimSpace(string(module)), "testdata")
	tw := newTwins(t)
	if err := os.CopyFS("testdata", os.DirFS(data)); err != nil {
		t.Fatal(err)
	}
	tw.extStr, tw.extCode = map[string]string{"stringVar": "2 + 2"}, map[string]string{
		"codeVar": "3 + 3", "errorVar": "error 'xxx'", "staticErrorVar": ")", "UndeclaredX": "x",
		"selfRecursiveVar":      `[42, std.extVar("selfRecursiveVar")[0] + 1]`,
		"mutuallyRecursiveVar1": `[42, std.extVar("mutuallyRecursiveVar2")[0] + 1]`,
		"mutuallyRecursiveVar2": `[42, std.extVar("mutuallyRecursiveVar1")[0] + 1]`,
	}
	config, _ := json.Marshal(map[string]map[string]string{"extStr": tw.extStr, "extCode": tw.extCode})
	tw.target = "plugins.toml"
	testenv.Write(t, ".", map[string]string{
		"plugins.toml": "version = 1\npipelines.p.steps = [{ use = 'jsonnet', configPath = 'config.json' }]",
		"config.json":  `{"apiVersion": "bulkhead.dev/v1", "kind": "Config", "spec": {"path": "main.jsonnet", "variables": ` + string(config) + "}}",
	})

	programs, err := filepath.Glob("testdata/*.jsonnet")
	if err != nil || len(programs) < 600 {
		t.Fatalf("found %d programs: %v", len(programs), err)
	}
	failures := 0
	for _, program := range programs {
		failed, difference := tw.compare(fmt.Sprintf("local v = import %q; if std.isFunction(v) then v() else v", program))
		if difference != nil {
			t.Errorf("%s: %v", program, difference)
		} else if failed {
			failures++
		}
	}
	t.Logf("%d programs, of which %d fail alike", len(programs), failures)
}

func TestJSONFilesAgreeWithUpstream(t *testing.T) {
	tw := newTwins(t)
	for _, text := range []string{
		`{"a": [1, -2.5, 1.0, true, null, {}, []], "b": {"c": "d"}}`, "\r\n\t[ ]\n", `"é\n\\n\u00e9\ud83d\ude00\/\""`, `["a\nb", "é"]`, "\"a\nb\"", "\"\xff\"",
		`[-0, 0.1, 1e3, 1E-2, 9007199254740993, 100000000000000000000000]`, `01`, `1.`, `.5`, `+1`, `1e999`, `NaN`, `Inf`, `0x10`, `1_0`,
		`{"a": 1, "a": 2}`, `{"a": 1,}`, `[1,]`, `[,1]`, `[1 2]`, `{"a" 1}`, `{a: 1} // jsonnet`, `{"a": 1} + {"b": 2}`, `[1] [0]`, `"\q"`, `"a\`, `{"a": `, "1\x00", ``,
		strings.Repeat(`{"a":`, 150) + "1" + strings.Repeat("}", 150),
	} {
		testenv.Write(t, ".", map[string]string{"data.json": text})
		const uses = `local v = import 'data.json'; [v, std.toString(v), v == v] + (if std.isObject(v) then [v { a+: [] }.b, std.objectFields(v)] else if std.isString(v) then [std.length(v), v[0]] else [])`
		for _, expression := range []string{"import 'data.json'", uses} {
			if _, difference := tw.compare(expression); difference != nil {
				t.Errorf("%q: %v", text, difference)
			}
		}
	}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// agree compares many expressions in one render, and then each that fails alone.
func (tw *twins) agree(t *rapid.T, expressions []string) {
	var good, bad []string
	for _, expression := range expressions {
		if _, err := jsonnet.MakeVM().EvaluateAnonymousSnippet("", expression); err == nil {
			good = append(good, expression)
		} else if len(bad) < 2 {
			bad = append(bad, expression)
		}
	}
	for _, expression := range append(bad, "[\n"+strings.Join(good, ",\n")+"]") {
		if _, difference := tw.compare(expression); difference != nil {
			t.Fatalf("%s\n%v", expression, difference)
		}
	}
}

func TestFormatAgreesWithTheStandardLibrary(t *testing.T) {
	pick := property.Uniform[string]
	value := pick("0", "-0", "7", "-7", "0.5", "-0.5", "-1.5", "255", "1e15", "123456789012345678", "1e-7", "'x'", "'é😀'", "''", "null", "[1, 'a']", "{ a: 1 }", "error 'forced'")
	code := rapid.Custom(func(t *rapid.T) string {
		return "%" + pick("", "(a)", "(a)", "(b)", "(h)", "(a)", "(b)", "(missing)", "(").Draw(t, "key") +
			pick("", "", "", "", "", "", "-", "0", "+", " ", "#", "-0").Draw(t, "flags") +
			pick("", "", "", "", "", "", "", "5", "12", "*").Draw(t, "width") +
			pick("", "", "", "", "", "", "", ".", ".2", ".*", "l").Draw(t, "precision") +
			pick("s", "s", "s", "s", "s", "d", "d", "d", "%", "i", "f", "g", "e", "x", "X", "o", "c", "z", "").Draw(t, "verb")
	})
	call := rapid.Custom(func(t *rapid.T) string {
		codes := rapid.SliceOfN(code, 0, 3).Draw(t, "codes")
		template := quote("é " + strings.Join(codes, pick("", " and ", "%%").Draw(t, "between")))
		count := max(0, len(codes)+property.Uniform(0, 0, 0, 0, 1, -1).Draw(t, "surplus"))
		values := pick(
			"["+strings.Join(rapid.SliceOfN(value, count, count).Draw(t, "array"), ", ")+"]",
			fmt.Sprintf("{ a: %s, b: %s, h:: %s, unused: error 'lazy' }", value.Draw(t, "a"), value.Draw(t, "b"), value.Draw(t, "h")),
			value.Draw(t, "single"),
		).Draw(t, "values")
		return fmt.Sprintf(pick("%s %% (%s)", "std.format(%s, %s)", "std.format(vals=%[2]s, str=%[1]s)").Draw(t, "form"), template, values)
	})
	tw := newTwins(t)
	property.Check(t, 40, func(t *rapid.T) { tw.agree(t, rapid.SliceOfN(call, 60, 60).Draw(t, "calls")) })
}

// expression generates programs that lean on what the patches replace: scopes,
// layers of objects, visibility, strings and calls.
func expression(depth int, variables []string, inObject bool) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		pick := func(choices ...string) string { return property.Uniform(choices...).Draw(t, "choice") }
		if depth == 0 {
			leaves := slices.Concat(variables, variables, []string{"1", "true", quote(property.Text().Draw(t, "text")), "'a'", "[]", "{ a: 2, b:: 3 }"})
			if inObject {
				leaves = append(leaves, "('a' in super)", "(if 'b' in super then super.b else 0)", "std.objectFields(self)")
			}
			return pick(leaves...)
		}
		name := pick("x", "y", "z")
		inner := append(slices.Clone(variables), name)
		// E is any expression, I sees a new variable, and O is an object.
		form := pick(
			"(local N = E; I)", "(function(N) I)(E)", "(function(N=1, w=N) [I, w])(N=E)", "(function(N) I)(E) tailstrict", "[I for N in [E, E]]",
			"(if E == E then E else E)", "('' + E + E)", "std.toString(O + O)", "std.objectFieldsAll(O + O + O)",
			"std.objectFields(std.objectRemoveKey(O + O, 'a') + O)", "[std.objectHas(o, f) for o in [O + O + O] for f in ['a', 'b']]",
			"std.manifestJsonEx([E, O], ' ')", "std.manifestJsonMinified(E)", "std.join('é', ['' + E, null, 'b'])", "std.stringChars('' + E)",
			"[std.length('' + E), ('' + E) < ('' + E)]", "{ ['k' + N]: I for N in [1, 2] }", "std.get(O + O, 'a')",
		)
		var program strings.Builder
		for i, r := range form {
			alone := (i == 0 || !isWordByte(form[i-1])) && (i+1 == len(form) || !isWordByte(form[i+1]))
			switch {
			case r == 'N' && alone:
				program.WriteString(name)
			case r == 'E' && alone:
				program.WriteString(expression(depth-1, slices.DeleteFunc(slices.Clone(variables), func(v string) bool { return v == name }), inObject).Draw(t, "E"))
			case r == 'I' && alone:
				program.WriteString(expression(depth-1, inner, inObject).Draw(t, "I"))
			case r == 'O' && alone:
				fmt.Fprintf(&program, "{ local %s = 'local', %s%s '' + %s }", name, pick("a", "b", "['a']"), pick(":", "::", ":::", "+:"), expression(depth-1, inner, true).Draw(t, "field"))
			default:
				program.WriteRune(r)
			}
		}
		return program.String()
	})
}

func isWordByte(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func TestGeneratedProgramsAgreeWithUpstream(t *testing.T) {
	tw := newTwins(t)
	property.Check(t, 40, func(t *rapid.T) { tw.agree(t, rapid.SliceOfN(expression(3, nil, false), 20, 20).Draw(t, "programs")) })
}

func TestDeepProgramsAgreeWithUpstream(t *testing.T) {
	tw := newTwins(t)
	for _, program := range []string{
		"std.length(std.setUnion(std.range(1, 4000), std.range(2001, 6000)))",
		"local sum(n) = if n == 0 then 0 else 1 + sum(n - 1) tailstrict; sum(20000)",
		"std.length(std.foldl(function(s, n) s + n, std.range(1, 100000), ''))",
		"std.foldl(function(o, n) o { ['k' + n]: n }, std.range(1, 20000), {}).k1",
		"local f(n) = 1 + f(n + 1); f(0)",
		"// a comment\r\n|||\r\n  text\r\n|||\r\n + /* é */ 'a\\u00e9\\\\\n\\'' + missing",
	} {
		if _, difference := tw.compare(program); difference != nil {
			t.Errorf("%s\n%v", program, difference)
		}
	}
}
