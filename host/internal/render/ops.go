package render

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/configs"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// opRequest has the keys of all ops.
type opRequest struct {
	Op string `json:"op"`
	abi.Remote
	abi.Lookup                     // its Name also names a fact
	Continues      *abi.Lookup     `json:"continues"`
	Target         configs.Target  `json:"target"`
	Plugin         string          `json:"plugin"`
	Items          json.RawMessage `json:"items"`
	FunctionConfig json.RawMessage `json:"functionConfig"`
}

// request answers an op. An error ends the call, while a refusal goes to the plugin to handle.
func (c *call) request(ctx context.Context, text []byte) ([]byte, error) {
	var r opRequest
	if err := json.Unmarshal(text, &r); err != nil {
		return wire.Refuse(abi.CodeInvalid, err.Error()), nil
	}
	switch r.Op {
	case "fetch":
		return c.fetch(ctx, r.Remote)
	case "call":
		return c.callOther(ctx, r)
	case "facts":
		if r.Name == abi.FactSet || r.Name == abi.FactCluster || r.Name == abi.FactRevision {
			return c.setFact(ctx, r)
		}
		return c.fact(ctx, r.Name)
	case "render":
		if c.known != nil {
			return c.renderTarget(ctx, r.Target)
		}
	case "lookup":
		if c.known != nil {
			if c.lookups == nil {
				c.lookups = map[abi.Lookup]string{}
			}
			c.lookups[r.Lookup] = c.known.answer(r.Lookup)
			return []byte(c.lookups[r.Lookup]), nil
		}
		return c.lookUp(ctx, r.Lookup)
	}
	return wire.Refuse(abi.CodeUnsupported, "this host has no such op"), nil
}

// refuse tells the plugin only what it asked for. The cause may name this
// machine's files or a server's words, so that is for the user.
func (c *call) refuse(code, what string, cause error) ([]byte, error) {
	c.refused(&refusal{what, cause})
	c.lacked = code
	return wire.Refuse(code, what), nil
}

type refusal struct {
	what  string
	cause error
}

func (r *refusal) Unwrap() error { return r.cause }

func (r *refusal) Error() string { return r.what + ": " + r.cause.Error() }

// grantHint words the line that adds a value to a grant.
func grantHint(key string, granted []string, wanted string) error {
	var quoted []string
	for _, value := range append(slices.Clone(granted), wanted) {
		quoted = append(quoted, strconv.Quote(value))
	}
	return problem.Denied.New("it is not granted").Hint("give the step this line in plugins.toml:\n  %s = [%s]", key, strings.Join(quoted, ", "))
}

func (c *call) fetch(ctx context.Context, wanted abi.Remote) (_ []byte, err error) {
	what := "cannot fetch " + fetch.KeyOf(wanted).Describe()
	var fetched *fetch.Fetched
	follows := c.top().known != nil
	if c.run.Follow != nil {
		if dir, err := c.atHand(ctx, wanted); err != nil {
			return nil, &refusal{what, err}
		} else if dir != "" {
			return json.Marshal(map[string]string{"path": dir})
		}
	}
	// A delivery's sources are seldom pinned, so without a download no result would be found in the cache.
	c.timer.Without(func() { fetched, err = c.run.resolver.Get(ctx, wanted, c.step.fetch, c.replaying && !follows) })
	if follows && err != nil {
		err = c.run.explainSource(wanted, err)
	}
	switch {
	case errors.Is(err, problem.Denied):
		return c.refuse(abi.CodeDenied, what, err)
	case errors.Is(err, problem.Invalid):
		return c.refuse(abi.CodeInvalid, what, err)
	case errors.Is(err, remote.ErrChanged): // no plugin may ignore this
		return nil, &refusal{what, err}
	case err != nil:
		return c.refuse(abi.CodeUnavailable, what, err)
	case fetched.Pin.Missing:
		return wire.Refuse(abi.CodeNotFound, what+": there is no such file"), nil
	}
	c.lacked = ""
	// Drop earlier refusals of this URL: the plugin was only probing for a file or a repository.
	c.refusals = slices.DeleteFunc(c.refusals, func(earlier error) bool {
		told, ok := earlier.(*refusal)
		return ok && strings.HasPrefix(what+"/", told.what+"/")
	})
	return json.Marshal(map[string]string{"path": path.Join(c.view.Show(fetched.ID(), fetched.Files), fetched.Path)})
}
