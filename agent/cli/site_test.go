package cli_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/rogpeppe/go-internal/testscript"
)

const siteKey = "site"

// site is a registry, and the four download sites, each with its own layout and its
// own form of checksum. As GitHub does, it answers a release's URL with a redirect.
type site struct {
	host     string
	files    sync.Map
	requests atomic.Int64
}

func newSite(t *testing.T) *site {
	s := &site{}
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		switch contents, found := s.files.Load(r.URL.Path); {
		case !found:
			images.ServeHTTP(w, r)
		case !strings.HasPrefix(r.URL.Path, "/k8s/") && r.URL.RawQuery == "":
			http.Redirect(w, r, r.URL.Path+"?signed", http.StatusFound)
		default:
			fmt.Fprint(w, contents)
		}
	}))
	t.Cleanup(server.Close)
	s.host = strings.TrimPrefix(server.URL, "http://")

	publish := func(file, contents string) (digest, line string) {
		s.files.Store(file, contents)
		digest = fmt.Sprintf("%x", sha256.Sum256([]byte(contents)))
		return digest, digest + "  " + path.Base(file) + "\n"
	}
	var runc string
	for _, arch := range []string{"amd64", "arm64"} {
		file := "/k8s/v1.34.3/bin/linux/" + arch + "/kubelet"
		digest, _ := publish(file, "kubelet for "+arch)
		s.files.Store(file+".sha256", digest)

		file = "/containerd/v2.3.9/containerd-2.3.9-linux-" + arch + ".tar.gz"
		_, line := publish(file, archive(t, arch, "bin/", "bin/containerd", "bin/ctr"))
		s.files.Store(file+".sha256sum", line)

		file = "/cni/v1.10.0/cni-plugins-linux-" + arch + "-v1.10.0.tgz"
		_, line = publish(file, archive(t, arch, "./", "./bridge", "./loopback"))
		s.files.Store(file+".sha256", line)

		_, line = publish("/runc/v1.5.4/runc."+arch, "runc for "+arch)
		runc += line
	}
	s.files.Store("/runc/v1.5.4/runc.sha256sum", "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n"+runc+"-----BEGIN PGP SIGNATURE-----\n\nc2lnbmVk\n-----END PGP SIGNATURE-----\n")
	return s
}

func archive(t *testing.T, contents string, names ...string) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipped)
	var err error
	for _, name := range names {
		if strings.HasSuffix(name, "/") {
			err = errors.Join(err, files.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeDir}))
		} else {
			err = errors.Join(err, files.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(contents))}))
			fmt.Fprint(files, contents)
		}
	}
	if err := errors.Join(err, files.Close(), zipped.Close()); err != nil {
		t.Error(err)
	}
	return packed.String()
}

// command is one of:
//
//	image NAME...     pushes images for two architectures, and sets $DIGEST to the last
//	holds NAME        checks all of an image, or of an index
//	archs NAME LIST   checks the architectures under a tag
//	sign NAME         adds a signature of what the tag has, and sets $SIGNATURE to its tag
//	layout NAME DIR   saves it as an OCI layout
//	replace PATH TEXT changes a file
//	mark, quiet       the second fails if there has been a request since the first
func (s *site) command(ts *testscript.TestScript, args []string) {
	reference := func(image string) name.Reference {
		parsed, err := name.ParseReference(s.host + "/" + image)
		ts.Check(err)
		return parsed
	}
	switch args[0] {
	case "image":
		for _, image := range args[1:] {
			var index v1.ImageIndex = empty.Index
			for _, arch := range []string{"amd64", "arm64"} {
				one, err := random.Image(1000, 2)
				ts.Check(err)
				about, err := one.ConfigFile()
				ts.Check(err)
				about.OS, about.Architecture = "linux", arch
				one, err = mutate.ConfigFile(one, about)
				ts.Check(err)
				index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: one, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
			}
			digest, err := index.Digest()
			ts.Check(errors.Join(err, remote.WriteIndex(reference(image), index)))
			ts.Setenv("DIGEST", digest.String())
		}
	case "holds":
		found, err := remote.Get(reference(args[1]))
		ts.Check(err)
		if found.MediaType.IsIndex() {
			index, err := found.ImageIndex()
			ts.Check(errors.Join(err, validate.Index(index)))
		} else {
			image, err := found.Image()
			ts.Check(errors.Join(err, validate.Image(image)))
		}
	case "archs":
		index, err := remote.Index(reference(args[1]))
		ts.Check(err)
		manifest, err := index.IndexManifest()
		ts.Check(err)
		var found []string
		for _, image := range manifest.Manifests {
			found = append(found, image.Platform.Architecture)
		}
		if strings.Join(found, ",") != args[2] {
			ts.Fatalf("it has %s", found)
		}
	case "sign":
		found, err := remote.Get(reference(args[1]))
		ts.Check(err)
		signature, err := random.Image(100, 1)
		ts.Setenv("SIGNATURE", "sha256-"+found.Digest.Hex+".sig")
		ts.Check(errors.Join(err, remote.Write(reference(args[1]).Context().Tag(ts.Getenv("SIGNATURE")), signature)))
	case "layout":
		index, err := remote.Index(reference(args[1]))
		ts.Check(err)
		_, err = layout.Write(ts.MkAbs(args[2]), index)
		ts.Check(err)
	case "replace":
		s.files.Store(args[1], args[2])
	case "mark":
		s.requests.Store(0)
	case "quiet":
		if n := s.requests.Load(); n > 0 {
			ts.Fatalf("the site had %d requests", n)
		}
	default:
		ts.Fatalf("there is no command %q", args[0])
	}
}
