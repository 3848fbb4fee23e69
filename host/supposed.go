package host

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/render"
)

// RenderSupposing renders as for a revision of a set, counted from 1, in an empty cluster that has Kubernetes' own APIs.
// A chart may then give objects that [Project.Render] does not. They are only for inspecting.
func (p *Project) RenderSupposing(ctx context.Context, revision int) (*Rendering, error) {
	request := p.request
	request.Notify = func(string) {}
	request.Facts.Set = func(context.Context, provenance.Destination) (render.Set, error) {
		return supposedSet{request.Facts.Namespace, revision}, nil
	}
	return p.rendering(shared.Render(ctx, request))
}

type supposedSet struct {
	namespace string
	revision  int
}

func (s supposedSet) Namespace() string { return s.namespace }
func (supposedSet) Name() string        { return "release-name" }
func (supposedSet) Time() time.Time     { return time.Unix(0, 0) }
func (supposedSet) Seed() []byte        { return make([]byte, 32) }

func (supposedSet) Cluster() (abi.Cluster, error) {
	cluster, apis := abi.Cluster{GitVersion: "v1.37.0", Major: "1", Minor: "37"}, map[string]bool{}
	for kind := range scheme.Scheme.AllKnownTypes() {
		// A cluster serves by default neither what is experimental nor what has been removed.
		if !strings.Contains(kind.Version, "alpha") && !strings.Contains(kind.Version, "beta") {
			apis[kind.GroupVersion().String()], apis[kind.GroupVersion().String()+"/"+kind.Kind] = true, true
		}
	}
	cluster.APIVersions = slices.Sorted(maps.Keys(apis))
	return cluster, nil
}

func (s supposedSet) Revision(context.Context, *abi.Lookup) (abi.Revision, error) {
	return abi.Revision{Number: s.revision, Install: s.revision == 1}, nil
}

func (supposedSet) LookUp(context.Context, abi.Lookup, func(object.ID) bool) ([]object.Object, error) {
	return nil, nil
}
