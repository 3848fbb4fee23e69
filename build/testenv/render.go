package testenv

import (
	"os"
	"testing"

	"github.com/bulkhead/bulkhead/host"
)

// Renderer renders with the shared compiled modules. It keeps workers alive
// until its test ends, which spares loading a module for every case.
type Renderer struct {
	t    testing.TB
	held *host.Project
}

// NewRenderer returns a renderer for one test, which must not be parallel.
func NewRenderer(t testing.TB) *Renderer {
	t.Setenv("BULKHEAD_CACHE_DIR", CacheDir)
	return &Renderer{t: t}
}

// Render renders a target.
func (r *Renderer) Render(target string, options host.Options) (*host.Rendering, error) {
	project, err := host.Open(target, options)
	if err != nil {
		return nil, err
	}
	if r.held == nil {
		r.held = project
		r.t.Cleanup(project.Close)
	} else {
		defer project.Close()
	}
	return project.Render(r.t.Context())
}

// Files writes the files to a new project, and renders its root with no cache.
func (r *Renderer) Files(files map[string]string) (*host.Rendering, error) {
	dir, err := os.MkdirTemp("", "bulkhead-project-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	Write(r.t, dir, files)
	return r.Render(dir, host.Options{Root: dir, NoCache: true})
}

// YAML prints what Render or Files returned.
func YAML(rendering *host.Rendering, err error) (string, error) {
	if err != nil {
		return "", err
	}
	printed, err := rendering.YAML()
	return string(printed), err
}
