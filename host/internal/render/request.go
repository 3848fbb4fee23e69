// Package render turns a source into a list of objects. Every command, the controller and the agent
// do that in one way: they give a [Request] to [Runtime.Render].
//
// A render prepares all steps (prepare.go), and then runs them in order (run.go, step.go). Each
// plugin is a call into the sandbox (call.go), whose reads and requests (ops.go) are recorded for the cache.
package render

import (
	"context"

	"cmp"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
)

// Request is all that decides a render. Nothing modifies it, so it can be rendered again, also at
// the same time.
type Request struct {
	Source   *source.Source
	Pipeline manifest.Pipeline // as a rule, from [source.Source.Choose]
	// Input starts the list. A generator's object replaces one of these that has its identity.
	Input   []object.Object
	Facts   Facts
	Purpose Purpose
	Trust   Trust
	NoCache bool
	// Notify, if set, is given text for a person, such as why something takes long. It may be called
	// from several goroutines.
	Notify func(string)
	// Downloads, if set, lets several renders share what is not pinned.
	Downloads *remote.Memo
	// Follow, if set, asks for the result's Deliveries.
	Follow *Follow
	// Trace asks for the result's Steps.
	Trace bool
	// Quiet drops the notices about compiling, which differ from run to run.
	Quiet bool
}

// Facts are what a render knows of the place that it is for. A step needs a grant to read most of them.
type Facts struct {
	ClusterName string
	// Namespace is the set's, if it is not the pipeline's.
	Namespace string
	// Node makes the pipeline a node's, whose steps are held to their write lists.
	Node *node.Facts
	// Namespaces is nil if there is no cluster to ask.
	Namespaces Namespaces
	// Set is nil if the objects are for no set. It is given the destination as far as that is known.
	Set func(context.Context, provenance.Destination) (Set, error)
	// Upgrade says, where there is no set, that this is the second revision.
	Upgrade bool
	// Seed is used where there is no set. If it is nil, each render has a new one.
	Seed *Seed
}

// Namespaces returns the labels of the live Namespaces, by name. It is given the destination as far as that is known.
type Namespaces func(context.Context, provenance.Destination) (map[string]map[string]string, error)

// Purpose says what the objects are for, so that a render does no more than that needs.
type Purpose int

// The purposes. Each does less than the one before, or as much.
const (
	// Apply fills in all of the result's provenance.
	Apply Purpose = iota
	// Write asks git nothing.
	Write
	// Print also does not look for objects that were computed from ciphertext.
	Print
	// Compare also skips the validators.
	Compare
	// Pin is for finding what the steps fetch. It stops after the last step that could, and decrypts nothing.
	Pin
	// Locate is for finding the clusters that the steps name. It runs only those that can name one.
	Locate
)

// Result is what a render produced. The values of Secrets are masked in all of its text.
type Result struct {
	// Items is the final list, or nothing if the render failed. An item's Input is its position
	// in the request's Input, or -1.
	Items    []object.Item
	Findings []Finding // a failed step's findings are in the error too
	Logs     []string  // of the steps that succeeded: a label, and all that it logged
	provenance.Record
	// Encrypted are the files that were read and were still encrypted, by their paths from the root.
	Encrypted map[string][]byte
	// Fetched are the pins of all that the steps fetched.
	Fetched []lockfile.Input
	// Steps are what each step was given and gave, if the request asks. They are there after a failure too.
	Steps []TracedStep
	// Deliveries are the delivery objects that the items lead to, parents first, if the request asks.
	Deliveries []*Delivery
	// Seeded says that objects may have values that come from the seed.
	Seeded bool
	// TellsUpgrade says that a step asked for the revision of a set that there is not.
	TellsUpgrade bool
	// ModulesRun counts the plugins that were run, and not answered from the cache.
	ModulesRun int
}

// Objects returns the items' objects.
func (r Result) Objects() []object.Object {
	objects := make([]object.Object, len(r.Items))
	for i, item := range r.Items {
		objects[i] = item.Object
	}
	return objects
}

// Resolver returns what serves the request's remote inputs, within its trust.
func (r Request) Resolver() *fetch.Resolver {
	t := r.Trust
	return &fetch.Resolver{
		Lock: r.Source.Catalog.Lock, Command: r.Source.Command, Notify: r.Notify, Memo: cmp.Or(r.Downloads, new(remote.Memo)), Typed: r.Source.Typed,
		Allowed: t.fetch, Locking: t.locking, Confined: t.tenant != "", Policy: t.policy, MaxSize: t.maxInput,
	}
}
