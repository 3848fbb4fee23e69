// The flux plugin follows Flux's Kustomizations and HelmReleases.
package main

import (
	"cmp"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
)

func main() {
	delivery.Main(func(r *delivery.Reader) ([]*delivery.Object, error) {
		switch r.Kind {
		case "Kustomization":
			return build(r)
		case "HelmRelease":
			return release(r)
		case "FluxInstance":
			return instance(r)
		}
		return nil, delivery.Unknown(".", "a %s is not followed", r.Kind)
	})
}

// owner returns the labels with which a controller marks its objects.
func owner(r *delivery.Reader, group string) delivery.Stamp {
	return delivery.Stamp{Labels: map[string]string{group + "/name": r.Name, group + "/namespace": r.Namespace}}
}

// reference names a ConfigMap or a Secret.
type reference struct {
	Kind, Name string
	Optional   bool
}

// data returns the object's data. If the object is not among the rendered ones, it reports a gap and returns nil.
func (ref reference) data(r *delivery.Reader) (map[string]string, error) {
	found, err := delivery.Find[struct{}]("v1", ref.Kind, r.Namespace, ref.Name)
	if found != nil || err != nil {
		return cmp.Or(found, new(delivery.Live[struct{}])).Values(), err
	} else if ref.Optional {
		r.Gap(abi.Gap{}, "the optional %s %s is not among the rendered objects, and the cluster may have it", ref.Kind, ref.Name)
	} else {
		r.Guess("the %s %s is not among the rendered objects", ref.Kind, ref.Name)
	}
	return nil, nil
}
