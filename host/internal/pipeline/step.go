package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/sops"
	"github.com/bulkhead/bulkhead/internal/text"
)

// runStep returns what a generator made, or the whole list as a transformer left it.
func (j *Job) runStep(ctx context.Context, s *step, objects []resource.Item) (Outcome, error) {
	if s.plugin == nil {
		seen := &observed{byHost: true}
		defer j.keep(seen)
		read, err := j.readFiles(s, seen)
		j.Masker.Learn(read...)
		return Outcome{Items: AsItems(read)}, err
	}

	if s.role == abi.RoleGenerate {
		objects = nil
	}
	selection, err := choose(objects, s.Selectors, s.Exclude)
	if err != nil {
		return Outcome{}, err
	}
	if s.role == abi.RoleValidate {
		selection.chosen = sops.StandIns(selection.chosen)
	}
	input, err := resource.EncodeInput(selection.chosen, s.config)
	if err != nil {
		return Outcome{}, err
	}
	call := &call{job: j, step: s}
	var items []resource.Item
	var findings []Finding
	if err = call.run(ctx, input); err == nil {
		_, items, findings, err = j.interpret(s, call.Result, selection.chosen)
	}
	if j.keep(call.seen); err != nil {
		j.learnUnparsed(call.seen)
		return Outcome{Findings: findings}, call.explain(err)
	}
	if call.seen.clusterName {
		j.noteClusters(selection.chosen)
	}

	if j.Facts.Node != nil && s.role != abi.RoleValidate {
		if err := checkWrites(s, selection.chosen, items); err != nil {
			return Outcome{Findings: findings}, err
		}
	}

	outcome := Outcome{Items: selection.merge(items), Findings: findings}
	if log := call.log(); log != "" {
		outcome.Logs = []string{s.label + ": " + text.Quoted(log)}
	}
	if s.Selectors != nil && len(objects) > 0 && len(selection.chosen) == 0 {
		outcome.Logs = append(outcome.Logs, s.label+": warning: its selectors choose no object; kinds and names must match exactly")
	}
	return outcome, nil
}

// interpret decides whether a plugin that ran to its end has succeeded.
func (j *Job) interpret(s *step, result sandbox.Result, inputs []resource.Object) (*resource.Output, []resource.Item, []Finding, error) {
	exited := fmt.Errorf("the plugin exited with status %d", result.Status)
	if err := j.checkValues(result.Stdout); err != nil {
		return nil, nil, nil, fmt.Errorf("the plugin's output: %w", err)
	}
	output, err := resource.ParseOutput(result.Stdout)
	if err != nil {
		if result.Status != 0 {
			return nil, nil, nil, exited
		}
		return nil, nil, nil, err
	}

	// Even a step that failed may have returned Secrets, which its log may quote.
	items, itemsErr := output.Items(inputs, s.label)
	known := slices.Clone(inputs)
	for _, item := range items {
		j.Masker.Learn(item.Object)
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
	case len(inputs) > 0 && !output.HasItems():
		return nil, nil, nil, fmt.Errorf("the output has no items, although the transformer was given %d\n"+
			"hint: a plugin must return the items that it keeps, or items: [] for none; if it only checks them, set role = \"validate\"", len(inputs))
	}
	return output, items, findings, nil
}

// explain adds to a failure what only the host knows: the plugin's log, what it
// was refused, and the setting that would help. Hints come last.
func (c *call) explain(err error) error {
	message, hints := splitHints(err.Error())
	if limit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		hint := fmt.Sprintf("raise it with --plugin-%s, or with %s under [plugins.%s] in plugins.toml", limit.Setting, limit.Setting, c.step.Use)
		return fmt.Errorf("%s\nhint: %s", message, hint)
	}
	if log := c.log(); log != "" {
		message += "\n  | " + strings.ReplaceAll(log, "\n", "\n  | ")
		// Go refuses such a size itself, so it never meets the limit on memory.
		if strings.Contains(log, "panic: runtime error: makeslice: len out of range") {
			hints += "\nhint: it asked for a list or a string of an impossible size; look for one in its input that grows without end"
		}
	}
	for _, refused := range c.refusals {
		cause, more := splitHints(refused.Error())
		told, _ := refused.(*refusal)
		switch {
		case strings.Contains(message, cause):
		case told != nil && strings.Contains(message, told.what): // the plugin has passed it on, without its cause
			message = strings.Replace(message, told.what, cause, 1)
		default:
			message += "\n" + cause
		}
		if !strings.Contains(hints, more) {
			hints += more
		}
	}
	return errors.New(message + hints)
}

func splitHints(text string) (message, hints string) {
	if i := strings.Index(text, "\nhint: "); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}
