package host

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/files"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/provenance"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/revision"
	"github.com/bulkhead/bulkhead/host/internal/secret"
	"github.com/bulkhead/bulkhead/host/internal/sops"
)

// Rendering is the result of a pipeline in which every step succeeded.
type Rendering struct {
	// Objects has no lists in it, and no two objects with one identity.
	Objects []Object

	// Findings are the steps' warnings and remarks.
	Findings []Finding

	// Target, ApplySet, Namespace and Context are the project's [Settings].
	Target, ApplySet, Namespace, Context string

	// Revision is the commit that the project is checked out at, if git knows one. It ends in "-dirty"
	// if the work tree has changes.
	Revision string
	// Origin names the project: its git remote, or else its place on disk. A prune that replaces all of
	// another origin's objects needs [ApplyOptions.AllowDeletes].
	Origin string
	// Destinations are the clusters that the steps said their objects are for.
	Destinations []abi.Destination

	noPrune    bool
	source     provenance.Source
	ciphertext *pipeline.CiphertextError
	secrets    *secret.Masker // all that was decrypted, also into objects of other kinds
}

// CheckDecrypted returns an error if objects were computed from values that were still encrypted, and
// so are wrong. An object that only carries its encrypted values along is no such object.
func (r *Rendering) CheckDecrypted() error {
	if r.ciphertext == nil || r.ciphertext.NamesOnly {
		return nil
	}
	return r.ciphertext
}

// Mask hides, in a text, the values of the rendering's Secrets and all that was decrypted for it.
func (r *Rendering) Mask(text string) string {
	if r.secrets == nil {
		return text
	}
	return r.secrets.Mask(text)
}

// RenderError is a render that failed.
type RenderError struct {
	// Findings are all that the steps said until then. The error's text has those of
	// the steps that failed.
	Findings []Finding

	cause error
}

func (e *RenderError) Error() string { return e.cause.Error() }

// Unwrap returns the cause.
func (e *RenderError) Unwrap() error { return e.cause }

// Object is one rendered resource.
type Object struct {
	APIVersion string
	Kind       string
	Namespace  string // as written: empty when the object names none
	Name       string

	// Source is the file that the object came from, as a path from the project
	// root, or else the step that made it.
	Source string

	// JSON is the whole object.
	JSON []byte
}

// IsEncrypted reports whether the object still has a value that SOPS has encrypted.
func (o Object) IsEncrypted() bool { return sops.IsEncrypted(resource.Object(o)) }

// Finding is something that a step had to say. Only Step, Severity and Message
// are always set.
type Finding struct {
	Step     string
	Severity abi.Severity
	Source   string // where the object came from
	Object   string // its kind, namespace and name
	Field    string
	Message  string
}

// String words the finding for a person.
func (f Finding) String() string {
	return f.Step + ": " + pipeline.Finding{Severity: f.Severity, Source: f.Source, Object: f.Object, Field: f.Field, Message: f.Message}.Describe()
}

// Render runs the project's pipeline. If any step fails there is no rendering,
// and a [RenderError] says which step, why, and what to do. Cancelling the context
// kills the plugins that are running.
func (p *Project) Render(ctx context.Context) (*Rendering, error) {
	s := p.settings
	r := &Rendering{
		Target: s.Target, ApplySet: s.ApplySet, Namespace: s.Namespace, Context: s.Context,
		secrets: new(secret.Masker), noPrune: s.Konfiguration != nil && !s.Konfiguration.Prune,
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	var edited bool
	var untracked []string
	if work := p.source.work; work != nil {
		asking.Go(func() {
			if r.Revision = revision.Head(ctx, work.Files.Root()); r.Revision != "" && !p.source.options.PrintOnly {
				edited, untracked = revision.Changes(ctx, work.Files.Root())
			}
		})
	}
	if !p.source.options.PrintOnly {
		asking.Go(func() { r.Origin = p.source.origin(ctx) })
	}
	outcome, err := p.run(ctx, r)
	for _, log := range outcome.Logs {
		p.notify(log)
	}
	for _, f := range outcome.Findings {
		r.Findings = append(r.Findings, Finding{Step: f.Step, Severity: f.Severity, Source: f.Source, Object: f.Object, Field: f.Field, Message: f.Message})
	}
	if err != nil {
		return nil, &RenderError{r.Findings, err}
	}
	if asking.Wait(); len(untracked) > 0 { // one that the render has not read is no change to the source
		used := p.source.work.Files.Used()
		edited = slices.ContainsFunc(untracked, func(name string) bool { return used[name] == files.Read })
	}
	if edited {
		r.Revision += "-dirty"
	}
	r.Destinations = outcome.Destinations
	for _, object := range outcome.Objects() {
		r.Objects = append(r.Objects, Object(object))
	}
	return r, nil
}

func (p *Project) notify(text string) { p.source.notify(p.label + text) }

// run fills in what a rendering keeps to itself.
func (p *Project) run(ctx context.Context, r *Rendering) (_ pipeline.Outcome, err error) {
	s := p.source
	if s.lone != nil {
		r.source.Decrypted = s.options.Decrypt && !s.options.NoDecrypt
		objects, err := s.lone.objects(ctx, r.source.Decrypted, r.secrets)
		return pipeline.Outcome{Items: pipeline.AsItems(objects)}, err
	}
	job := s.work.Job(p.pipeline)
	job.Notify, job.Masker, job.Facts.Node = p.notify, r.secrets, p.node.Facts
	if live := s.options.Namespaces; live != nil {
		job.Facts.Namespaces = func(ctx context.Context, destinations []abi.Destination) (map[string]map[string]string, error) {
			settings := p.settings
			settings.Destinations = destinations
			return live(ctx, settings)
		}
	}
	if p.node.Config != nil {
		if job.Input, err = resource.Read("the config", p.node.Config); err != nil {
			return pipeline.Outcome{}, err
		}
	}
	outcome, err := s.work.Run(ctx, job)
	if err == nil && !s.options.PrintOnly {
		r.source, r.ciphertext = s.work.Source(job), job.FindCiphertext(ctx, outcome.Objects())
		err = context.Cause(ctx)
	}
	return outcome, err
}

// objects gives up on a stream that is still open when the context ends.
func (l *loneFile) objects(ctx context.Context, decrypt bool, secrets *secret.Masker) ([]resource.Object, error) {
	ready := make(chan struct{})
	go func() {
		_, _ = l.read() // the call below gets the same result
		close(ready)
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-ready:
	}
	data, err := l.read()
	if err == nil && decrypt {
		data, err = new(sops.Keyring).Decrypt(l.name, data, secrets.LearnValues)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", l.source, err)
	}
	objects, err := resource.Read(l.source, data)
	if err != nil {
		return nil, err
	}
	return objects, pipeline.CheckUnique(pipeline.AsItems(objects), "")
}

func (s *source) origin(ctx context.Context) string {
	if s.work != nil {
		return s.work.Origin(ctx)
	}
	root, err := files.FindRoot(s.lone.dir)
	if err != nil {
		root, _ = filepath.Abs(s.lone.dir) // with no current folder, it claims none
	}
	return cmp.Or(revision.Remote(ctx, root), root)
}
