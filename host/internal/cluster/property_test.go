package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/build/property"
	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

var propertyNames = []string{"a", "b", "c", "d", "e"}

// world is two sets and a meddler, all after the same few names. It restates
// the deletion rule from the outside, and shares no logic with the engine.
type world struct {
	t *rapid.T
	f fixture
	// unrecorded holds "set/name" for marked objects whose parent was lost.
	unrecorded map[string]bool
}

func (w *world) snapshot() map[string]*unstructured.Unstructured {
	items, err := witnessList(w.f, "ConfigMap")
	w.f.must(err)
	objects := map[string]*unstructured.Unstructured{}
	for i := range items {
		objects[items[i].GetName()] = &items[i]
	}
	return objects
}

func belongsTo(f fixture, live *unstructured.Unstructured) bool {
	return live.GetLabels()["applyset.kubernetes.io/part-of"] == f.set.ID() &&
		live.GetAnnotations()["bulkhead.dev/resource-id"] == "_configmap_"+f.ns+"_"+live.GetName()
}

// meddling returns something that a third party does to one object.
func (w *world) meddling() func() {
	victim, model := property.Uniform(0, 1, 2, 3, 4).Draw(w.t, "victim"), property.Uniform(1, 2, 3).Draw(w.t, "model")
	kind := property.Uniform("edit", "protect", "strip", "delete", "recreate", "copy", "copy").Draw(w.t, "meddling")
	patch := map[string]string{
		"edit":    `{"data":{"k":"meddled"}}`,
		"protect": `{"metadata":{"annotations":{"jsonnet.io/prune":"disabled"}}}`,
		"strip":   `{"metadata":{"labels":null}}`,
	}[kind]
	return func() {
		// Objects that exist make for sharper cases.
		names := slices.Sorted(maps.Keys(w.snapshot()))
		if len(names) < 2 {
			names = propertyNames
		}
		name, other := names[victim%len(names)], names[(victim+model)%len(names)]
		f, obj := w.f, "ConfigMap/"+name
		if patch != "" {
			if f.live(obj) != nil {
				f.patch(obj, patch)
			}
			return
		}
		f.remove(obj)
		// A copy of a copy could come to name itself again.
		if original := f.live("ConfigMap/" + other); kind == "copy" && original != nil && original.GetAnnotations()[annotationResourceID] != "_configmap_"+f.ns+"_"+name {
			f.create(f.copyOf(other, name))
		} else if kind != "delete" {
			f.create(configMap(name))
		}
	}
}

// check compares the namespace before and after something that a run of f did.
func check(f fixture, recorded map[object.ID]bool, declared map[string]bool, before, after map[string]*unstructured.Unstructured) {
	for name, was := range before {
		switch now := after[name]; {
		case now == nil || now.GetUID() != was.GetUID():
			if !recorded[object.ID{Kind: "ConfigMap", Namespace: f.ns, Name: name}] || !belongsTo(f, was) || declared[name] || was.GetAnnotations()["jsonnet.io/prune"] != "" {
				f.t.Errorf("%s deleted %v", f.set, was)
			}
		case now.GetResourceVersion() == was.GetResourceVersion() || belongsTo(f, was):
		case !declared[name]:
			f.t.Errorf("%s changed what it neither owns nor declares: %v", f.set, was)
		case !f.opts.Adopt && (belongsTo(f.named("one"), was) || belongsTo(f.named("two"), was)):
			f.t.Errorf("%s took another set's object: %v", f.set, was)
		}
	}
}

// run applies or deletes a set, perhaps with a crash or a meddler at some
// request, and checks the effect of each write.
func (w *world) run() {
	f := w.f.named(property.Uniform("one", "two").Draw(w.t, "set")).allowing(len(propertyNames))
	f.opts.Adopt = rapid.Bool().Draw(w.t, "adopt")
	deleting := property.Uniform(false, false, false, false, false, true).Draw(w.t, "delete")
	declared := map[string]bool{}
	var source []string
	for _, name := range propertyNames {
		if declared[name] = !deleting && rapid.Bool().Draw(w.t, name); declared[name] {
			source = append(source, configMapOf(name, "k: "+property.Uniform("p", "q").Draw(w.t, "value")))
		}
	}
	mishap := property.Uniform("none", "crash", "crash, carried out", "meddler", "meddler").Draw(w.t, "mishap")
	at, meddle := property.Uniform(1, 2, 3, 4, 5, 6).Draw(w.t, "at write"), w.meddling()

	var mu sync.Mutex // one request at a time, so that each effect has one cause
	writes, crashed := 0, false
	f, proxy := f.through(func(r testcluster.Request, rw http.ResponseWriter, forward func(http.ResponseWriter)) {
		mu.Lock()
		defer mu.Unlock()
		if r.IsWrite() && !crashed {
			if writes++; writes == at+1 && mishap == "meddler" {
				meddle()
			}
			crashed = writes == at+1 && mishap == "crash"
		}
		if crashed {
			rw.WriteHeader(http.StatusGone)
			return
		} else if !r.IsWrite() {
			forward(rw)
			return
		}
		recorded := map[object.ID]bool{}
		for id := range f.recorded() {
			recorded[id] = true
		}
		before := w.snapshot()
		forward(rw)
		check(f, recorded, declared, before, w.snapshot())
		crashed = writes == at+1 && mishap == "crash, carried out"
	})
	var err error
	if deleting {
		_, err = Delete(f.ctx, f.client, f.set, DeleteOptions{})
	} else {
		_, err = f.try(source...)
	}
	proxy.Close()
	f.remove("Lease/" + f.set.ParentName())

	// Crash or not, whatever carries the set's marks is on its record.
	recorded, live := f.recorded(), w.snapshot()
	for name, obj := range live {
		key := f.set.Name + "/" + name
		_, onRecord := recorded[object.ID{Kind: "ConfigMap", Namespace: f.ns, Name: name}]
		if onRecord {
			delete(w.unrecorded, key)
		}
		if belongsTo(f, obj) && !w.unrecorded[key] && (!onRecord || err == nil && !declared[name]) {
			w.t.Fatalf("%s left an orphan: %v", f.set, obj)
		}
	}
	if err == nil && mishap == "none" {
		for _, obj := range f.objects(source...) {
			if now := live[obj.Name]; now == nil || !belongsTo(f, now) || object.Field[string](now.Object, "data", "k") == "meddled" {
				w.t.Fatalf("%s is not as declared: %v", obj.Name, now)
			}
		}
	}
}

func (w *world) loseParent() {
	f := w.f.named(property.Uniform("one", "two").Draw(w.t, "set"))
	f.remove("Secret/" + f.set.ParentName())
	for name := range w.snapshot() {
		w.unrecorded[fmt.Sprintf("%s/%s", f.set.Name, name)] = true
	}
}

func TestDeletionRuleHoldsUnderAnyHistory(t *testing.T) {
	property.Check(t, 25, func(t *rapid.T) {
		w := &world{t: t, f: newFixture(t), unrecorded: map[string]bool{}}
		for range 12 {
			switch step := property.Uniform(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11).Draw(t, "step"); {
			case step == 0:
				w.loseParent()
			case step < 4:
				w.meddling()()
			default:
				w.run()
			}
		}
	})
}
