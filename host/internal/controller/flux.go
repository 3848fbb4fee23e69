package controller

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/tree"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// fluxSource is what all of Flux's sources have in common.
type fluxSource struct {
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Artifact *struct {
			URL      string `json:"url"`
			Revision string `json:"revision"`
			Digest   string `json:"digest"`
			Checksum string `json:"checksum"` // older Flux versions have this instead of digest
		} `json:"artifact"`
	} `json:"status"`
}

// readFlux returns a source with no UID if there is none.
func (r *reconciliation) readFlux(ctx context.Context, ref konfiguration.Reference) (at kube.Ref, live fluxSource, _ error) {
	namespace, err := r.namespaceOf(ref)
	if err == nil && r.NoForeignSources && namespace != r.key.Namespace {
		err = problem.New("it is in the namespace %s, and sources in other namespaces are forbidden here", namespace).Hint("create the source in %s; the controller's operator can allow it with --no-cross-namespace-sources=false", r.key.Namespace)
	}
	if err != nil {
		return at, live, err
	}
	kind, err := r.own.Discover().FindAnyVersion(ctx, schema.GroupVersionKind{Group: "source.toolkit.fluxcd.io", Version: "v1", Kind: ref.Kind})
	if errors.Is(err, kube.ErrNoKind) {
		return at, live, problem.New("the cluster has no such kind").Hint("install Flux's source-controller, or name a URL in spec.source")
	} else if err != nil {
		return at, live, err
	}
	at = kind.Ref(namespace, ref.Name)
	_, err = r.own.GetInto(ctx, at, &live)
	return at, live, err
}

func (r *reconciliation) fromFlux(ctx context.Context, ref konfiguration.Reference) (fetched, error) {
	at, live, err := r.readFlux(ctx, ref)
	if err != nil {
		return fetched{}, err
	}
	r.awaited[at] = live.ResourceVersion
	a := live.Status.Artifact
	switch {
	case live.UID == "":
		return fetched{}, fmt.Errorf("there is none in the namespace %s", at.Namespace)
	case a == nil:
		return fetched{}, problem.New("it has no artifact yet").Hint("see its own status")
	case a.Digest == "" && a.Checksum != "":
		a.Digest = "sha256:" + a.Checksum
	}
	files, err := r.artifacts.Get(ctx, at.Namespace+" "+a.URL+" "+a.Digest, otter.LoaderFunc[string, tree.Tree](func(ctx context.Context, _ string) (tree.Tree, error) {
		return r.download(ctx, a.URL, a.Digest)
	}))
	if unreachable, ok := errors.AsType[*net.OpError](err); ok && unreachable.Op == "dial" {
		err = problem.Wrap(err).Hint("Flux's NetworkPolicy may keep the controller out; its operator can add one with `bulkhead controller manifests --flux-namespace flux-system`")
	}
	return fetched{files, a.Revision}, err
}

// download gets an artifact from the host that its source names, and from no other.
func (c *reconciler) download(ctx context.Context, from, digest string) (tree.Tree, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute) // others may be waiting for it
	defer cancel()
	parsed, err := url.Parse(from)
	if err != nil || !strings.HasPrefix(parsed.Scheme, "http") {
		return nil, errors.New("its artifact has no HTTP URL")
	}
	server, _ := address.Parse(parsed.Scheme + "://" + parsed.Host) // if that fails, so does the download
	_, data, err := remote.Resolve(ctx, lockfile.Key{Kind: abi.RemoteArchive, URL: from}, remote.Bounds{Size: c.MaxSourceSize, Permit: func(place address.Address) error {
		if !server.Covers(place) {
			return fmt.Errorf("its artifact leads to another server, %s", place)
		}
		return nil
	}})
	if err == nil {
		err = verify(digest, data)
	}
	if err != nil {
		return nil, err
	}
	return tree.FromArchive(data, c.MaxSourceSize)
}

// maxArtifacts bounds the unpacked artifacts that are kept.
const maxArtifacts = 256 * size.MiB

// newArtifacts returns a cache, so that Konfigurations that share a source download it once.
func newArtifacts() *otter.Cache[string, tree.Tree] {
	return otter.Must(&otter.Options[string, tree.Tree]{MaximumWeight: uint64(maxArtifacts), Weigher: func(_ string, files tree.Tree) uint32 {
		weight := 0
		for name, node := range files {
			weight += len(name) + len(node.Data) + 200 // about what a node takes
		}
		return uint32(min(weight, math.MaxInt32))
	}})
}
