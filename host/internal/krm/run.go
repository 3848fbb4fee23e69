package krm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
)

// Options are what the command line says.
type Options struct {
	Function
	Dir     string // the package's folder, if the caller does not tell
	Root    string
	Limits  sandbox.Limits
	NoCache bool
	Notify  func(string)
	Quiet   bool
	Facts   pipeline.Facts
}

// Run answers a ResourceList. If the function fails, the answer has the items as
// they came, and results that say why. It is nil only if the input is no list,
// so that a failure can never pass for an empty package.
func Run(ctx context.Context, input []byte, options Options) ([]byte, error) {
	l, err := decode(input)
	if err != nil {
		return nil, fmt.Errorf("standard input: %w\nhint: fn is run by kpt or kustomize; to see a target's objects, use `bulkhead render`", err)
	}
	items, results, failure := l.run(ctx, options)
	if failure != nil {
		items = nil
		for _, it := range l.items {
			items = append(items, it.node)
		}
		if !slices.ContainsFunc(results, func(r abi.Result) bool { return r.Severity.Fails() }) {
			results = append(results, abi.Result{Severity: abi.SeverityError, Message: failure.Error()})
		}
	}
	output, err := l.encode(items, results)
	if err != nil {
		return nil, err
	}
	return output, failure
}

func (l *list) run(ctx context.Context, options Options) ([]*yaml.Node, []abi.Result, error) {
	function, pluginConfig, err := options.withConfig(l)
	if err != nil {
		return nil, nil, err
	}
	var engine pipeline.Share
	defer engine.Release()
	t := &task{job: &pipeline.Job{Limits: options.Limits, Engine: &engine, NoCache: options.NoCache, Notify: options.Notify, Quiet: options.Quiet}}
	t.job.Inputs, t.job.Facts = &inputs.Resolver{}, options.Facts
	defer t.close()
	if err := t.prepare(function, pluginConfig, cmp.Or(options.Dir, l.packageDir(), "."), options.Root); err != nil {
		return nil, nil, err
	}

	x := l.divide(t)
	outcome, err := t.job.Run(ctx)
	for _, log := range outcome.Logs {
		options.Notify(log)
	}
	results := resultsOf(outcome.Findings)
	if err != nil {
		return nil, results, err
	}
	if found := t.job.FindCiphertext(ctx, outcome.Objects()); found != nil && !found.NamesOnly {
		return nil, results, fmt.Errorf("%w\nhint: fn never decrypts; keep encrypted values to the Secrets that carry them", found)
	}
	if t.unsure {
		if outcome.Items, err = x.inferRole(ctx, outcome); err != nil {
			return nil, results, err
		}
	}
	items, err := x.assemble(outcome.Items)
	return items, results, err
}

func resultsOf(findings []pipeline.Finding) (results []abi.Result) {
	for _, f := range findings {
		result := abi.Result{Message: f.Message, Severity: f.Severity, ResourceRef: f.Ref}
		if f.Severity.Fails() {
			result.Severity = abi.SeverityError // kyaml counts no other as a failure
		}
		if f.Field != "" {
			result.Field = &abi.Field{Path: f.Field}
		}
		if f.Source != "" && !strings.HasPrefix(f.Source, resource.StepPrefix) {
			result.File = &abi.File{Path: f.Source}
		}
		results = append(results, result)
	}
	return results
}

// exchange is the caller's items, by what the function is to do with them.
type exchange struct {
	list    *list
	task    *task
	mark    string              // the value of generatedBy for this function's output, or ""
	given   []int               // the positions of the job's input
	earlier map[resource.ID]int // of this function's output from its last run
	passed  []int               // of those that it leaves alone
}

// divide sets the job's input. The function's earlier output is no part of that:
// it is made anew, or a second run would transform it twice.
func (l *list) divide(t *task) *exchange {
	x := &exchange{list: l, task: t, earlier: map[resource.ID]int{}}
	generates := t.unsure || t.job.Generates()
	// kustomize keeps no output, and would only print the mark.
	if generates && l.settings.Annotations()["config.kubernetes.io/function"] == "" {
		x.mark = t.name
		if step := t.job.Pipeline.Steps[0]; step.FunctionConfig != nil { // one plugin may run twice in a package
			x.mark += fmt.Sprintf("-%.4x", sha256.Sum256(l.identity()))
		}
	}
	home := l.packageDir()
	for i, it := range l.items {
		switch {
		case x.mark != "" && it.marks[generatedBy] == x.mark && it.marks[packagePath] == home:
			x.earlier[it.object.ID()] = i
		case it.object.Kind == "" || it.isLocal() && !t.foreign:
			x.passed = append(x.passed, i)
		default:
			x.given, t.job.Input = append(x.given, i), append(t.job.Input, it.object)
		}
	}
	return x
}

// identity tells one use of a plugin from another, and outlasts an edit of its
// config: it is the config's name, and the path of a renderer's source.
func (l *list) identity() []byte {
	return fmt.Append(nil, l.settings.Name(), l.settings.Get("data", "path"), l.settings.Get("spec", "path"))
}

// assemble puts each object where the item that it comes from was, and new ones last.
func (x *exchange) assemble(items []resource.Item) ([]*yaml.Node, error) {
	placed := make([]*yaml.Node, len(x.list.items))
	for _, i := range x.passed {
		placed[i] = x.list.items[i].node
	}
	for _, item := range items {
		place, known := x.earlier[item.ID()]
		if item.Input >= 0 {
			place, known = x.given[item.Input], true
		}
		if !known || placed[place] != nil {
			node, err := item.Node(x.marksOfNew(item))
			if err != nil {
				return nil, err
			}
			placed = append(placed, node)
			continue
		}
		before := x.list.items[place]
		node, err := item.Node(before.marks)
		if err != nil {
			return nil, err
		}
		placed[place] = restore(before.node, node)
	}
	return slices.DeleteFunc(placed, func(node *yaml.Node) bool { return node == nil }), nil
}

func (x *exchange) marksOfNew(item resource.Item) map[string]string {
	marks := map[string]string{}
	if x.mark != "" && item.Input < 0 {
		marks[generatedBy] = x.mark
	}
	if x.task.foreign && item.Input < 0 && slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(item.Source)) {
		marks[abi.PathAnnotation], marks[legacyPath] = item.Source, item.Source
	}
	return marks
}
