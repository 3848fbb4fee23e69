package render

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Delivery is an object that has another tool render something, with what that would produce.
type Delivery struct {
	ID     object.ID
	Parent *Delivery // nil if the pipeline itself has it
	outcome

	input    []byte    // what its reader is given
	listed   bool      // input comes from the pipeline's own list
	source   string    // the file that it is in
	rival    *Delivery // delivers it too, with another spec
	attempts int
}

type outcome struct {
	Objects  []object.Object
	Gaps     []Gap
	Findings []Finding // warnings, and what was assumed

	lookups map[abi.Lookup]string // the reader's lookups, and their answers
	touched map[string]bool       // paths from the root, if there are gaps
}

// Gap is something that is not known of a delivery's objects.
type Gap struct {
	abi.Gap
	Reason string
}

func (d *Delivery) addGap(reason string, gap abi.Gap) {
	d.Gaps = append(slices.Clone(d.Gaps), Gap{gap, reason})
}

// Incomplete reports whether some of its objects may be missing. For nil it reports false.
func (d *Delivery) Incomplete() bool {
	return d != nil && slices.ContainsFunc(d.Gaps, func(g Gap) bool { return g.Incomplete })
}

// Touches reports whether a delivery with gaps read a file, or looked for it.
func (d *Delivery) Touches(name string) bool { return d != nil && d.touched[name] }

// SameInputs reports whether two deliveries have the same spec, and looked up the same objects.
func (d *Delivery) SameInputs(other *Delivery) bool {
	return d != nil && other != nil && bytes.Equal(d.input, other.input) && maps.Equal(d.lookups, other.lookups)
}

// readerInput leaves out the labels that a parent adds, so that they cost no second render.
func readerInput(obj object.Object, id object.ID) []byte {
	fields, _ := object.Decode(obj.JSON) // an Object holds valid JSON
	input, _ := json.Marshal(abi.Object{"apiVersion": obj.APIVersion, "kind": obj.Kind, "metadata": abi.Object{"name": id.Name, "namespace": id.Namespace}, "spec": fields["spec"]})
	return input
}

// deliver fills in a delivery's outcome. Whatever goes wrong is a gap, so that it hides no other delivery.
func (r *run) deliver(ctx context.Context, d *Delivery, known *knownObjects) {
	depth := 0
	for above := d.Parent; above != nil; above = above.Parent {
		depth++
	}
	broken := abi.Gap{Incomplete: true, Failed: true, Folder: "."}
	if d.attempts++; d.attempts > maxAttempts {
		d.addGap(fmt.Sprintf("its inputs are still changing after %d renders, since it changes them itself", maxAttempts), broken)
		return
	} else if depth >= maxDeliveryDepth {
		d.addGap(fmt.Sprintf("delivery objects nest deeper than the limit of %d", maxDeliveryDepth), broken)
		return
	}
	s := &step{label: object.StepPrefix + readerOf(d.ID)}
	config, _ := WrapConfig(r.Follow.Config) // it holds only strings
	if err := r.prepareStep(ctx, s, manifest.Step{Use: readerOf(d.ID), Implicit: true, FunctionConfig: config}); err != nil {
		d.addGap(problem.Format(err), abi.Gap{Incomplete: true, Folder: "."})
		return
	}
	s.Facts = []string{abi.FactClusterName}
	c := &call{run: r, step: s, known: known}
	input, err := object.EncodeCall(slices.Concat([]byte("["), d.input, []byte("]")), s.config)
	var items []object.Item
	var findings []Finding
	if err == nil {
		err = c.execute(ctx, input)
	}
	if err == nil {
		_, items, findings, err = r.interpret(s, c.Result, nil)
	}
	if d.lookups = c.lookups; err != nil {
		d.addGap(problem.Format(c.explain(err)), broken)
	}
	d.Objects = Result{Items: items}.Objects()
	c.remarks, c.Stderr = nil, nil
	for _, f := range findings {
		if f.gap != nil {
			d.addGap(c.explainGap(f), *f.gap)
		} else if !f.Severity.Fails() {
			f.Step = d.ID.String()
			d.Findings = append(d.Findings, f)
		}
	}
	if c.seen != nil && len(d.Gaps) > 0 {
		r.learnUnparsed(c.seen)
		d.touched = map[string]bool{}
		for _, view := range c.seen.views {
			for name := range view.Touched() {
				d.touched[files.FromRoot(name)] = true
			}
		}
	}
	r.keep(c.seen)
}

// explainGap adds the causes that the reader was not told.
func (c *call) explainGap(f Finding) string {
	only := *c
	only.refusals = slices.DeleteFunc(slices.Clone(c.refusals), func(err error) bool {
		told, isTold := err.(*refusal)
		return isTold && !strings.Contains(f.Message, told.what) || !isTold && !f.gap.Failed
	})
	return problem.Format(only.explain(problem.Parse(f.Message)))
}

// All returns the items' objects, and those of the deliveries.
func (r Result) All() []object.Object {
	all := r.Objects()
	for _, d := range r.Deliveries {
		all = append(all, d.Objects...)
	}
	return all
}

// The annotations of a list that has been followed.
const (
	deliveredByKey = "bulkhead.dev/delivered-by"
	gapsKey        = "bulkhead.dev/gaps"
)

// Annotated returns all objects as one list. Annotations name each delivered object's delivery object,
// and list each delivery object's gaps.
func (r Result) Annotated() []object.Item {
	gaps := map[object.ID]string{}
	for _, d := range r.Deliveries {
		var reasons []string
		for _, gap := range d.Gaps {
			reasons = append(reasons, gap.Reason)
		}
		bare := d.ID
		bare.Namespace = ""
		gaps[d.ID], gaps[bare] = strings.Join(reasons, "\n"), cmp.Or(gaps[bare], strings.Join(reasons, "\n"))
	}
	var all []object.Object
	add := func(objects []object.Object, by string) {
		for _, obj := range objects {
			for key, value := range map[string]string{deliveredByKey: by, gapsKey: gaps[obj.ID()]} {
				if value != "" {
					obj = obj.WithAnnotation(key, value)
				}
			}
			all = append(all, obj)
		}
	}
	add(r.Objects(), "")
	for _, d := range r.Deliveries {
		add(d.Objects, d.ID.String())
	}
	return asItems(all)
}
