package controller_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
)

// site serves a folder's files and git repositories, and a registry. Tenants may fetch
// only what is under /open.
type site struct {
	*httptest.Server
	dir string
}

func newSite(t *testing.T) *site {
	s, mux := &site{dir: t.TempDir()}, http.NewServeMux()
	git, err := exec.LookPath("git")
	if err = errors.Join(err, os.Mkdir(s.dir+"/open", 0o755)); err != nil {
		t.Fatal(err)
	}
	repositories := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	mux.Handle("/v2/", registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	mux.Handle("/open/redirect", http.RedirectHandler("/closed/main.jsonnet", http.StatusFound))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/closed"):
			t.Errorf("a tenant reached %s", r.URL)
		case strings.Contains(r.URL.Path, "/.git/"):
			repositories.ServeHTTP(w, r)
		default:
			http.FileServer(http.Dir(s.dir)).ServeHTTP(w, r)
		}
	})
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}

func (s *site) host() string { return strings.TrimPrefix(s.URL, "http://") }

func pack(dir string) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	err := errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), compressor.Close())
	return packed.Bytes(), err
}

// push publishes an archive as `flux push artifact` does.
func push(archive []byte, reference string) error {
	image, err := mutate.AppendLayers(empty.Image, static.NewLayer(archive, "application/vnd.cncf.flux.content.v1.tar+gzip"))
	if err != nil {
		return err
	}
	return crane.Push(image, reference)
}

// fluxKinds defines Flux's sources with no schema, in the versions that its releases have had.
func fluxKinds() (manifests string) {
	for _, kind := range [][3]string{{"GitRepository", "gitrepositories", "v1"}, {"Bucket", "buckets", "v1beta1"}, {"ExternalArtifact", "externalartifacts", "v1"}, {"OCIRepository", "ocirepositories", "v1beta2"}} {
		manifests += fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.source.toolkit.fluxcd.io}
spec:
  group: source.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: %[3]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, kind[0], kind[1], kind[2])
	}
	return manifests
}
