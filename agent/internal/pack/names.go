package pack

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/partial"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// upload is an image or a signature, and the name that it gets.
type upload struct {
	key       string
	artifacts []bundle.Artifact // one for each distinct root among the architectures
	platforms []v1.Descriptor   // the images among them
	pinned    bool              // its reference has a digest

	to   name.Reference
	root document
	own  []byte // the root, before the site's other architectures were added
	// from is an image's own name. It is empty for a signature, and for an image that gets a tag of its own.
	from string
}

// marker returns a blob that says where a root came from, so that a later push can tell a new version from another image.
func (u *upload) marker(root []byte) v1.Layer {
	return static.NewLayer(fmt.Appendf(nil, "bulkhead pushed %s from %s", store.DigestOf(root), u.from), "application/octet-stream")
}

// plan settles the names. References without a digest choose first.
func (p *pusher) plan() (uploads []*upload, failures error) {
	keys := map[string]bool{}
	for _, architecture := range p.bundle.Architectures() {
		for key := range p.bundle.For(architecture) {
			keys[key] = strings.HasPrefix(key, bundle.ImageKey) || strings.HasPrefix(key, bundle.SignatureKey)
		}
	}
	maps.DeleteFunc(keys, func(_ string, pushed bool) bool { return !pushed })
	taken := map[string]*upload{}
	for _, key := range slices.SortedFunc(maps.Keys(keys), func(a, b string) int { return cmp.Or(strings.Count(a, "@")-strings.Count(b, "@"), cmp.Compare(a, b)) }) {
		u, err := p.newUpload(key)
		if err == nil {
			err = p.settle(u, taken)
		}
		if errors.Is(err, errTaken) {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", key, err))
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		uploads = append(uploads, u)
	}
	return uploads, failures
}

const errTaken problem.Kind = "the name is another image's"

func (p *pusher) newUpload(key string) (*upload, error) {
	_, reference, _ := strings.Cut(key, " ")
	untagged, digest, pinned := strings.Cut(reference, "@")
	from, err := name.NewTag(untagged, name.WithDefaultTag("latest"))
	if err != nil {
		return nil, err
	}
	prefix, options := strings.TrimSuffix(strings.TrimPrefix(p.Prefix, "oci://"), "/"), []name.Option{name.StrictValidation}
	if p.ByRegistry {
		prefix += "/" + strings.NewReplacer(":", "-", name.DefaultRegistry, "docker.io").Replace(strings.ToLower(from.RegistryStr()))
	}
	if p.PlainHTTP {
		options = append(options, name.Insecure)
	}
	repository, err := name.NewRepository(prefix+"/"+from.RepositoryStr(), options...)
	if err != nil {
		return nil, problem.Wrap(err).Hint("name the registry as HOST or HOST/PATH")
	}
	u := &upload{key: key, pinned: pinned, to: repository.Tag(from.TagStr())}
	if pinned && !strings.HasSuffix(untagged, ":"+from.TagStr()) {
		u.to = repository.Digest(digest)
	}
	if strings.HasPrefix(key, bundle.ImageKey) {
		u.from = from.Name()
	}
	for _, architecture := range p.bundle.Architectures() {
		parts := p.bundle.For(architecture)[key]
		if len(parts) == 0 {
			continue
		}
		root := parts[len(parts)-1]
		u.root.kind = types.MediaType(root.MediaType)
		if u.root.raw, err = (part{p.bundle, root}).RawManifest(); err != nil {
			return nil, err
		} else if !slices.ContainsFunc(u.artifacts, func(other bundle.Artifact) bool { return other[len(other)-1] == root }) {
			u.artifacts, u.platforms = append(u.artifacts, parts), append(u.platforms, u.root.platforms(architecture)...)
		}
	}
	if len(u.artifacts) > 1 {
		u.root = indexOf(u.platforms)
	}
	return u, nil
}

// platforms returns an index's images, or else the image itself as one for an architecture.
func (d document) platforms(architecture string) []v1.Descriptor {
	if index, err := v1.ParseIndexManifest(bytes.NewReader(d.raw)); err == nil && d.kind.IsIndex() {
		return index.Manifests
	}
	digest := v1.Hash{Algorithm: "sha256", Hex: store.DigestOf(d.raw).Hex()}
	return []v1.Descriptor{{MediaType: d.kind, Size: int64(len(d.raw)), Digest: digest, Platform: &v1.Platform{OS: "linux", Architecture: architecture}}}
}

func platformOf(d v1.Descriptor) string {
	if d.Platform == nil {
		return ""
	}
	return d.Platform.OS + "/" + d.Platform.Architecture
}

func indexOf(images []v1.Descriptor) document {
	images = slices.SortedStableFunc(slices.Values(images), func(a, b v1.Descriptor) int { return cmp.Compare(platformOf(a), platformOf(b)) })
	raw, _ := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: images}) // it is plain data
	return document{raw, types.OCIImageIndex}
}

// settle keeps an upload from taking another image's tag. An image pinned by digest needs no particular tag,
// and gets one of its own if need be, since a registry's cleaner deletes untagged images.
func (p *pusher) settle(u *upload, taken map[string]*upload) (err error) {
	tag, tagged := u.to.(name.Tag)
	switch other := taken[u.to.Name()]; {
	case u.from == "" && !tagged:
		return nil
	case u.from == "":
		return p.keepSignatures(u)
	case !tagged:
	case other != nil && bytes.Equal(other.own, u.root.raw):
		u.root = other.root
	case other != nil:
		err = errTaken.New("it and %s would both be %s", strings.TrimPrefix(other.key, bundle.ImageKey), u.to).Hint("pass --by-registry, which puts each under the name of its registry")
	default:
		u.own, taken[u.to.Name()] = u.root.raw, u
		err = p.keepOthers(u)
	}
	if u.pinned && (!tagged || errors.Is(err, errTaken)) {
		u.to, u.from, err = u.to.Context().Tag(fmt.Sprintf("%.100s-%.12s", cmp.Or(tag.TagStr(), "pinned"), store.DigestOf(u.root.raw).Hex())), "", nil
	}
	return err
}

// keepOthers adds the architectures that only the site's tag has. It refuses to replace an image of unknown origin.
func (p *pusher) keepOthers(u *upload) error {
	live, err := remote.Get(u.to, p.options...)
	if gather.IsAbsent(err) || err == nil && bytes.Equal(live.Manifest, u.root.raw) {
		return nil
	} else if err != nil {
		return err
	}
	architecture := ""
	if !live.MediaType.IsIndex() {
		var config *v1.ConfigFile
		image, err := live.Image()
		if err == nil {
			config, err = image.ConfigFile()
		}
		if err != nil {
			return err
		}
		architecture = cmp.Or(config.Architecture, p.bundle.Architecture)
	}
	theirs := document{live.Manifest, live.MediaType}.platforms(architecture)
	has := func(images []v1.Descriptor) func(v1.Descriptor) bool {
		return func(d v1.Descriptor) bool {
			return slices.ContainsFunc(images, func(other v1.Descriptor) bool { return other.Digest == d.Digest })
		}
	}
	if !u.pinned && !slices.ContainsFunc(u.platforms, func(d v1.Descriptor) bool { return !has(theirs)(d) }) {
		u.root = document{live.Manifest, live.MediaType} // it has all of ours already
		return nil
	}
	kept := slices.DeleteFunc(slices.Clone(theirs), func(d v1.Descriptor) bool {
		return platformOf(d) == "unknown/unknown" || slices.ContainsFunc(u.platforms, func(ours v1.Descriptor) bool { return platformOf(ours) == platformOf(d) })
	})
	if u.pinned && len(kept) > 0 {
		return errTaken
	} else if !p.Replace && !slices.ContainsFunc(theirs, has(u.platforms)) {
		if isOurs, err := p.holds(u.to, u.marker(live.Manifest)); err != nil {
			return err
		} else if !isOurs {
			return errTaken.New("the registry has another image as %s, and it is not known to be a version of this one", u.to).Hint("pass --replace if it is, or else --by-registry")
		}
	}
	if len(kept) > 0 {
		u.root = indexOf(append(kept, u.platforms...))
	}
	return nil
}

// holds reports whether a tag's repository has a blob.
func (p *pusher) holds(tag name.Reference, blob v1.Layer) (bool, error) {
	digest, _ := blob.Digest() // it is in memory
	layer, err := remote.Layer(tag.Context().Digest(digest.String()), p.options...)
	if err != nil {
		return false, err
	}
	return partial.Exists(layer)
}

// keepSignatures adds the signatures that only the registry has under the same tag.
func (p *pusher) keepSignatures(u *upload) error {
	live, err := remote.Get(u.to, p.options...)
	if gather.IsAbsent(err) {
		return nil
	} else if err != nil {
		return err
	}
	ours, unparsed := v1.ParseManifest(bytes.NewReader(u.root.raw))
	theirs, err := v1.ParseManifest(bytes.NewReader(live.Manifest))
	if err := errors.Join(err, unparsed); err != nil {
		return err
	}
	for _, layer := range theirs.Layers {
		if !slices.ContainsFunc(ours.Layers, func(other v1.Descriptor) bool {
			return other.Digest == layer.Digest && maps.Equal(other.Annotations, layer.Annotations)
		}) {
			ours.Layers = append(ours.Layers, layer)
			u.root.raw, err = json.Marshal(ours)
		}
	}
	return err
}
