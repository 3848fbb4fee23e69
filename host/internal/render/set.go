package render

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Set is the set in a cluster that a render is for. Its methods are called from several goroutines.
type Set interface {
	Namespace() string
	Name() string
	Cluster() (abi.Cluster, error)
	// Revision may be given the name of a Helm release that the set continues.
	Revision(ctx context.Context, helm *abi.Lookup) (abi.Revision, error)
	Time() time.Time
	Seed() []byte
	// LookUp fails with an [Ungranted] for what is neither the set's own nor granted.
	LookUp(ctx context.Context, query abi.Lookup, granted func(object.ID) bool) ([]object.Object, error)
}

// Ungranted is the error of a lookup that needs a grant.
type Ungranted interface {
	error
	Wanted() (id object.ID, namespaced bool)
}

// set returns nil if the render is for no set. It connects when a step first needs the set.
func (c *call) set(ctx context.Context) (Set, error) {
	r := c.run
	if r.Facts.Set == nil {
		return nil, nil
	}
	c.timer.Without(func() {
		r.live.connecting.Do(func() { r.live.set, r.live.setErr = r.Facts.Set(ctx, r.result.Destination) })
	})
	return r.live.set, r.live.setErr
}

// setFact answers for the facts about the set. A cluster that does not answer ends the call, so that no
// plugin mistakes that for having no cluster.
func (c *call) setFact(ctx context.Context, request opRequest) ([]byte, error) {
	var value any
	r := c.run
	set, err := c.set(ctx)
	switch namespace := cmp.Or(r.Facts.Namespace, r.Pipeline.Namespace); {
	case err != nil:
	case set == nil && request.Name == abi.FactSet && namespace != "":
		value = abi.Set{Namespace: namespace, Name: r.Pipeline.ApplySet}
	case set == nil && request.Name == abi.FactRevision && r.Facts.Upgrade:
		value = abi.Revision{Number: 2}
	case set == nil:
		c.seen.revision = c.seen.revision || request.Name == abi.FactRevision
		return wire.Refuse(abi.CodeUnavailable, "this command asks no cluster"), nil
	case request.Name == abi.FactSet:
		value = abi.Set{Namespace: set.Namespace(), Name: set.Name()}
	case request.Name == abi.FactCluster:
		c.timer.Without(func() { value, err = set.Cluster() })
	default:
		if c.caller != nil || !c.step.plugin.BuiltIn { // another plugin could name any release, and read its Secrets
			request.Continues = nil
		}
		c.timer.Without(func() { value, err = set.Revision(ctx, request.Continues) })
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(map[string]any{"value": value})
}

func (c *call) lookUp(ctx context.Context, query abi.Lookup) ([]byte, error) {
	if query.APIVersion == "" || query.Kind == "" {
		return wire.Refuse(abi.CodeInvalid, "a lookup needs an apiVersion and a kind"), nil
	}
	set, err := c.set(ctx)
	if err != nil {
		return nil, err
	} else if set == nil {
		return wire.Refuse(abi.CodeUnavailable, "this command asks no cluster"), nil
	}
	var found []object.Object
	c.timer.Without(func() {
		found, err = set.LookUp(ctx, query, func(id object.ID) bool { return manifest.GrantsLookup(c.step.Lookup, id) })
	})
	what := "cannot look up " + object.ID{Kind: query.Kind, Namespace: query.Namespace, Name: cmp.Or(query.Name, "*")}.String()
	if ungranted, ok := errors.AsType[Ungranted](err); ok {
		wanted := manifest.LookupOf(ungranted.Wanted())
		if !c.step.Implicit {
			return c.refuse(abi.CodeDenied, what, grantHint("lookup", c.step.Lookup, wanted))
		}
		return c.refuse(abi.CodeDenied, what, problem.Wrap(err).CommandHint("pass --allow-lookup '%s' for a chart, or use a plugins.toml", wanted))
	} else if err != nil {
		return nil, &refusal{what, err}
	}
	c.run.secrets.Learn(found...)
	items := []json.RawMessage{}
	for _, obj := range found {
		items = append(items, obj.JSON)
	}
	return json.Marshal(map[string]any{"items": items})
}
