// Image writes the controller's image as an archive, as `docker save` would, with no
// daemon. Run it from the root of the module, after `make build`:
//
//	go run ./build/image [-base REFERENCE] [-tag NAME] [-o FILE]
//
// The image needs git and the public CAs. With no base, it gets this machine's, which must
// then be Linux.
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/bulkhead/bulkhead/internal/version"
)

func main() {
	log.SetFlags(0)
	base := flag.String("base", "", "start from the image `REFERENCE`, which must have git and the public CAs")
	binary := flag.String("binary", "bin/bulkhead", "the `FILE` to run")
	tag := flag.String("tag", version.Image(), "the image's `NAME`")
	output := flag.String("o", "dist/bulkhead-image.tar", "the `FILE` to write")
	flag.Parse()
	image, err := build(*base, *binary)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(*output), 0o755), crane.Save(image, *tag, *output))
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(*output, "holds", *tag)
}

func build(base, binary string) (image v1.Image, err error) {
	if base != "" {
		image, err = crane.Pull(base, crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	} else if files, failure := ownGit(); failure != nil {
		err = fmt.Errorf("taking git from this machine: %w\nhint: name an image that has git, with BASE", failure)
	} else {
		image, err = withLayer(empty.Image, files)
	}
	if err == nil {
		image, err = withLayer(image, map[string]string{"/usr/local/bin/bulkhead": binary})
	}
	if err != nil {
		return nil, err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	config.OS, config.Architecture = "linux", runtime.GOARCH
	config.Config = v1.Config{Entrypoint: []string{"/usr/local/bin/bulkhead"}, User: "65532:65532", Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/tmp"}}
	return mutate.ConfigFile(image, config)
}

// ownGit returns the files that git needs to fetch over HTTPS, by their places in the image.
func ownGit() (map[string]string, error) {
	const authorities = "/etc/ssl/certs/ca-certificates.crt"
	said, err := exec.Command("git", "--exec-path").Output()
	if err != nil {
		return nil, err
	}
	helpers := strings.TrimSpace(string(said))
	files := map[string]string{authorities: authorities, "/usr/bin/git": helpers + "/git"}
	for _, name := range []string{"git-remote-http", "git-remote-https"} {
		files[helpers+"/"+name] = helpers + "/" + name
	}
	libraries, err := exec.Command("ldd", helpers+"/git", helpers+"/git-remote-https").Output()
	for _, found := range regexp.MustCompile(`(/\S+) \(0x`).FindAllSubmatch(libraries, -1) {
		files[string(found[1])] = string(found[1])
	}
	return files, err
}

func withLayer(image v1.Image, files map[string]string) (v1.Image, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		contents, err := os.ReadFile(files[name])
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o755, Size: int64(len(contents))})
		}
		if err == nil {
			_, err = archive.Write(contents)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}
