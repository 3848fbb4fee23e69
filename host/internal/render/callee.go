package render

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const maxCallDepth = 8

// callOther runs another plugin for the calling one. The callee has an entry of its
// own in the cache, and its output is recorded as an answer in the caller's entry.
func (c *call) callOther(ctx context.Context, r opRequest) ([]byte, error) {
	what := "cannot call " + r.Plugin
	if c.depth == maxCallDepth {
		return wire.Refuse(abi.CodeLimit, fmt.Sprintf("%s: calls nest deeper than the limit of %d", what, maxCallDepth)), nil
	}
	callee, code, err := c.callee(ctx, r.Plugin)
	if err != nil {
		return c.refuse(code, what, err)
	}
	input, err := object.EncodeCall(r.Items, r.FunctionConfig)
	if err == nil {
		err = callee.plugin.CheckConfig(r.FunctionConfig)
	}
	if err != nil {
		return wire.Refuse(abi.CodeInvalid, what+": "+problem.Format(err)), nil
	}

	inner := &call{run: c.run, step: callee, caller: c, depth: c.depth + 1}
	err = inner.execute(ctx, input)
	if c.seen.add(inner.seen); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil { // a limit or a crash may not recur, so the caller must not ignore it
		return nil, fmt.Errorf("%s: %w", r.Plugin, inner.explain(err))
	}
	output, items, _, err := c.run.interpret(callee, inner.Result, nil)
	if err != nil {
		for _, refusal := range inner.refusals {
			c.refused(refusal)
		}
		inner.refusals = nil
		c.lacked = inner.lacked
		return json.Marshal(map[string]abi.Refusal{"error": {Code: abi.CodeFailed, Message: r.Plugin + ": " + problem.Format(inner.explain(err)), Cause: inner.lacked}})
	}
	if log := inner.log(); log != "" {
		c.remarks = append(c.remarks, r.Plugin+": "+log)
	}
	answer := struct {
		Items   json.RawMessage `json:"items,omitempty"`
		Results []abi.Result    `json:"results,omitempty"`
	}{Results: output.Results}
	if c.known != nil { // a reader passes on where each object came from
		if answer.Items, err = object.EncodeItems(Result{Items: items}.Objects()); err != nil {
			return nil, err
		}
	} else if output.HasItems() && callee.role != abi.RoleValidate {
		answer.Items = output.ItemsJSON()
	}
	return json.Marshal(answer)
}

// callee returns the step that a called plugin runs as, or the code of a refusal.
// It gets the grants that the caller's step lists. A built-in renderer's default grants go
// only to another built-in renderer.
func (c *call) callee(ctx context.Context, name string) (_ *step, code string, err error) {
	s := *c.step
	granted := slices.Contains(s.Call, name)
	if strings.HasSuffix(name, ".wasm") {
		if !path.IsAbs(name) {
			name = path.Join(c.run.Source.Target.Dir, name)
		}
		relative := files.Relative(c.run.Source.Target.Dir, name)
		if !s.trusted && !slices.ContainsFunc(s.Call, func(written string) bool { return path.Clean(written) == relative }) {
			return nil, abi.CodeDenied, grantHint("call", s.Call, relative)
		}
		var module []byte
		if module, err = c.view.ReadFile(name, files.MaxModule); err == nil {
			s.plugin, err = plugin.FromModule(strings.TrimSuffix(path.Base(name), ".wasm"), module)
		}
		if err == nil {
			s.plugin.Source = files.FromRoot(name)
			err = c.run.Trust.policy.CheckPlugin(s.plugin)
		}
	} else {
		if granted || s.trusted {
			s.plugin, err = c.run.find(ctx, name)
		}
		if err == nil && !granted && (!s.trusted || !s.plugin.BuiltIn) {
			return nil, abi.CodeDenied, grantHint("call", s.Call, name)
		}
	}
	if err != nil {
		return nil, abi.CodeUnavailable, err
	}

	s.Use, s.role = s.plugin.Module.Name, s.plugin.Descriptor.Role
	s.Judge = s.plugin.Descriptor.Judge
	s.limits = s.limits.AtMost(c.run.Trust.limitsOver(s.plugin.Limits))
	if s.trusted = s.trusted && isRenderer(s.plugin); !s.trusted {
		s.grant.Project, s.fetch.Implicit = false, false
	}
	return &s, "", nil
}
