package controller

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strings"

	"lukechampine.com/blake3"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/tree"
)

// fetched is a Konfiguration's files. They are never on disk.
type fetched struct {
	files    tree.Tree
	revision string
}

func (r *reconciliation) fetch(ctx context.Context) (s fetched, err error) {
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
		s = fetched{tree.New(), address.Show(spec.Path)}
	}
	return s, err
}

func (c *reconciler) bounds() remote.Bounds {
	allowed, _ := address.ParsePrefixes(c.AllowFetch) // Check has seen them
	return remote.Bounds{Permit: (&fetch.Resolver{Allowed: allowed}).PermitAllowed, Size: c.MaxSourceSize}
}

func (r *reconciliation) fromURL(ctx context.Context, from konfiguration.Source) (s fetched, err error) {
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

// verify checks data against a digest. Its error omits the actual digest, which would reveal something about
// what is at the URL.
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

// namespaceOf returns the namespace of a source or a dependency, if it may be used.
func (r *reconciliation) namespaceOf(ref konfiguration.Reference) (string, error) {
	namespace := cmp.Or(ref.Namespace, r.key.Namespace)
	if r.NoCrossNamespace && namespace != r.key.Namespace {
		return "", fmt.Errorf("it is in the namespace %s, and references across namespaces are forbidden here", namespace)
	}
	return namespace, nil
}
