package gather

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/text"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// The limits on one artifact, unpacked.
const (
	maxSize  = 8 * size.GiB
	maxFiles = 10_000
)

func (g *Gatherer) artifact(ctx context.Context, goal *node.Artifact, checksums []string, local string) (artifact bundle.Artifact, err error) {
	wanted := make([]string, len(checksums))
	for i, checksum := range checksums {
		if wanted[i], err = digestIn(ctx, checksum, goal.Source); err != nil {
			return nil, fmt.Errorf("its checksum: %w", err)
		}
	}
	var source io.ReadCloser
	if local != "" {
		source, err = os.Open(local)
	} else {
		source, err = get(ctx, goal.Source, slices.ContainsFunc(checksums, func(checksum string) bool { return !IsURL(checksum) }))
	}
	if err != nil {
		return nil, err
	}
	defer source.Close()

	hash := sha256.New()
	limited := &io.LimitedReader{R: io.TeeReader(source, hash), N: int64(maxSize)}
	if goal.Archive {
		artifact, err = g.unpack(limited)
	} else {
		artifact = bundle.Artifact{{Executable: true}}
		artifact[0].Blob, err = g.addWholeFile(limited)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, limited)
	}
	switch {
	case limited.N == 0:
		return nil, errTooLarge
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, problem.New("it is cut off").Hint("try again")
	case err != nil:
		return nil, err
	}
	return artifact, verify(fmt.Sprintf("sha256:%x", hash.Sum(nil)), wanted)
}

func verify(got string, wanted []string) error {
	for _, want := range wanted {
		if got != want {
			return problem.New("it has the digest %s, and its checksum is %s", got, want).Hint("the site or a proxy is damaged, or has been tampered with")
		}
	}
	return nil
}

var errTooLarge = fmt.Errorf("it is past the limit of %s, or of %d files", maxSize, maxFiles)

// digestIn reads a checksum that is a URL: a file as sha256sum writes it, or one with a digest alone.
func digestIn(ctx context.Context, checksum, source string) (string, error) {
	if !IsURL(checksum) {
		return checksum, nil
	}
	body, err := get(ctx, checksum, false)
	if err != nil {
		return "", err
	}
	defer body.Close()
	listing, err := io.ReadAll(io.LimitReader(body, int64(size.MiB)))
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(listing)) {
		words := strings.Fields(line)
		if len(words) == 1 || len(words) == 2 && path.Base(strings.TrimPrefix(words[1], "*")) == path.Base(source) {
			if digest := store.Digest("sha256:" + words[0]); digest.Valid() {
				return string(digest), nil
			}
		}
	}
	return "", fmt.Errorf("%s has none for %s", checksum, path.Base(source))
}

// get uses plain HTTP only on this machine, or for what has a digest already.
func get(ctx context.Context, address string, pinned bool) (io.ReadCloser, error) {
	var client download.Client
	if pinned {
		client.Permit = download.PermitAll
	}
	response, err := client.Get(ctx, address)
	if errors.Is(err, problem.NotFound) {
		return nil, problem.New("%s: %v", address, err).Hint("check the version, and that it exists for this architecture")
	} else if err != nil {
		return nil, problem.Wrap(err).Hint("with no network, use a bundle or a local file")
	}
	return response.Body, nil
}

func (g *Gatherer) unpack(packed io.Reader) (artifact bundle.Artifact, err error) {
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return nil, errors.New("it is not a .tar.gz archive")
	}
	var total int64
	for archive := tar.NewReader(unpacked); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) && artifact == nil {
			return nil, errors.New("the archive holds no file")
		} else if errors.Is(err, io.EOF) {
			return artifact, nil
		} else if err != nil {
			return nil, err
		}
		file := bundle.File{Name: path.Clean(header.Name), Executable: header.Mode&0o100 != 0}
		switch total += header.Size; {
		case header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case header.Typeflag != tar.TypeReg || !fs.ValidPath(file.Name):
			return nil, problem.New("its entry %q is not a plain file inside it", header.Name).Hint("make a link with a Symlink goal")
		case total > int64(maxSize) || len(artifact) == maxFiles:
			return nil, errTooLarge
		}
		if file.Blob, err = g.addProgram(archive); err != nil {
			return nil, fmt.Errorf("%s: %w", text.OneLine(file.Name), err)
		}
		artifact = append(artifact, file)
	}
}
