package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/remote"
	"github.com/bulkhead/bulkhead/host/internal/sandbox/wire"
)

// request is the keys of all ops.
type request struct {
	Op string `json:"op"`
	abi.Remote
	Name           string          `json:"name"`
	Plugin         string          `json:"plugin"`
	Items          json.RawMessage `json:"items"`
	FunctionConfig json.RawMessage `json:"functionConfig"`
}

// request answers an op. An error ends the call, where a refusal is the plugin's to handle.
func (c *call) request(ctx context.Context, text []byte) ([]byte, error) {
	var r request
	if err := json.Unmarshal(text, &r); err != nil {
		return wire.Refuse(abi.CodeInvalid, err.Error()), nil
	}
	switch r.Op {
	case "fetch":
		return c.fetch(ctx, r.Remote)
	case "call":
		return c.callOther(ctx, r)
	case "facts":
		return c.fact(ctx, r.Name)
	}
	return wire.Refuse(abi.CodeUnsupported, "this host has no such op"), nil
}

// refuse tells the plugin only what it asked for. The cause may name this
// machine's files or a server's words, so that is for the user.
func (c *call) refuse(code, what string, cause error) ([]byte, error) {
	c.refused(&refusal{what, cause})
	return wire.Refuse(code, what), nil
}

type refusal struct {
	what  string
	cause error
}

func (r *refusal) Error() string { return r.what + ": " + r.cause.Error() }

// grantHint words the line that adds a value to a grant.
func grantHint(key string, granted []string, wanted string) error {
	var quoted []string
	for _, value := range append(slices.Clone(granted), wanted) {
		quoted = append(quoted, strconv.Quote(value))
	}
	return fmt.Errorf("it is not granted\nhint: give the step this line in plugins.toml:\n  %s = [%s]", key, strings.Join(quoted, ", "))
}

func (c *call) fetch(ctx context.Context, wanted abi.Remote) (_ []byte, err error) {
	what := "cannot fetch " + inputs.KeyOf(wanted).Describe()
	var fetched *inputs.Fetched
	c.timer.Without(func() { fetched, err = c.job.Inputs.Get(ctx, wanted, c.step.fetch, c.replaying) })
	_, denied := errors.AsType[*inputs.DeniedError](err)
	_, invalid := errors.AsType[inputs.InvalidError](err)
	switch {
	case denied:
		return c.refuse(abi.CodeDenied, what, err)
	case invalid:
		return c.refuse(abi.CodeInvalid, what, err)
	case errors.Is(err, remote.ErrChanged): // which no plugin may pass over
		return nil, &refusal{what, err}
	case err != nil:
		return c.refuse(abi.CodeUnavailable, what, err)
	case fetched.Pin.Missing:
		return wire.Refuse(abi.CodeNotFound, what+": there is no such file"), nil
	}
	// A plugin that could not tell a file's URL from a repository's has found out.
	c.refusals = slices.DeleteFunc(c.refusals, func(earlier error) bool {
		told, ok := earlier.(*refusal)
		return ok && strings.HasPrefix(what+"/", told.what+"/")
	})
	return json.Marshal(map[string]string{"path": path.Join(c.view.Show(fetched.ID(), fetched.Files), fetched.Path)})
}

// Facts are what a run knows of the place that it renders for.
type Facts struct {
	ClusterName string

	// Required is set for the validators of a policy.
	Required *abi.Required
	// Node is the JSON of a machine's facts. It makes the pipeline a node's.
	Node json.RawMessage

	// Namespaces is nil if there is no cluster to ask.
	Namespaces Namespaces
}

// Namespaces returns the labels of the live Namespaces, by name. It is given the destinations
// that the steps have stated so far.
type Namespaces func(context.Context, []abi.Destination) (map[string]map[string]string, error)

func (c *call) fact(ctx context.Context, name string) (_ []byte, err error) {
	what := "cannot learn the fact " + strconv.Quote(name)
	var value any
	switch j := c.job; {
	case name == abi.FactRequired:
		value = j.Facts.Required
	case !slices.Contains(manifest.Facts, name):
		return wire.Refuse(abi.CodeUnsupported, what+": this host has no such fact"), nil
	case !slices.Contains(c.step.Facts, name):
		return c.refuse(abi.CodeDenied, what, grantHint("facts", c.step.Facts, name))
	case name == abi.FactVars:
		value = j.Pipeline.Vars
	case name == abi.FactClusterName && j.Facts.ClusterName == "":
		err = errors.New("the cluster has no name\nhint: set cluster in the pipeline, or pass --cluster-name")
	case name == abi.FactClusterName:
		value, c.seen.clusterName = j.Facts.ClusterName, true
	case name == abi.FactNode && j.Facts.Node == nil:
		err = errors.New("this command renders for no node\nhint: use `bulkhead node plan`")
	case name == abi.FactNode:
		value = j.Facts.Node
	case j.Facts.Namespaces == nil:
		err = errors.New("this command asks no cluster\nhint: use diff or apply, or pass --namespaces with the output of `kubectl get namespaces -o yaml`")
	default:
		c.timer.Without(func() { value, err = j.namespaces(ctx) })
	}
	if err != nil {
		return c.refuse(abi.CodeUnavailable, what, err)
	}
	return json.Marshal(map[string]any{"value": value})
}

// namespaces asks once, so that all steps see the same.
func (j *Job) namespaces(ctx context.Context) (map[string]map[string]string, error) {
	j.live.Do(func() { j.live.labels, j.live.err = j.Facts.Namespaces(ctx, j.destinations) })
	return j.live.labels, j.live.err
}
