package host

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/resource"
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
}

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
// and the error says which step, why, and what to do. Cancelling the context
// kills the plugins that are running.
func (p *Project) Render(ctx context.Context) (*Rendering, error) {
	revision := make(chan string, 1)
	go func() { revision <- p.revision(ctx) }()
	outcome, err := p.run(ctx)
	for _, log := range outcome.Logs {
		p.notify(log)
	}
	if err != nil {
		return nil, err
	}

	s := p.settings
	r := &Rendering{Target: s.Target, ApplySet: s.ApplySet, Namespace: s.Namespace, Context: s.Context, Revision: <-revision}
	for _, object := range outcome.Objects() {
		r.Objects = append(r.Objects, Object(object))
	}
	for _, f := range outcome.Findings {
		r.Findings = append(r.Findings, Finding{Step: f.Step, Severity: f.Severity, Source: f.Source, Object: f.Object, Field: f.Field, Message: f.Message})
	}
	return r, nil
}

func (p *Project) run(ctx context.Context) (pipeline.Outcome, error) {
	if p.lone != nil {
		objects, err := p.lone.objects(ctx)
		return pipeline.Outcome{Items: pipeline.AsItems(objects)}, err
	}

	job := &pipeline.Job{
		Project: p.files, Dir: p.dir, Pipeline: p.pipeline, Find: p.plugins.Find, Limits: p.limits(),
		Engine: &p.engine, NoCache: p.options.NoCache, Notify: p.notify,
		Inputs: &inputs.Resolver{Lock: p.plugins.Lock, Allowed: p.allowed, Arguments: p.arguments, Notify: p.notify},
		Facts:  pipeline.Facts{ClusterName: p.options.ClusterName, Namespaces: p.options.Namespaces, Node: p.node.Facts},
	}
	if p.node.Config != nil {
		var err error
		if job.Input, err = resource.Read("the config", p.node.Config); err != nil {
			return pipeline.Outcome{}, err
		}
	}
	return job.Run(ctx)
}

// objects gives up on a stream that is still open when the context ends.
func (l *loneFile) objects(ctx context.Context) ([]resource.Object, error) {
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
	if p.files == nil {
		return ""
	}
	gitDir := filepath.Join(p.files.Root(), ".git")
	if _, err := os.Stat(gitDir); err != nil {
		return ""
	}
	// With no git, or no commit yet, there is no revision.
	commit, _ := exec.CommandContext(ctx, "git", "--git-dir", gitDir, "rev-parse", "--verify", "--quiet", "HEAD").Output()
	return strings.TrimSpace(string(commit))
}
