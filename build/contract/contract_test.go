// Package contract holds the tests of the module as a whole: which way its
// imports run, and what it links.
package contract

import (
	"bytes"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
)

const module = "github.com/bulkhead/bulkhead/"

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
		"cmd":      {"cmd", "agent", "host", "internal"},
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
			if imported == "./internal/configs" && top(p[0]) == "plugins" {
				continue
			}
			if ours && !slices.Contains(mayImport[top(p[0])], top(imported)) || top(p[0]) == "abi" && !ours && !standard {
				t.Errorf("%s imports %s", p[0], imported)
			}
		}
	}
}

// hostOrder lists the host's folders. Each may import only those after it, and its own subfolders.
// Among the subfolders of one that is listed alone, any order goes.
var hostOrder = strings.Fields(`
	cli  .  internal/controller  internal/command  internal/konfiguration  internal/release  internal/cluster
	internal/render  internal/render/source  internal/render/fetch  internal/render/policy  internal/render/plugin
	internal/render/fetch/remote 	internal/render/cache  internal/render/project  internal/render/builtin  internal/render/sandbox
	internal/object`)

func TestTheHostsFoldersImportInOrder(t *testing.T) {
	rank := func(name string) int {
		for name = path.Join(".", strings.TrimPrefix(name, "./host")); ; name = path.Dir(name) {
			if i := slices.Index(hostOrder, name); i >= 0 {
				return i
			} else if name == "internal" {
				t.Fatal("a folder in host/internal has no place in hostOrder")
			}
		}
	}
	for _, p := range list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./host/...") {
		for _, imported := range p[1:] {
			backwards := strings.HasPrefix(imported, "./host") && rank(imported) < rank(p[0])
			// The two halves meet only in the objects.
			across := strings.HasPrefix(p[0], "./host/internal/cluster") && strings.HasPrefix(imported, "./host/internal/render")
			if backwards || across {
				t.Errorf("%s imports %s", p[0], imported)
			}
		}
	}
}

func TestAProgramThatImportsHostLinksNoController(t *testing.T) {
	for _, p := range list(t, "-deps", "./host") {
		if strings.HasPrefix(p[0], "sigs.k8s.io/controller-runtime") {
			t.Errorf("it links %s", p[0])
		}
	}
}

// A hint in a string would be lost to the controller, which names fields in place of flags.
func TestHintsAreMadeWithPackageProblem(t *testing.T) {
	for _, p := range list(t, "-f", `{{.Dir}} {{join .GoFiles " "}}`, "./host/...", "./agent/...", "./internal/...") {
		for _, name := range p[1:] {
			if source, err := os.ReadFile(filepath.Join(p[0], name)); err != nil || bytes.Contains(source, []byte(`\nhint:`)) && filepath.Base(p[0]) != "problem" {
				t.Errorf("%s in %s spells out a hint (%v)", name, p[0], err)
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
