package gather

import (
	"context"
	"io"
	"os"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// root returns a machine's files, as one tar.
func (g *Gatherer) root(ctx context.Context, reference, local string) (_ bundle.Artifact, err error) {
	var archive io.ReadCloser
	if reference == "" {
		archive, err = g.debootstrap(ctx)
	} else {
		var image v1.Image
		if image, err = g.checkedImage(ctx, reference, local); err == nil {
			archive = mutate.Extract(image)
		}
	}
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	blob, err := g.add(archive)
	return bundle.Artifact{{Blob: blob}}, err
}

func (g *Gatherer) debootstrap(ctx context.Context) (io.ReadCloser, error) {
	if g.Architecture != runtime.GOARCH || os.Geteuid() != 0 {
		return nil, problem.New("debootstrap needs root, on a machine of the node's architecture").Hint("set OCIImage")
	}
	dir, err := os.MkdirTemp("/var/tmp", "bulkhead-root-") // /tmp may forbid devices
	if err != nil {
		return nil, err
	}
	defer func() {
		if system.Empty(dir) == nil {
			_ = os.Remove(dir) // it is only an empty folder
		}
	}()
	root, packed := dir+"/root", dir+"/root.tar"
	words := []string{"unshare", "--mount", "debootstrap", "--variant=minbase", "--include=systemd,systemd-sysv,dbus,iptables,iproute2,kmod,ca-certificates", g.Sources.DebianSuite, root}
	if g.Sources.DebianMirror != "" {
		words = append(words, g.Sources.DebianMirror)
	}
	if _, err := system.Host.Run(ctx, words...); err != nil {
		return nil, problem.Wrap(err).Hint("install debootstrap, or set OCIImage")
	}
	// Files that depend on this machine or on the time are left out.
	_, err = system.Host.Run(ctx, "tar", "--create", "--file", packed, "--directory", root, "--sort=name", "--numeric-owner", "--mtime=@0", "--xattrs", "--pax-option=delete=atime,delete=ctime",
		"--exclude=./var/cache/*/*", "--exclude=./var/log/*.log", "--exclude=./var/lib/apt/lists/*", "--exclude=./etc/machine-id", "--exclude=./var/lib/dbus/machine-id",
		"--exclude=./etc/hostname", "--exclude=./etc/resolv.conf", "--exclude=./dev/*", ".")
	if err != nil {
		return nil, err
	}
	return os.Open(packed) // it outlasts its name
}

// checkedImage reads a local archive twice, since flattening it checks nothing.
func (g *Gatherer) checkedImage(ctx context.Context, reference, local string) (v1.Image, error) {
	from, err := open(ctx, reference, archivesOf(local), g.Architecture)
	if err != nil {
		return nil, err
	}
	image, err := from.imageFor(from.root, g.Architecture)
	if err == nil && local != "" {
		err = (&parts{origin: from, gatherer: new(Gatherer)}).add(image)
	}
	if err != nil {
		return nil, err
	}
	return partial.CompressedToImage(stored{from, image})
}

// stored is a manifest or a layer, as go-containerregistry takes them.
type stored struct {
	*origin
	descriptor v1.Descriptor
}

func (s stored) MediaType() (types.MediaType, error) { return s.descriptor.MediaType, nil }
func (s stored) Digest() (v1.Hash, error)            { return s.descriptor.Digest, nil }
func (s stored) Size() (int64, error)                { return s.descriptor.Size, nil }
func (s stored) Compressed() (io.ReadCloser, error)  { return s.open(s.descriptor) }
func (s stored) RawManifest() ([]byte, error)        { return s.read(s.descriptor, new(manifest)) }

func (s stored) RawConfigFile() ([]byte, error) {
	var m manifest
	if _, err := s.read(s.descriptor, &m); err != nil {
		return nil, err
	}
	return s.read(m.Config, new(imageConfig))
}

func (s stored) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	return stored{s.origin, v1.Descriptor{Digest: digest, MediaType: types.OCILayer}}, nil
}
