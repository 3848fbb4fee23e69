package gather

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/bulkhead/bulkhead/internal/images"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// decompress reads gzip, zstd and xz, and passes anything else through.
func decompress(packed io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(packed, 64<<10)
	switch start, _ := buffered.Peek(4); {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return gzip.NewReader(buffered)
	case string(start) == "\x28\xb5\x2f\xfd":
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case string(start) == "\xfd7zX":
		decoder, err := xz.NewReader(buffered)
		return io.NopCloser(decoder), err
	}
	return io.NopCloser(buffered), nil
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

// localArchive is a tar file, which may be compressed, or a folder. Nothing of it is unpacked on disk.
type localArchive string

func (a localArchive) openTar() (io.ReadCloser, error) {
	file, err := os.Open(string(a))
	if err != nil {
		return nil, err
	}
	magic := make([]byte, 5)
	if _, _ = file.ReadAt(magic, 257); string(magic) == "ustar" { // so that a reader can seek
		return file, nil
	}
	contents, err := decompress(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return readCloser{contents, func() error { return errors.Join(contents.Close(), file.Close()) }}, nil
}

func (a localArchive) open(name string) (io.ReadCloser, error) {
	if info, err := os.Stat(string(a)); err == nil && info.IsDir() {
		return os.DirFS(string(a)).Open(name)
	}
	contents, err := a.openTar()
	if err != nil {
		return nil, err
	}
	for archive := tar.NewReader(contents); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			err = fmt.Errorf("%s: %w", name, fs.ErrNotExist)
		}
		if err != nil {
			return nil, errors.Join(err, contents.Close())
		} else if path.Clean(header.Name) == name {
			return readCloser{archive, contents.Close}, nil
		}
	}
}

// openArchive reads what `docker save` writes, or an OCI layout. An archive may be both, and only the layout keeps digests.
func openArchive(file string, reference name.Reference, architecture string) (*origin, error) {
	a := localArchive(file)
	if _, err := os.Stat(file); err != nil {
		return nil, err
	}
	var saved *origin
	savedErr := error(problem.New("an archive of `docker save` does not keep an image's digest").Hint("name the image by a tag, or give an OCI layout"))
	if tag, tagged := reference.(name.Tag); tagged {
		if saved, savedErr = a.asSaved(tag); savedErr == nil {
			if _, err := saved.imageFor(saved.root, architecture); err == nil {
				return saved, nil
			}
		}
	}
	layout, err := a.asLayout(reference, architecture)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, tar.ErrHeader) {
		return saved, savedErr
	}
	return layout, err
}

func (a localArchive) asSaved(tag name.Tag) (*origin, error) {
	image, err := tarball.Image(a.openTar, nil)
	if err != nil { // it may hold several
		image, err = tarball.Image(a.openTar, &tag)
	}
	var root *v1.Descriptor
	if err == nil {
		root, err = partial.Descriptor(image)
	}
	if err != nil {
		return nil, problem.Wrap(err).Hint("give what `docker save` writes, or an OCI layout; either may be compressed with gzip, zstd or xz")
	}
	return &origin{root: *root, open: func(d v1.Descriptor) (io.ReadCloser, error) {
		if d.Digest == root.Digest {
			raw, err := image.RawManifest()
			return io.NopCloser(bytes.NewReader(raw)), err
		} else if d.MediaType.IsConfig() {
			raw, err := image.RawConfigFile()
			return io.NopCloser(bytes.NewReader(raw)), err
		}
		layer, err := image.LayerByDigest(d.Digest)
		if err != nil {
			return nil, err
		}
		return layer.Compressed()
	}}, nil
}

func (a localArchive) asLayout(reference name.Reference, architecture string) (*origin, error) {
	contents, err := a.open("index.json")
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	var index manifest
	raw, err := size.ReadAll(contents, 0, maxManifest)
	if err = cmp.Or(err, json.Unmarshal(raw, &index)); err != nil {
		return nil, fmt.Errorf("index.json: %w", err)
	}
	top := v1.Descriptor{MediaType: types.OCIImageIndex, Digest: v1.Hash{Algorithm: "sha256", Hex: store.DigestOf(raw).Hex()}}
	o := &origin{open: func(d v1.Descriptor) (io.ReadCloser, error) {
		if d.Digest == top.Digest {
			return io.NopCloser(bytes.NewReader(raw)), nil
		}
		return a.open(path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex))
	}}
	_, tagged := reference.(name.Tag)
	named := slices.DeleteFunc(append(slices.Clone(index.Manifests), top), func(d v1.Descriptor) bool {
		full, short := d.Annotations["io.containerd.image.name"], d.Annotations["org.opencontainers.image.ref.name"]
		return d.Digest.String() != reference.Identifier() && (!tagged || images.Normal(cmp.Or(full, short)) != reference.Name() && (full != "" || short != reference.Identifier()))
	})
	switch {
	case len(named) == 1:
		o.root = named[0]
	case len(named) > 1 && !slices.ContainsFunc(named, func(d v1.Descriptor) bool { return d.Platform == nil }):
		at := slices.IndexFunc(named, func(d v1.Descriptor) bool { return d.Platform.OS == "linux" && d.Platform.Architecture == architecture })
		o.root = named[max(at, 0)]
	case tagged && len(index.Manifests) == 1:
		o.root = index.Manifests[0]
	case tagged && !slices.ContainsFunc(index.Manifests, func(d v1.Descriptor) bool { return d.Platform == nil || len(d.Annotations) > 0 && len(named) == 0 }):
		o.root = top
	default:
		return nil, problem.New("the OCI layout has no one image of that name").Hint("save it by itself")
	}
	return o, nil
}
