package host

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/resource"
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

	// Revision is the commit that the project is checked out at, if git knows one.
	Revision string

	secrets *secret.Masker // all that was decrypted, also into objects of other kinds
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
	revision := make(chan string, 1)
	go func() { revision <- p.revision(ctx) }()
	secrets := new(secret.Masker)
	outcome, err := p.run(ctx, secrets)
	for _, log := range outcome.Logs {
		p.notify(log)
	}
	var findings []Finding
	for _, f := range outcome.Findings {
		findings = append(findings, Finding{Step: f.Step, Severity: f.Severity, Source: f.Source, Object: f.Object, Field: f.Field, Message: f.Message})
	}
	if err != nil {
		return nil, &RenderError{findings, err}
	}

	s := p.settings
	r := &Rendering{Findings: findings, Target: s.Target, ApplySet: s.ApplySet, Namespace: s.Namespace, Context: s.Context, Revision: <-revision, secrets: secrets}
	for _, object := range outcome.Objects() {
		r.Objects = append(r.Objects, Object(object))
	}
	return r, nil
}

func (p *Project) notify(text string) { p.source.notify(p.label + text) }

func (p *Project) run(ctx context.Context, secrets *secret.Masker) (_ pipeline.Outcome, err error) {
	s := p.source
	if s.lone != nil {
		objects, err := s.lone.objects(ctx, s.options.Decrypt && !s.options.NoDecrypt, secrets)
		return pipeline.Outcome{Items: pipeline.AsItems(objects)}, err
	}

	job := s.work.Job(p.pipeline)
	job.Notify, job.Masker, job.Facts.Node = p.notify, secrets, p.node.Facts
	if live := s.options.Namespaces; live != nil {
		job.Facts.Namespaces = func(ctx context.Context) (map[string]map[string]string, error) { return live(ctx, p.settings) }
	}
	if p.node.Config != nil {
		if job.Input, err = resource.Read("the config", p.node.Config); err != nil {
			return pipeline.Outcome{}, err
		}
	}
	return s.work.Run(ctx, job)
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

func (p *Project) revision(ctx context.Context) string {
	if p.source.work == nil {
		return ""
	}
	gitDir := filepath.Join(p.source.work.Files.Root(), ".git")
	if _, err := os.Stat(gitDir); err != nil {
		return ""
	}
	// With no git, or no commit yet, there is no revision.
	commit, _ := exec.CommandContext(ctx, "git", "--git-dir", gitDir, "rev-parse", "--verify", "--quiet", "HEAD").Output()
	return strings.TrimSpace(string(commit))
}
