// Package store keeps downloads under their digests. Whatever it returns has
// been checked against the digest that was asked for.
package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2/maybe"
)

// Digest is "sha256:" and 64 hex digits.
type Digest string

// DigestOf returns the digest of data.
func DigestOf(data []byte) Digest { return Digest(fmt.Sprintf("sha256:%x", sha256.Sum256(data))) }

// Valid reports whether the digest is well formed.
func (d Digest) Valid() bool {
	return regexp.MustCompile(`^sha256:[0-9a-f]{64}$`).MatchString(string(d))
}

// Hex returns the digits.
func (d Digest) Hex() string { return strings.TrimPrefix(string(d), "sha256:") }

// The failures of Get.
var (
	ErrMissing = errors.New("it has not been downloaded")
	ErrDamaged = errors.New("the downloaded copy is damaged")
)

// Store is a folder of downloads. Nothing in it is ever removed unasked.
type Store string

// In returns the store under a cache folder.
func In(cacheDir string) Store { return Store(filepath.Join(cacheDir, "downloads")) }

func (s Store) path(d Digest) string { return filepath.Join(string(s), "sha256", d.Hex()) }

// Get returns the contents with a digest, which must be valid.
func (s Store) Get(d Digest) ([]byte, error) {
	data, err := os.ReadFile(s.path(d))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, ErrMissing
	case err == nil && DigestOf(data) != d:
		return nil, ErrDamaged
	}
	return data, err
}

// Put adds contents, or repairs them.
func (s Store) Put(data []byte) (Digest, error) {
	d := DigestOf(data)
	if err := os.MkdirAll(filepath.Dir(s.path(d)), 0o700); err != nil {
		return "", err
	}
	return d, maybe.WriteFile(s.path(d), data, 0o600)
}

// Clear removes every download.
func (s Store) Clear() error { return os.RemoveAll(filepath.Join(string(s), "sha256")) }
