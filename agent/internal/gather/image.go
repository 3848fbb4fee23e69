package gather

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// RegistryOptions leave it to the library when a registry is reached over plain HTTP: on this machine,
// and at a private address.
func RegistryOptions(ctx context.Context) []remote.Option {
	return download.Client{Permit: download.PermitAll}.Registry(ctx)
}

// open returns the image for the architecture, and the index too if the reference
// is that index's digest, which must then stay what it is.
func (g *Gatherer) open(ctx context.Context, reference, local string) (image v1.Image, index v1.ImageIndex, err error) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return nil, nil, err
	}
	_, byDigest := parsed.(name.Digest)
	if local != "" {
		if byDigest {
			return nil, nil, problem.New("an archive does not keep an image's digest").Hint("name the image by a tag")
		}
		if image, err = tarball.ImageFromPath(local, nil); err != nil { // it may hold several
			tag := parsed.(name.Tag)
			image, err = tarball.ImageFromPath(local, &tag)
		}
		if err != nil {
			err = problem.Wrap(err).Hint("`docker save` writes an archive that can be read")
		}
	} else {
		var found *remote.Descriptor
		found, err = remote.Get(parsed, append(RegistryOptions(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: g.Architecture}))...)
		if err == nil && byDigest && found.MediaType.IsIndex() {
			index, err = found.ImageIndex()
		}
		if err == nil {
			image, err = found.Image()
		}
	}
	if err != nil {
		return nil, nil, err
	}
	about, err := image.ConfigFile()
	if err == nil && about.Architecture != "" && about.Architecture != g.Architecture {
		err = fmt.Errorf("it is for %s, not %s", about.Architecture, g.Architecture)
	}
	return image, index, err
}

// Image returns an image's parts, each after those that it names.
func (g *Gatherer) Image(ctx context.Context, reference, local string) (bundle.Artifact, error) {
	image, index, err := g.open(ctx, reference, local)
	if err != nil {
		return nil, err
	}
	p := &parts{gatherer: g}
	if index != nil {
		err = p.addIndex(index)
	} else {
		err = p.addImage(image)
	}
	return p.artifact, err
}

type parts struct {
	gatherer *Gatherer
	artifact bundle.Artifact
}

func (p *parts) add(mediaType types.MediaType, contents io.Reader) (err error) {
	part := bundle.File{MediaType: string(mediaType)}
	part.Blob, err = p.gatherer.add(contents)
	p.artifact = append(p.artifact, part)
	return err
}

func (p *parts) addManifest(of interface {
	partial.WithRawManifest
	MediaType() (types.MediaType, error)
}) error {
	raw, err := of.RawManifest()
	mediaType, typeErr := of.MediaType()
	if err := errors.Join(err, typeErr); err != nil {
		return err
	}
	return p.add(mediaType, bytes.NewReader(raw))
}

func (p *parts) addIndex(index v1.ImageIndex) error {
	children, err := partial.Manifests(index)
	for _, child := range children {
		if image, ok := child.(v1.Image); ok {
			err = errors.Join(err, p.addImage(image))
		} else if inner, ok := child.(v1.ImageIndex); ok {
			err = errors.Join(err, p.addIndex(inner))
		}
	}
	return errors.Join(err, p.addManifest(index))
}

func (p *parts) addImage(image v1.Image) error {
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	config, err := partial.ConfigLayer(image)
	if err != nil {
		return err
	}
	for _, layer := range append(layers, config) {
		contents, err := layer.Compressed() // as it is stored; reading it checks the digest
		if err != nil {
			return err
		}
		if err := errors.Join(p.add("application/octet-stream", contents), contents.Close()); err != nil {
			return err
		}
	}
	return p.addManifest(image)
}

// root returns a machine's files, as one tar.
func (g *Gatherer) root(ctx context.Context, reference, local string) (_ bundle.Artifact, err error) {
	var archive io.ReadCloser
	if reference == "" {
		archive, err = g.debootstrap(ctx)
	} else {
		var image v1.Image
		if image, _, err = g.open(ctx, reference, local); err == nil {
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
	// What tells of this machine, or of this hour, is left out.
	_, err = system.Host.Run(ctx, "tar", "--create", "--file", packed, "--directory", root, "--sort=name", "--numeric-owner", "--mtime=@0", "--xattrs", "--pax-option=delete=atime,delete=ctime",
		"--exclude=./var/cache/*/*", "--exclude=./var/log/*.log", "--exclude=./var/lib/apt/lists/*", "--exclude=./etc/machine-id", "--exclude=./var/lib/dbus/machine-id",
		"--exclude=./etc/hostname", "--exclude=./etc/resolv.conf", "--exclude=./dev/*", ".")
	if err != nil {
		return nil, err
	}
	return os.Open(packed) // it outlasts its name
}
