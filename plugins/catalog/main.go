// The catalog module is the common functions of kpt's catalog. Its arguments are a function's name
// and the tag of its image.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/plugins/internal/yamltree"
)

// functions lists, oldest first, the releases at which each function's behavior changes. An entry covers the versions
// up to the next, and one with no code is refused.
var functions = map[string][]release{
	"apply-replacements":    {{"v0.1.0", replaceLeniently}, {"v0.1.2", applyReplacements}},
	"apply-setters":         {{"v0.1.0", applySettersStrictly}, {"v0.2.0", applySetters}},
	"ensure-name-substring": {{"v0.1.0", ensureSubstring(false)}, {"v0.2.0", ensureSubstring(true)}},
	"gen-pkg-context":       {{"v0.0.0", generateContext}},
	"search-replace":        {{"v0.1.0", searchReplace}},
	"set-annotations":       {{"v0.1.0", setAnnotations}},
	"set-image":             {{"v0.1.0", setImageByPath}, {"v0.1.2", setImageByKind}},
	"set-labels":            {{"v0.1.0", setCommonLabels}, {"v0.2.0", setLabels}},
	"set-namespace": {
		{"v0.1.0", kustomizeNamespace(false)}, {"v0.2.0", kustomizeNamespace(true)}, {"v0.3.0", nil}, {"v0.3.4", replaceOneNamespace},
		{"v0.4.0", nil}, {"v0.4.1", setEveryNamespace}, {"v0.4.2", setNamespaceByOrigin},
	},
	"starlark": {{"v0.1.0", runStarlark}},
}

// call is one run of a function.
type call struct {
	items   []*yaml.RNode
	config  *yaml.RNode // nil if there is none
	results []abi.Result
}

func main() {
	debug.SetGCPercent(400)
	c := new(call)
	err := c.read(os.Stdin)
	if err == nil {
		err = c.run(os.Args[1:])
	}
	if err != nil {
		c.items, c.results = nil, append(c.results, abi.Result{Severity: abi.SeverityError, Message: err.Error()})
	}
	if err := c.write(os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "cannot write the ResourceList:", err)
		os.Exit(1)
	}
	if slices.ContainsFunc(c.results, func(r abi.Result) bool { return r.Severity.Fails() }) {
		os.Exit(1)
	}
}

func (c *call) run(args []string) error {
	if len(args) != 2 || functions[args[0]] == nil {
		return errors.New("the arguments must be a function's name and its tag")
	}
	run, err := choose(functions[args[0]], args[1])
	if err != nil {
		return fmt.Errorf("%s:%s %w", args[0], args[1], err)
	}
	return run(c)
}

func (c *call) read(stdin io.Reader) error {
	text, err := io.ReadAll(stdin)
	if err != nil {
		return err
	}
	parsed, err := yamltree.Parse(guest.Request, []string{string(text)})
	var list *yaml.RNode
	if err == nil && parsed[0] != nil {
		list = yaml.NewRNode(parsed[0].Content[0])
	} else if list, err = yaml.Parse(string(text)); err != nil {
		return err
	}
	if items := member(list.YNode(), "items"); items != nil {
		for _, item := range items.Content {
			c.items = append(c.items, yaml.NewRNode(item))
		}
	}
	if config := member(list.YNode(), "functionConfig"); config != nil {
		c.config = yaml.NewRNode(config)
	}
	return nil
}

func (c *call) write(stdout io.Writer) error {
	items := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range c.items {
		items.Content = append(items.Content, item.YNode())
	}
	results, _ := json.Marshal(c.results) // they hold only strings
	text, err := yaml.Marshal(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{textNode("items"), items}})
	if err == nil {
		_, err = fmt.Fprintf(stdout, "apiVersion: %s\nkind: %s\nresults: %s\n%s", abi.ListAPIVersion, abi.ListKind, results, text)
	}
	return err
}

// generateContext is kpt's own function, which gives each package a ConfigMap with its name.
func generateContext(c *call) error {
	const name = "kptfile.kpt.dev"
	kept := slices.DeleteFunc(slices.Clone(c.items), func(o *yaml.RNode) bool { return o.GetKind() == "ConfigMap" && o.GetName() == name })
	if i := slices.IndexFunc(c.items, func(o *yaml.RNode) bool { return o.GetKind() == "Kptfile" }); i >= 0 {
		context := yaml.MustParse("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}")
		setText(context.YNode(), c.items[i].GetName(), "data", "name")
		setText(context.YNode(), "true", "metadata", "annotations", localConfigKey)
		setText(context.YNode(), "package-context.yaml", "metadata", "annotations", abi.PathAnnotation)
		kept = append(kept, context)
	}
	c.items = kept
	return nil
}
