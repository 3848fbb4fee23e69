package render

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// TracedStep is one step of a render, with the values of Secrets masked.
type TracedStep struct {
	Name   string // a relative path that is safe on every file system
	Role   abi.Role
	Input  abi.Format
	Judge  abi.Judge
	Config []byte // JSON, or nil
	// Given is what the step's selectors chose, and Result is what became of that.
	Given, Result []object.Object
	Findings      []Finding
	Log, Failure  string
}

type trace struct {
	mu    sync.Mutex
	steps []TracedStep
}

func newTrace(request Request) *trace {
	if !request.Trace {
		return nil
	}
	return new(trace)
}

// traceName turns "step 2 (helm)" into "2-helm".
func (s *step) traceName() string {
	return strings.Trim(regexp.MustCompile(`[^\w.]+`).ReplaceAllString(strings.TrimPrefix(s.label, object.StepPrefix), "-"), "-.")
}

func (t *trace) finish(r *run, s *step, outcome Result, err error) {
	if t == nil || r.Purpose > Print {
		return
	}
	traced := TracedStep{Name: path.Join(r.within, s.traceName()), Role: s.role, Input: s.Input, Judge: s.Judge, Config: s.config, Given: s.given, Findings: outcome.Findings, Log: s.log}
	if s.plugin != nil {
		outcome.Items = s.returned
	}
	switch traced.Result = outcome.Objects(); {
	case err != nil:
		traced.Result, traced.Failure = nil, problem.Format(err)
	case s.role == abi.RoleValidate || s.role == abi.RoleExpand:
		traced.Result = slices.Concat(s.given, traced.Result)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steps = append(t.steps, traced)
}

// masked is called once every Secret is known.
func (t *trace) masked(m *secret.Masker) []TracedStep {
	if t == nil {
		return nil
	}
	for i := range t.steps {
		s := &t.steps[i]
		s.Given, s.Result, s.Findings = m.MaskObjects(s.Given), m.MaskObjects(s.Result), slices.Clone(s.Findings)
		if s.Log, s.Failure = m.MaskMessage(s.Log), m.MaskMessage(s.Failure); s.Config != nil {
			s.Config = m.MaskObjects([]object.Object{{JSON: s.Config}})[0].JSON
		}
		for n, f := range s.Findings {
			s.Findings[n].Message, s.Findings[n].Field = m.MaskMessage(f.Message), m.Mask(f.Field)
		}
	}
	return t.steps
}
