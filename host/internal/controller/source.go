package controller

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"lukechampine.com/blake3"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/address"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/kube"
	"github.com/bulkhead/bulkhead/host/internal/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/remote"
	"github.com/bulkhead/bulkhead/host/internal/tree"
	"github.com/bulkhead/bulkhead/internal/size"
)

// source is a Konfiguration's files. They are never on disk.
type source struct {
	files    tree.Tree
	revision string
}

func (r *round) fetch(ctx context.Context) (s source, err error) {
	ctx, cancel := context.WithTimeout(ctx, min(max(r.times.Timeout, leaseLapse), maxRenderTime))
	defer cancel()
	switch spec := r.k.Spec; {
	case spec.SourceRef != nil:
		if s, err = r.fromFlux(ctx, *spec.SourceRef); err != nil {
			err = fmt.Errorf("%s %s: %w", spec.SourceRef.Kind, spec.SourceRef.Name, err)
		}
	case spec.Source != nil:
		if s, err = r.fromURL(ctx, *spec.Source); err != nil {
			err = fmt.Errorf("%s: %w", address.Show(spec.Source.URL), err)
		}
	default:
		s = source{tree.New(), address.Show(spec.Path)}
	}
	return s, err
}

func (c *reconciler) bounds() remote.Bounds {
	return remote.Bounds{Permit: c.confine(new(inputs.Resolver)).PermitAllowed, Size: c.MaxSourceSize}
}

func (r *round) fromURL(ctx context.Context, from konfiguration.Source) (s source, err error) {
	bounds := r.bounds()
	var data []byte
	var pin lockfile.Input
	switch shown := address.Show(from.URL); {
	case strings.HasPrefix(from.URL, "oci://"):
		data, s.revision, err = remote.Artifact(ctx, from.URL, from.Ref, bounds)
	case strings.HasSuffix(shown, ".tar.gz"), strings.HasSuffix(shown, ".tgz"):
		pin, data, err = remote.Resolve(ctx, lockfile.Key{Kind: abi.RemoteArchive, URL: from.URL}, bounds)
		if s.revision = string(pin.Digest); err == nil && from.Ref != "" {
			err = verify(from.Ref, data)
		}
	default:
		if pin, data, err = remote.Resolve(ctx, lockfile.Key{Kind: abi.RemoteGit, URL: from.URL, Ref: from.Ref}, bounds); err == nil {
			s.revision = cmp.Or(from.Ref, "HEAD") + "@sha1:" + pin.Commit
			s.files, err = tree.Unpack(data)
		}
		return s, err
	}
	if err == nil {
		s.files, err = tree.FromArchive(data, r.MaxSourceSize)
	}
	return s, err
}

// hashes are those that Flux's --artifact-digest-algo takes.
var hashes = map[string]func() hash.Hash{
	"sha1": sha1.New, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	"blake3": func() hash.Hash { return blake3.New(32, nil) },
}

// verify does not say which digest it found, since that would tell of what is at the URL.
func verify(stated string, data []byte) error {
	algorithm, wanted, _ := strings.Cut(stated, ":")
	if hashes[algorithm] == nil {
		return fmt.Errorf("the digest %q is not one of %s", stated, strings.Join(slices.Sorted(maps.Keys(hashes)), ", "))
	}
	sum := hashes[algorithm]()
	if sum.Write(data); hex.EncodeToString(sum.Sum(nil)) != wanted {
		return fmt.Errorf("what was downloaded does not have the digest %s", stated)
	}
	return nil
}

// fluxSource is what all of Flux's sources have in common.
type fluxSource struct {
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Artifact *struct {
			URL      string `json:"url"`
			Revision string `json:"revision"`
			Digest   string `json:"digest"`
			Checksum string `json:"checksum"` // before there was a digest
		} `json:"artifact"`
	} `json:"status"`
}

// readFlux returns a source with no UID if there is none.
func (r *round) readFlux(ctx context.Context, ref konfiguration.Reference) (at kube.Ref, live fluxSource, _ error) {
	namespace, err := r.namespaceOf(ref)
	if err == nil && r.NoForeignSources && namespace != r.key.Namespace {
		err = fmt.Errorf("it is in the namespace %s, and sources in other namespaces are forbidden here\nhint: create the source in %s; the controller's operator can allow it with --no-cross-namespace-sources=false", namespace, r.key.Namespace)
	}
	if err != nil {
		return at, live, err
	}
	kind, err := r.own.Discover().FindAnyVersion(ctx, schema.GroupVersionKind{Group: "source.toolkit.fluxcd.io", Version: "v1", Kind: ref.Kind})
	if errors.Is(err, kube.ErrNoKind) {
		return at, live, errors.New("the cluster has no such kind\nhint: install Flux's source-controller, or name a URL in spec.source")
	} else if err != nil {
		return at, live, err
	}
	at = kind.Ref(namespace, ref.Name)
	_, err = r.own.GetInto(ctx, at, &live)
	return at, live, err
}

func (r *round) fromFlux(ctx context.Context, ref konfiguration.Reference) (source, error) {
	at, live, err := r.readFlux(ctx, ref)
	if err != nil {
		return source{}, err
	}
	r.awaited[at] = live.ResourceVersion
	a := live.Status.Artifact
	switch {
	case live.UID == "":
		return source{}, fmt.Errorf("there is none in the namespace %s", at.Namespace)
	case a == nil:
		return source{}, errors.New("it has no artifact yet\nhint: see its own status")
	case a.Digest == "" && a.Checksum != "":
		a.Digest = "sha256:" + a.Checksum
	}
	files, err := r.artifacts.get(at.Namespace+" "+a.URL+" "+a.Digest, func() (tree.Tree, error) { return r.download(ctx, a.URL, a.Digest) })
	if unreachable, ok := errors.AsType[*net.OpError](err); ok && unreachable.Op == "dial" {
		err = fmt.Errorf("%w\nhint: Flux's NetworkPolicy may keep the controller out; its operator can add one with `bulkhead controller manifests --flux-namespace flux-system`", err)
	}
	return source{files, a.Revision}, err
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

// namespaceOf returns the namespace of a source or a dependency, if it may be used.
func (r *round) namespaceOf(ref konfiguration.Reference) (string, error) {
	namespace := cmp.Or(ref.Namespace, r.key.Namespace)
	if r.NoCrossNamespace && namespace != r.key.Namespace {
		return "", fmt.Errorf("it is in the namespace %s, and references across namespaces are forbidden here", namespace)
	}
	return namespace, nil
}

// maxArtifacts bounds the unpacked artifacts that are kept.
const maxArtifacts = 256 * size.MiB

// artifacts spares the Konfigurations that share a source its download.
type artifacts struct {
	mu   sync.Mutex
	kept map[string]*artifact
}

type artifact struct {
	load func() (tree.Tree, error)
	used time.Time
	size size.Bytes
}

func (c *artifacts) get(name string, load func() (tree.Tree, error)) (tree.Tree, error) {
	c.mu.Lock()
	if c.kept == nil {
		c.kept = map[string]*artifact{}
	}
	a := cmp.Or(c.kept[name], &artifact{load: sync.OnceValues(load)})
	c.kept[name], a.used = a, time.Now()
	c.mu.Unlock()

	files, err := a.load()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		delete(c.kept, name)
	} else if a.size == 0 {
		for name, node := range files {
			a.size += size.Bytes(len(name) + len(node.Data) + 200) // about what a node takes
		}
		c.evict()
	}
	return files, err
}

func (c *artifacts) evict() {
	for {
		var total size.Bytes
		oldest := ""
		for name, a := range c.kept {
			if total += a.size; oldest == "" || a.used.Before(c.kept[oldest].used) {
				oldest = name
			}
		}
		if total <= maxArtifacts {
			return
		}
		delete(c.kept, oldest)
	}
}
