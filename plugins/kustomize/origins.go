package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// origins remembers where resources came from. It is kept beside them, since
// krusty removes such annotations, and its own would change what patches see.
type origins struct {
	overlay  *overlay
	incoming int
	files    map[*resource.Resource]string
	ids      map[*resource.Resource]string // of the incoming items
}

func newOrigins(o *overlay, incoming int) *origins {
	return &origins{overlay: o, incoming: incoming, files: map[*resource.Resource]string{}, ids: map[*resource.Resource]string{}}
}

func (o *origins) note(file string, loaded []*resource.Resource) error {
	if file != o.overlay.path(itemsFile) || o.incoming == 0 {
		for _, r := range loaded {
			o.files[r] = file
		}
		return nil
	}
	if len(loaded) != o.incoming {
		return errors.New("kustomize takes an incoming object whose kind ends in List for a list, and would drop it\nhint: leave that kind out of this step, with exclude")
	}
	for _, r := range loaded {
		annotations := r.GetAnnotations()
		o.ids[r] = annotations[abi.IDAnnotation]
		delete(annotations, abi.IDAnnotation)
		delete(annotations, abi.PathAnnotation)
		if err := r.SetAnnotations(annotations); err != nil {
			return err
		}
		restyle(r.YNode())
	}
	return nil
}

// restyle makes JSON look as if it had been written as YAML. A patched field
// keeps its style, so a number that replaced a quoted string would become a string.
func restyle(node *kyaml.Node) {
	bare := kyaml.Node{Kind: kyaml.ScalarNode, Value: node.Value}
	if node.Kind != kyaml.ScalarNode || bare.ShortTag() == kyaml.NodeTagString && !strings.Contains(node.Value, "\n") &&
		!slices.Contains([]string{"y", "yes", "on", "n", "no", "off"}, strings.ToLower(node.Value)) {
		node.Style = 0
	}
	for _, child := range node.Content {
		restyle(child)
	}
}

// of returns a resource's file, or the kustomization's if a generator made it.
func (o *origins) of(r *resource.Resource) string {
	file, ok := o.files[r]
	if !ok {
		file = o.overlay.path(o.overlay.kustomization)
	}
	return guest.SourceName(cmp.Or(o.overlay.moved[file], file))
}

// annotate tells the host where a finished resource came from.
func (o *origins) annotate(r *resource.Resource) error {
	if id := o.ids[r]; id != "" {
		return r.PipeE(kyaml.SetAnnotation(abi.IDAnnotation, id))
	}
	if _, fromFile := o.files[r]; !fromFile && o.overlay.inline {
		return nil // the step itself is the source
	}
	return r.PipeE(kyaml.SetAnnotation(abi.PathAnnotation, o.of(r)))
}
