package host

import (
	"cmp"
	"context"
	"fmt"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/host/internal/object/sops"
	"github.com/bulkhead/bulkhead/host/internal/release"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Rendering is the result of a pipeline in which every step succeeded.
type Rendering struct {
	// Objects has no lists in it, and no two objects with one identity.
	Objects []Object
	// Findings are the steps' warnings and remarks.
	Findings []Finding
	// ApplySet, Namespace and Context come from the pipeline, and may be empty.
	ApplySet, Namespace, Context string
	// Revision is the commit that the project is checked out at, if git knows one. It ends in "-dirty"
	// if the work tree has changes.
	Revision string
	// Origin names the project: its git remote, or else its path.
	Origin string

	record provenance.Record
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

// Finding is something that a step had to say. Only Step, Severity and Message are always set.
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
	return render.Finding{Step: f.Step, Severity: f.Severity, Source: f.Source, Object: f.Object, Field: f.Field, Message: f.Message}.String()
}

// Render runs the project's pipeline. If any step fails there is no rendering, and the error says
// which step, why, and what to do. Cancelling the context kills the plugins that are running.
func (p *Project) Render(ctx context.Context) (*Rendering, error) {
	return p.rendering(shared.Render(ctx, p.request))
}

// RenderFor renders as `bulkhead apply` does, for a set that is then applied with the same options. Charts are
// releases: they see the cluster, and their random values stay the same between applies. If the set
// changes in between, the apply fails with [ErrTransient].
func (p *Project) RenderFor(ctx context.Context, c *Cluster, set Set, options ApplyOptions) (*Rendering, error) {
	place := release.Place{Connect: func(provenance.Destination) (cluster.Site, error) {
		return cluster.Site{Client: c.client, Set: inventory.Set(set), Adopt: options.Adopt}, nil
	}}
	request := p.request
	request.Facts.Namespace = set.Namespace
	return p.rendering(place.Render(ctx, &shared, request))
}

func (p *Project) rendering(result render.Result, err error) (*Rendering, error) {
	for _, log := range result.Logs {
		p.request.Notify(log)
	}
	if err != nil {
		return nil, problem.Public(err)
	}
	to := result.Destination
	r := &Rendering{ApplySet: to.ApplySet, Namespace: to.Namespace, Context: to.Context, Revision: result.Revision, Origin: result.Origin, record: result.Record}
	for _, item := range result.Items {
		r.Objects = append(r.Objects, Object{item.APIVersion, item.Kind, item.Namespace, item.Name, item.Source, item.JSON})
	}
	for _, f := range result.Findings {
		r.Findings = append(r.Findings, Finding{f.Step, f.Severity, f.Source, f.Object, f.Field, f.Message})
	}
	return r, nil
}

func (r *Rendering) objects() []object.Object {
	objects := make([]object.Object, len(r.Objects))
	for i, o := range r.Objects {
		objects[i] = object.Object{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Source: o.Source, JSON: o.JSON}
	}
	return objects
}

// YAML returns the objects as a stream of documents. For a kustomization, these
// are the bytes of `kustomize build`.
func (r *Rendering) YAML() ([]byte, error) { return object.PrintYAML(r.objects()) }

// CheckDecrypted returns an error if an object still has a value that SOPS has encrypted, or was computed from one.
func (r *Rendering) CheckDecrypted() error {
	for _, o := range r.objects() {
		if sops.IsEncrypted(o) {
			return fmt.Errorf("%s: %s %s is still encrypted with SOPS", o.Source, o.Kind, o.Name)
		}
	}
	return r.record.CheckWritable()
}

// Mask hides, in a text, the values of the rendering's Secrets and all that was decrypted for it.
func (r *Rendering) Mask(text string) string {
	return cmp.Or(r.record.Secrets, new(secret.Masker)).Mask(text)
}
