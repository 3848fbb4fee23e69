// Package workspace opens a target with all that surrounds it: its files, now or at a
// revision, its plugins, and the policy that it is held to.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/address"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/policy"
	"github.com/bulkhead/bulkhead/host/internal/revision"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/target"
)

// Options are what a command line says of a target.
type Options struct {
	target.Options
	Root   string
	Mounts []string

	// Konfiguration, if set, says what to render. The target is then its source.
	Konfiguration *konfiguration.Konfiguration

	Policy string // its file, on disk

	// OperatorLimits are the controller's, which hold for a policy's own validators too.
	OperatorLimits sandbox.Limits

	// Base is the revision that the checkout is a change to. Nothing is then decrypted,
	// and a policy within the project is read from there.
	Base string
	// AllowRead are places on disk that git ignores, and that a change may read all the same.
	AllowRead []string
	// Namespace, if set, is the set's, in place of the pipeline's.
	Namespace   string
	NoDecrypt   bool
	NoCache     bool
	Limits      sandbox.Limits
	AllowFetch  []string
	ClusterName string
	Notify      func(string)
}

// Workspace is an opened target. It is safe for concurrent use.
type Workspace struct {
	Options
	Files    *files.Project
	Target   target.Target
	Manifest *manifest.Manifest
	Catalog  plugin.Catalog
	Rules    *policy.Policy // nil if there is none, and at the base
	name     string
	allowed  []address.Address
	change   *revision.Change // if there is a Base
	atBase   bool
	ceiling  sandbox.Limits
	engine   pipeline.Share

	// The files of the policy's validators, and its folder among them.
	required    *files.Project
	requiredDir string
}

// ErrNoTarget means that the target is not there.
var ErrNoTarget = errors.New("there is no such file or folder")

// Open opens a target as it is now. With a Base, use [OpenChange].
func Open(ctx context.Context, name string, options Options) (*Workspace, error) {
	return open(ctx, &Workspace{Options: options, name: name})
}

func open(ctx context.Context, w *Workspace) (_ *Workspace, err error) {
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	if w.allowed, err = address.ParsePrefixes(w.AllowFetch); err != nil {
		return nil, fmt.Errorf("--allow-fetch %w", err)
	}
	if w.Files == nil {
		if w.Files, err = openFiles(w.name, w.Options); err != nil {
			return nil, err
		}
	}
	if err := w.readPolicy(ctx); err != nil {
		return nil, fmt.Errorf("the policy %s: %w", w.Policy, err)
	}
	if w.Konfiguration != nil {
		return w, w.loadKonfiguration()
	}
	if w.Target, err = target.Identify(w.Files, w.name); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("cannot open %s: %w\nhint: a target is a folder or a file", w.name, ErrNoTarget)
	} else if err != nil {
		return nil, err
	}
	if w.atBase && w.Target.Kind != target.Manifest { // the change may add the manifest that these are for
		w.Pipeline, w.Vars = "", nil
	}
	if w.Manifest, w.Catalog, err = w.Target.Load(w.Files, w.Options.Options); err != nil {
		return nil, err
	}
	if w.Base == "" { // or else a variable may be known to one side alone
		err = w.inManifest(w.Manifest.CheckGiven(w.Vars))
	}
	return w, err
}

func openFiles(name string, options Options) (*files.Project, error) {
	present := name // a change may have removed the target
	for _, err := os.Stat(present); err != nil && present != filepath.Dir(present); _, err = os.Stat(present) {
		present = filepath.Dir(present)
	}
	return target.Open(present, options.Root, options.Mounts)
}

// Close releases the files, and the sandbox's workers unless others need them.
func (w *Workspace) Close() {
	w.engine.Release()
	for _, project := range []*files.Project{w.Files, w.required} {
		if project != nil {
			project.Close()
		}
	}
}

func (w *Workspace) inManifest(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", files.FromRoot(w.Target.Path), err)
}

// Choose returns the named pipeline, or the only one.
func (w *Workspace) Choose(name string) (manifest.Pipeline, error) {
	if w.Konfiguration != nil {
		return w.chooseForKonfiguration()
	}
	p, err := w.Manifest.Pipeline(name, w.Vars)
	return p, w.inManifest(err)
}

// ChooseAll returns the pipelines that match any of the patterns, or all if there is none, each
// after those that it needs. A pattern that matches nothing is an error.
func (w *Workspace) ChooseAll(patterns ...string) ([]manifest.Pipeline, error) {
	if w.Konfiguration != nil {
		p, err := w.chooseForKonfiguration()
		return []manifest.Pipeline{p}, err
	}
	for _, pattern := range append(slices.Clone(patterns), "") {
		if names, err := w.Manifest.Ordered(pattern); err != nil {
			return nil, fmt.Errorf("-p %s: %w", pattern, err)
		} else if len(names) == 0 {
			_, err = w.Choose(cmp.Or(pattern, "*"))
			return nil, err
		}
	}
	names, err := w.Manifest.Ordered(patterns...)
	pipelines := make([]manifest.Pipeline, len(names))
	for i, name := range names {
		if pipelines[i], err = w.Choose(name); err != nil {
			return nil, err
		}
	}
	return pipelines, err
}

// Resolver returns what serves a run's remote inputs.
func (w *Workspace) Resolver() *inputs.Resolver {
	r := &inputs.Resolver{Lock: w.Catalog.Lock, Allowed: w.allowed, Arguments: w.Arguments(w.name, w.Root), Notify: w.Notify}
	if w.atBase {
		r.Base = w.Base
	}
	return r
}

// Job returns a run of a pipeline, which the caller may adjust.
func (w *Workspace) Job(p manifest.Pipeline) *pipeline.Job {
	return &pipeline.Job{
		Project: w.Files, Dir: w.Target.Dir, Pipeline: p, Find: w.Catalog.Find, Inputs: w.Resolver(),
		Policy: w.Rules, Limits: w.Limits, Ceiling: w.ceiling, Facts: pipeline.Facts{ClusterName: w.ClusterName},
		Decrypt: p.Decrypt && !w.NoDecrypt && w.Base == "", SkipValidators: w.atBase,
		Engine: &w.engine, NoCache: w.NoCache, Notify: w.Notify,
	}
}
