package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox/wire"
)

const maxCallDepth = 8

// callOther runs a plugin for the one that asks. The callee has an entry of its
// own in the cache, and what it returns is an answer in the caller's.
func (c *call) callOther(ctx context.Context, r request) ([]byte, error) {
	what := "cannot call " + r.Plugin
	if c.depth == maxCallDepth {
		return wire.Refuse(abi.CodeLimit, fmt.Sprintf("%s: calls nest deeper than the limit of %d", what, maxCallDepth)), nil
	}
	callee, code, err := c.callee(r.Plugin)
	if err != nil {
		return c.refuse(code, what, err)
	}
	input, err := resource.EncodeCall(r.Items, r.FunctionConfig)
	if err == nil {
		err = callee.plugin.CheckConfig(r.FunctionConfig)
	}
	if err != nil {
		return wire.Refuse(abi.CodeInvalid, what+": "+err.Error()), nil
	}

	inner := &call{job: c.job, step: callee, caller: c, depth: c.depth + 1}
	err = inner.run(ctx, input)
	if c.seen.add(inner.seen); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil { // a limit or a crash, which a repeat may not meet, so no plugin may pass over it
		return nil, fmt.Errorf("%s: %w", r.Plugin, inner.explain(err))
	}
	output, _, _, err := c.job.interpret(callee, inner.Result, nil)
	if err != nil {
		for _, refusal := range inner.refusals {
			c.refused(refusal)
		}
		inner.refusals = nil
		return wire.Refuse(abi.CodeFailed, r.Plugin+": "+inner.explain(err).Error()), nil
	}
	if log := inner.log(); log != "" {
		c.remarks = append(c.remarks, r.Plugin+": "+log)
	}
	answer := struct {
		Items   json.RawMessage `json:"items,omitempty"`
		Results []abi.Result    `json:"results,omitempty"`
	}{Results: output.Results}
	if output.HasItems() && callee.role != abi.RoleValidate {
		answer.Items = output.ItemsJSON()
	}
	return json.Marshal(answer)
}

// callee returns the step that a called plugin runs as, or the code of a refusal.
// It has what the caller's step states. What a built-in renderer has unasked goes
// only to another one.
func (c *call) callee(name string) (_ *step, code string, err error) {
	s := *c.step
	granted := slices.Contains(s.Call, name)
	if strings.HasSuffix(name, ".wasm") {
		if !path.IsAbs(name) {
			name = path.Join(c.job.Dir, name)
		}
		relative := files.Relative(c.job.Dir, name)
		if !s.trusted && !slices.ContainsFunc(s.Call, func(written string) bool { return path.Clean(written) == relative }) {
			return nil, abi.CodeDenied, grantHint("call", s.Call, relative)
		}
		var module []byte
		if module, err = c.view.ReadFile(name, files.MaxModule); err == nil {
			s.plugin, err = plugin.FromModule(strings.TrimSuffix(path.Base(name), ".wasm"), module)
		}
		if err == nil {
			s.plugin.Source = files.FromRoot(name)
			err = c.job.Policy.CheckPlugin(s.plugin)
		}
	} else {
		if granted || s.trusted {
			s.plugin, err = c.job.find(name)
		}
		if err == nil && !granted && (!s.trusted || !s.plugin.BuiltIn) {
			return nil, abi.CodeDenied, grantHint("call", s.Call, name)
		}
	}
	if err != nil {
		return nil, abi.CodeUnavailable, err
	}

	s.Use, s.role = s.plugin.Module.Name, s.plugin.Descriptor.Role
	s.limits = s.limits.AtMost(c.job.limitsOf(s.plugin))
	if s.trusted = s.trusted && isRenderer(s.plugin); !s.trusted {
		s.grant.Project, s.fetch.Bare = false, false
	}
	return &s, "", nil
}

// find looks each plugin up once.
func (j *Job) find(name string) (*plugin.Plugin, error) {
	if found, ok := j.plugins.Load(name); ok {
		return found.(*plugin.Plugin), nil
	}
	p, err := j.Find(name)
	if err == nil {
		err = j.Policy.CheckPlugin(p)
	}
	if err == nil {
		j.plugins.Store(name, p)
	}
	return p, err
}
