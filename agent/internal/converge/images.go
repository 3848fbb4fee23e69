package converge

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/internal/bundle"
)

// pinLabel keeps the kubelet's garbage collection off an image.
const pinLabel = "io.cri-containerd.pinned"

// ImageName returns a reference as containerd spells it.
func ImageName(reference string) string {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return reference // gathering it has failed
	}
	return strings.Replace(parsed.Name(), name.DefaultRegistry+"/", "docker.io/", 1)
}

// images is a run's view of containerd's images.
type images struct {
	*Run
	listed map[string]string // the rest of each one's line, by name
}

func (i *images) line(ctx context.Context, image string) string {
	if i.listed == nil && !i.assumesEmpty(i.place) {
		i.listed = map[string]string{}
		listing, _ := i.place.Ctr(ctx, nil, "images", "list") // if containerd is down, loading says so
		for line := range strings.Lines(listing) {
			image, rest, _ := strings.Cut(line, " ")
			i.listed[image] = rest
		}
	}
	return i.listed[image]
}

func (i *images) load(ctx context.Context, u *wantedUnit) error {
	image, parts, step := ImageName(u.Spec.(*node.Image).Reference), u.parts, u.Step
	if line := i.line(ctx, image); parts != nil && strings.Contains(line, string(parts[len(parts)-1].Digest)) && strings.Contains(line, pinLabel+"=pinned") {
		return nil
	}
	if !slices.Contains(i.Journal.Images, image) {
		i.Journal.Images = append(i.Journal.Images, image)
	}
	return i.do(ctx, node.Change{Action: "load", Thing: "image " + image, Step: step}, func() error {
		err := feed(func(w io.Writer) error { return writeLayout(w, image, parts) }, func(layout io.Reader) error {
			_, err := i.place.Ctr(ctx, layout, "images", "import", "-")
			return err
		})
		if err == nil {
			_, err = i.place.Ctr(ctx, nil, "images", "label", image, pinLabel+"=pinned")
		}
		return err
	})
}

// unpinOthers leaves the images to the garbage collector, since a pod may use them.
func (i *images) unpinOthers(ctx context.Context) error {
	for _, image := range slices.Clone(i.Journal.Images) {
		if _, wanted := i.steps["the image "+image]; wanted {
			continue
		}
		if len(i.Goals) > 0 && strings.Contains(i.line(ctx, image), pinLabel) {
			if err := i.do(ctx, node.Change{Action: "unpin", Thing: "image " + image}, func() error {
				_, err := i.place.Ctr(ctx, nil, "images", "label", image, pinLabel+"=")
				return err
			}); err != nil {
				return err
			}
		}
		i.Journal.Images = slices.DeleteFunc(i.Journal.Images, func(other string) bool { return other == image })
	}
	return nil
}

// writeLayout writes an image as an OCI archive.
func writeLayout(to io.Writer, image string, parts bundle.Artifact) (err error) {
	archive, root := tar.NewWriter(to), parts[len(parts)-1]
	start := func(name string, size int64) error {
		return archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644})
	}
	for name, text := range map[string]string{
		"oci-layout": `{"imageLayoutVersion":"1.0.0"}`,
		"index.json": fmt.Sprintf(`{"schemaVersion":2,"manifests":[{"mediaType":%q,"digest":%q,"size":%d,"annotations":{"io.containerd.image.name":%q}}]}`,
			root.MediaType, root.Digest, root.Size, image),
	} {
		err = errors.Join(err, start(name, int64(len(text))))
		_, _ = io.WriteString(archive, text) // the writer keeps its error
	}
	for _, part := range parts {
		if err == nil {
			err = errors.Join(start("blobs/sha256/"+part.Digest.Hex(), part.Size), Store.Copy(archive, part.Blob))
		}
	}
	return errors.Join(err, archive.Close())
}

// TrySandbox starts the sandbox image, since a Node can be Ready while no pod can start.
func (r *Run) TrySandbox(ctx context.Context) error {
	const id = "bulkhead-probe"
	remove := func() error {
		err := endTasks(ctx, r.place, id)
		_, _ = r.place.Ctr(ctx, nil, "containers", "delete", id) // it is not there at first
		return err
	}
	if err := remove(); err != nil {
		return err
	}
	_, err := r.place.CtrRun(ctx, "--detach", "--null-io", ImageName(r.Config.CRI.SandboxImage), id)
	if err != nil {
		err = fmt.Errorf("no container can start: %w", err)
	}
	return errors.Join(err, remove())
}
