// Package store keeps downloads under their digests. Whatever it returns has
// been checked against the digest that was asked for.
package store

import (
	"bytes"
	_ "crypto/sha256" // for package digest
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/bulkhead/bulkhead/internal/folder"
)

// Digest is "sha256:" and 64 hex digits.
type Digest string

// DigestOf returns the digest of data.
func DigestOf(data []byte) Digest { return Digest(digest.FromBytes(data)) }

// Valid reports whether the digest is a well-formed SHA-256.
func (d Digest) Valid() bool {
	return digest.Digest(d).Validate() == nil && digest.Digest(d).Algorithm() == digest.SHA256
}

// Hex returns the digits.
func (d Digest) Hex() string { return strings.TrimPrefix(string(d), "sha256:") }

// The failures of Get.
var (
	ErrMissing = errors.New("it has not been downloaded")
	ErrDamaged = errors.New("the downloaded copy is damaged")
)

// Store is a folder of downloads.
type Store string

// CacheVariable names the folder that holds the caches and the downloads.
const CacheVariable = "BULKHEAD_CACHE_DIR"

// CacheDir returns the folder that the user chose for caches, or the default.
func CacheDir() (string, error) {
	if dir := os.Getenv(CacheVariable); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "bulkhead"), err
}

// Downloads returns the store that renders read. It need not be private, since all that comes out
// of it is checked against a digest.
func Downloads() (Store, error) {
	dir, err := CacheDir()
	return In(dir), err
}

// In returns the store under a cache folder.
func In(cacheDir string) Store { return Store(filepath.Join(cacheDir, "downloads")) }

// Dir returns the folder that has a file for each download.
func (s Store) Dir() string { return filepath.Join(string(s), "sha256") }

func (s Store) path(d Digest) string { return filepath.Join(s.Dir(), d.Hex()) }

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
	blob, err := s.Add(bytes.NewReader(data))
	return blob.Digest, err
}

// Clear removes every download.
func (s Store) Clear() error { return os.RemoveAll(s.Dir()) }

// Blob is contents that are too large to hold in memory.
type Blob struct {
	Digest Digest `json:"digest"`
	Size   int64  `json:"size"`
}

// Measure reads contents, and returns their digest and size.
func Measure(contents io.Reader) (Blob, error) {
	digester := digest.SHA256.Digester()
	size, err := io.Copy(digester.Hash(), contents)
	return Blob{Digest(digester.Digest()), size}, err
}

// Add is like Put, for a stream.
func (s Store) Add(contents io.Reader) (Blob, error) {
	dir := s.Dir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Blob{}, err
	}
	scratch, err := folder.Temp(string(s))
	if err != nil {
		return Blob{}, err
	}
	defer folder.Remove(scratch)
	temp, err := os.CreateTemp(scratch, "")
	if err != nil {
		return Blob{}, err
	}
	blob, err := Measure(io.TeeReader(contents, temp))
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return Blob{}, err
	}
	return blob, os.Rename(temp.Name(), s.path(blob.Digest))
}

// Has reports whether the store has a blob, undamaged.
func (s Store) Has(b Blob) bool { return s.Copy(io.Discard, b) == nil }

// Copy is like Get, for a stream. It finds damage only at the end, so nothing may
// use what it wrote until it returns.
func (s Store) Copy(to io.Writer, b Blob) error {
	file, err := os.Open(s.path(b.Digest))
	if errors.Is(err, fs.ErrNotExist) {
		return ErrMissing
	} else if err != nil {
		return err
	}
	defer file.Close()
	found, err := Measure(io.TeeReader(file, to))
	if err == nil && found != b {
		return ErrDamaged
	}
	return err
}

// Keep removes all but these contents.
func (s Store) Keep(wanted map[Digest]bool) error {
	dir := s.Dir()
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !wanted[Digest("sha256:"+entry.Name())] {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Move is like Copy, and removes the blob. On Linux it frees the disk as it goes.
func (s Store) Move(to io.Writer, b Blob) error {
	file, err := os.OpenFile(s.path(b.Digest), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	found, err := Measure(io.TeeReader(&draining{file: file}, to))
	if err == nil && found != b {
		err = ErrDamaged
	}
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}

type draining struct {
	file        *os.File
	read, freed int64
}

func (d *draining) Read(data []byte) (int, error) {
	const step = 4 << 20
	n, err := d.file.Read(data)
	if d.read += int64(n); d.read-d.freed >= step {
		free(d.file, d.read)
		d.freed = d.read
	}
	return n, err
}
