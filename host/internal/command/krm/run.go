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
	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Options are what the command line says.
type Options struct {
	render.Function
	Target command.Options
	Dir    string // the package's folder, if the caller does not tell
	Quiet  bool
}

// Run answers a ResourceList. If the function fails, the answer has the items as
// they came, and results that say why. It is nil only if the input is no list,
// so that a failure can never pass for an empty package.
func Run(ctx context.Context, input []byte, options Options) ([]byte, error) {
	l, err := decode(input)
	if err != nil {
		return nil, problem.New("standard input: %w", err).Hint("fn is run by kpt or kustomize; to see a target's objects, use `bulkhead render`")
	}
	items, results, failure := l.run(ctx, options)
	if failure != nil {
		items = nil
		for _, it := range l.items {
			items = append(items, it.node)
		}
		if !slices.ContainsFunc(results, func(r abi.Result) bool { return r.Severity.Fails() }) {
			results = append(results, abi.Result{Severity: abi.SeverityError, Message: problem.Format(failure)})
		}
	}
	output, err := l.encode(items, results)
	if err != nil {
		return nil, err
	}
	return output, failure
}

func (l *list) run(ctx context.Context, options Options) ([]*yaml.Node, []abi.Result, error) {
	function, pluginConfig, err := options.WithConfig(l.config)
	if err != nil {
		return nil, nil, err
	}
	t := new(task)
	defer t.close()
	options.Target.Grants.Decrypt = false
	if t.request, err = options.Target.Request(ctx, &t.source); err != nil {
		return nil, nil, err
	}
	t.request.Purpose, t.request.Quiet, t.request.Facts.Seed = render.Write, options.Quiet, render.NewSeed()
	if err := t.prepare(function, pluginConfig, cmp.Or(options.Dir, l.packageDir(), "."), options.Target.Source.Root); err != nil {
		return nil, nil, err
	}
	x := l.divide(t)
	outcome, err := t.runtime.Render(ctx, t.request)
	for _, log := range outcome.Logs {
		t.request.Notify(log)
	}
	results := resultsOf(outcome.Findings)
	if err != nil {
		return nil, results, err
	}
	if err := outcome.CheckWritable(); err != nil {
		return nil, results, problem.Wrap(err).Hint("fn never decrypts; keep encrypted values to the Secrets that carry them")
	}
	if t.unsure {
		if outcome.Items, err = x.inferRole(ctx, outcome); err != nil {
			return nil, results, err
		}
	}
	items, err := x.assemble(outcome.Items)
	return items, results, err
}

func resultsOf(findings []render.Finding) (results []abi.Result) {
	for _, f := range findings {
		result := abi.Result{Message: f.Message, Severity: f.Severity, ResourceRef: f.Ref}
		if f.Severity.Fails() {
			result.Severity = abi.SeverityError // kyaml counts no other as a failure
		}
		if f.Field != "" {
			result.Field = &abi.Field{Path: f.Field}
		}
		if f.Source != "" && !strings.HasPrefix(f.Source, object.StepPrefix) {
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
	mark    string            // the value of generatedBy for this function's output, or ""
	given   []int             // the positions of the request's input
	earlier map[object.ID]int // the positions of this function's output from its last run
	passed  []int             // the positions of the items that it leaves alone
}

// divide sets the request's input. The function's earlier output is no part of that:
// it is made anew, or a second run would transform it twice.
func (l *list) divide(t *task) *exchange {
	x := &exchange{list: l, task: t, earlier: map[object.ID]int{}}
	generates := t.unsure || t.generates()
	// kustomize keeps no output, and would only print the mark.
	if generates && l.settings.Annotations()["config.kubernetes.io/function"] == "" {
		x.mark = t.name
		if step := t.request.Pipeline.Steps[0]; step.FunctionConfig != nil { // one plugin may run twice in a package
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
			x.given, t.request.Input = append(x.given, i), append(t.request.Input, it.object)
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
func (x *exchange) assemble(items []object.Item) ([]*yaml.Node, error) {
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
			node, err := item.WrittenNode(x.marksOfNew(item))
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
		if item.Written == nil || item.Written == before.node {
			placed[place] = object.Restore(before.node, node)
		} else if placed[place], err = item.WrittenNode(before.marks); err != nil { // the plugin has had its say on the comments
			return nil, err
		}
	}
	return slices.DeleteFunc(placed, func(node *yaml.Node) bool { return node == nil }), nil
}

func (x *exchange) marksOfNew(item object.Item) map[string]string {
	marks := map[string]string{}
	if x.mark != "" && item.Input < 0 {
		marks[generatedBy] = x.mark
	}
	if x.task.foreign && item.Input < 0 && slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(item.Source)) {
		marks[abi.PathAnnotation], marks[legacyPath] = item.Source, item.Source
	}
	return marks
}
