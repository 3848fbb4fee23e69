// Package contract holds the tests of the module as a whole: which way its
// imports run, and what it exports.
package contract

import (
	"bytes"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bulkhead/bulkhead/build/testenv"
)

const module = "github.com/bulkhead/bulkhead/"

var update = flag.Bool("update", false, "rewrite exports.txt")

// list returns a line for each package, split into fields, with the module's own
// paths made short.
func list(t *testing.T, args ...string) (packages [][]string) {
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = testenv.Root(), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(strings.NewReplacer(module, "./", strings.TrimSuffix(module, "/"), "./").Replace(string(output))) {
		if fields := strings.Fields(line); len(fields) > 0 {
			packages = append(packages, fields)
		}
	}
	return packages
}

func TestImportsRunOneWay(t *testing.T) {
	mayImport := map[string][]string{
		"cmd":      {"agent", "host", "internal"},
		"agent":    {"agent", "host", "abi", "internal"},
		"host":     {"host", "abi", "internal", ""},
		"":         {"internal"}, // the top folder
		"internal": {"internal"},
		"abi":      {"abi"},
		"plugins":  {"plugins", "abi"},
		"build":    {"build", "host", "agent", "abi", "internal"},
	}
	top := func(path string) string { return strings.Split(path, "/")[1] }
	for _, p := range list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		for _, imported := range p[1:] {
			ours, standard := strings.HasPrefix(imported, "./"), !strings.Contains(strings.Split(imported, "/")[0], ".")
			if ours && !slices.Contains(mayImport[top(p[0])], top(imported)) || top(p[0]) == "abi" && !ours && !standard {
				t.Errorf("%s imports %s", p[0], imported)
			}
		}
	}
}

func TestTheBinaryLinksNoEngine(t *testing.T) {
	for _, p := range list(t, "-deps", "./cmd/bulkhead") {
		for _, engine := range []string{"github.com/google/go-jsonnet", "sigs.k8s.io/kustomize/api", "helm.sh/"} {
			if strings.HasPrefix(p[0], engine) {
				t.Errorf("it links %s", p[0])
			}
		}
	}
}

func TestGoModReplacesNothing(t *testing.T) {
	if mod, err := os.ReadFile(testenv.Root() + "/go.mod"); err != nil || bytes.Contains(mod, []byte("=>")) {
		t.Errorf("go.mod has a replace directive, which breaks go install (%v)", err)
	}
}

// Every line of exports.txt is a promise. Lines may be added, with -update, and
// never removed once released.
func TestExportsAreTheListedOnes(t *testing.T) {
	var public []string
	for _, p := range list(t, "-f", "{{.ImportPath}} {{.Name}}", "./...") {
		if p[1] != "main" && p[0] != "./" && !strings.Contains(p[0]+"/", "/internal/") && !strings.HasPrefix(p[0], "./build/") {
			public = append(public, p[0])
		}
	}
	compiled := map[string]string{}
	for _, p := range list(t, append([]string{"-export", "-deps", "-f", "{{if .Export}}{{.ImportPath}} {{.Export}}{{end}}"}, public...)...) {
		compiled[strings.Replace(p[0], "./", module, 1)] = strings.Join(p[1:], " ")
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })

	var lines []string
	for _, path := range public {
		p, err := loader.Import(module + path[2:])
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range p.Scope().Names() {
			for _, line := range describe(p.Scope().Lookup(name)) {
				lines = append(lines, path[2:]+": "+strings.ReplaceAll(line, module, "")+"\n")
			}
		}
	}
	got := strings.Join(lines, "")
	for _, hidden := range []string{"kyaml", "wazero", "internal/"} {
		if strings.Contains(got, hidden) {
			t.Errorf("an export mentions %s", hidden)
		}
	}
	if *update {
		if err := os.WriteFile("exports.txt", []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile("exports.txt"); err != nil || got != string(want) {
		t.Errorf("the exports have changed (%v):\n%s", err, udiff.Unified("exports.txt", "now", string(want), got))
	}
}

func describe(object types.Object) (lines []string) {
	if !object.Exported() {
		return nil
	}
	short := types.RelativeTo(object.Pkg())
	if constant, ok := object.(*types.Const); ok {
		return []string{fmt.Sprint(types.ObjectString(object, short), " = ", constant.Val().ExactString())}
	}
	named, ok := object.Type().(*types.Named)
	if _, isType := object.(*types.TypeName); !isType || !ok {
		return []string{types.ObjectString(object, short)}
	}
	if structure, ok := named.Underlying().(*types.Struct); ok {
		lines = append(lines, "type "+object.Name()+" struct")
		for i := range structure.NumFields() {
			if field := structure.Field(i); field.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("field %s.%s %s %s", object.Name(), field.Name(), types.TypeString(field.Type(), short), structure.Tag(i))))
			}
		}
	} else {
		lines = append(lines, types.ObjectString(object, short))
	}
	for method := range named.Methods() {
		lines = append(lines, describe(method)...)
	}
	return lines
}
