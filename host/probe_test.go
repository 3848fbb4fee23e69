package host_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host"
)

// probed is a project, with the plugin of testdata/plugins/probe, in a folder
// that also holds a file that no plugin may read.
type probed struct {
	t        *testing.T
	renderer *testenv.Renderer
	root     string
	options  host.Options
}

func newProbed(t *testing.T, files map[string]string) *probed {
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := &probed{t: t, renderer: testenv.NewRenderer(t), root: filepath.Join(base, "project")}
	p.options = host.Options{Root: p.root, NoCache: true}
	p.write(map[string]string{"../outside/secret": "leaked", "probe.wasm": string(testenv.Plugin(t, "testdata/plugins/probe"))})
	p.write(files)
	return p
}

func (p *probed) write(files map[string]string) { testenv.Write(p.t, p.root, files) }

// probeStep returns a step of the probe. settings are lines of TOML.
func probeStep(role, settings string, actions ...string) string {
	encoded, _ := json.Marshal(append([]string{}, actions...))
	return fmt.Sprintf("[[pipelines.p.steps]]\nuse = 'probe'\nrole = '%s'\nconfig.do = %s\n%s\n", role, encoded, settings)
}

const probeHeader = "version = 1\n[plugins.probe]\nsource = 'probe.wasm'\n"

func (p *probed) render(rest ...string) (*host.Rendering, error) {
	p.write(map[string]string{"plugins.toml": probeHeader + strings.Join(rest, "\n")})
	return p.renderer.Render(p.root, p.options)
}

// ask returns what each action gave.
func (p *probed) ask(settings string, actions ...string) []string {
	p.t.Helper()
	rendering, err := p.render(probeStep("generate", settings, actions...))
	if err != nil {
		p.t.Fatal(err)
	}
	var answers []string
	for _, finding := range rendering.Findings {
		answers = append(answers, finding.Message)
	}
	return answers
}

// expect takes pairs of an action and what it must give.
func (p *probed) expect(settings string, pairs ...string) {
	p.t.Helper()
	var actions []string
	for i := 0; i < len(pairs); i += 2 {
		actions = append(actions, pairs[i])
	}
	for i, got := range p.ask(settings, actions...) {
		if want := pairs[2*i+1]; got != want {
			p.t.Errorf("%s: got %q, want %q", actions[i], got, want)
		}
	}
}

func wantRenderError(t *testing.T, rendering *host.Rendering, err error, wants ...string) {
	t.Helper()
	if err == nil || rendering != nil {
		t.Fatalf("got a rendering, want an error with %q", wants)
	}
	for _, want := range wants {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q:\n%v", want, err)
		}
	}
}
