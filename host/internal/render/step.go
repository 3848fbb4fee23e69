package render

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/sops"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// runStep returns what a generator made, or the whole list as a transformer left it.
func (r *run) runStep(ctx context.Context, s *step, objects []object.Item) (Result, error) {
	if s.Package != "" {
		return r.runPackage(ctx, s)
	} else if s.plugin == nil {
		seen := &observed{byHost: true}
		defer r.keep(seen)
		read, err := r.readFiles(s, seen)
		r.secrets.Learn(read...)
		return Result{Items: asItems(read)}, err
	}

	if s.role == abi.RoleGenerate {
		objects = nil
	}
	selection, err := choose(objects, s.Selectors, s.Exclude)
	if err != nil {
		return Result{}, err
	}
	if s.role == abi.RoleValidate {
		selection.chosen = sops.StandIns(selection.chosen)
	}
	encode := object.EncodeInput
	if s.Input == abi.FormatYAML {
		encode = object.EncodeYAMLInput
	}
	input, err := encode(selection.chosen, s.config)
	if err != nil {
		return Result{}, err
	}
	call := &call{run: r, step: s}
	var items []object.Item
	var findings []Finding
	if err = call.execute(ctx, input); err == nil {
		_, items, findings, err = r.interpret(s, call.Result, selection.chosen)
	}
	if s.role == abi.RoleExpand {
		items = additions(selection.chosen, items)
	}
	s.given, s.returned, s.log = selection.chosen, items, call.log()
	if r.keep(call.seen); err != nil {
		r.learnUnparsed(call.seen)
		return Result{Findings: findings}, call.explain(err)
	}
	if call.seen.clusterName {
		r.noteClusters(selection.chosen)
	}

	if r.Facts.Node != nil && s.role != abi.RoleValidate {
		before := selection.chosen
		if s.role == abi.RoleExpand {
			before = nil
		}
		if err := checkWrites(s, before, items); err != nil {
			return Result{Findings: findings}, err
		}
	}

	outcome := Result{Items: items, Findings: findings}
	if s.role != abi.RoleExpand {
		outcome.Items = selection.merge(items)
	}
	if log := call.log(); log != "" {
		outcome.Logs = []string{s.label + ": " + text.Quoted(log)}
	}
	if s.Selectors != nil && len(objects) > 0 && len(selection.chosen) == 0 {
		outcome.Logs = append(outcome.Logs, s.label+": warning: its selectors choose no object; kinds and names must match exactly")
	}
	return outcome, nil
}

// additions returns what an expander made. It leaves out the items that were only passed on.
func additions(inputs []object.Object, items []object.Item) (added []object.Item) {
	for _, item := range items {
		if item.Input < 0 || !item.SameAs(inputs[item.Input]) {
			item.Input, item.PassedOn = -1, false
			added = append(added, item)
		}
	}
	return added
}

// interpret decides whether a plugin that ran to its end has succeeded.
func (r *run) interpret(s *step, result sandbox.Result, inputs []object.Object) (*object.Output, []object.Item, []Finding, error) {
	exited := fmt.Errorf("the plugin exited with status %d", result.Status)
	if err := r.checkValues(result.Stdout); err != nil {
		return nil, nil, nil, fmt.Errorf("the plugin's output: %w", err)
	}
	output, err := object.ParseOutput(result.Stdout)
	if err != nil {
		if result.Status != 0 {
			return nil, nil, nil, exited
		}
		return nil, nil, nil, err
	}

	if s.Input == abi.FormatYAML {
		output.KeepYAML()
	}
	if s.Judge == abi.JudgeExit && result.Status == 0 {
		output.Results = judgedByExit(output.Results)
	}
	// Even a step that failed may have returned Secrets, which its log may quote.
	items, itemsErr := output.Items(inputs, s.label)
	known := slices.Clone(inputs)
	for _, item := range items {
		r.secrets.Learn(item.Object)
		known = append(known, item.Object)
	}

	findings := locate(output.Results, s.label, known)
	switch {
	case slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity.Fails() }):
		return nil, nil, findings, describeFindings(findings)
	case result.Status != 0 && len(findings) > 0:
		return nil, nil, findings, errors.Join(exited, describeFindings(findings))
	case result.Status != 0:
		return nil, nil, nil, exited
	case s.role == abi.RoleValidate:
		return output, nil, findings, nil
	case itemsErr != nil:
		return nil, nil, nil, fmt.Errorf("in the output: %w", itemsErr)
	case len(inputs) > 0 && !output.HasItems() && s.role != abi.RoleExpand:
		return nil, nil, nil, problem.New("the output has no items, although the transformer was given %d", len(inputs)).
			Hint("a plugin must return the items that it keeps, or items: [] for none; if it only checks them, set role = \"validate\"")
	}
	return output, items, findings, nil
}

// judgedByExit lowers the severities in the results of a plugin that exited with 0, so that none fails the step.
func judgedByExit(results []abi.Result) []abi.Result {
	for i, result := range results {
		if result.Severity == "" {
			results[i].Severity = abi.SeverityInfo
		} else if result.Severity.Fails() {
			results[i].Severity = abi.SeverityWarning
		}
	}
	return results
}

// explain adds to a failure what only the host knows: the plugin's log, what it
// was refused, and the setting that would help.
func (c *call) explain(err error) error {
	if limit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		return problem.Wrap(err).Hint("raise it with %s, or with %s under [plugins.%s] in plugins.toml", problem.Setting("--plugin-"+limit.Setting), limit.Setting, c.step.Use)
	}
	message := err.Error()
	if log := c.log(); log != "" {
		message += "\n  | " + strings.ReplaceAll(log, "\n", "\n  | ")
		// Go refuses such a size itself, so it never meets the limit on memory.
		if strings.Contains(log, "panic: runtime error: makeslice: len out of range") {
			err = problem.Wrap(err).Hint("it asked for a list or a string of an impossible size; look for one in its input that grows without end")
		}
	}
	for _, refused := range c.refusals {
		switch told, _ := refused.(*refusal); {
		case strings.Contains(message, refused.Error()):
		case told != nil && strings.Contains(message, told.what): // the plugin has passed it on, without its cause
			message = strings.Replace(message, told.what, refused.Error(), 1)
		default:
			message += "\n" + refused.Error()
		}
	}
	return problem.Reword(message, append([]error{err}, c.refusals...)...)
}
