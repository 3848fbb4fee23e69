package bundle

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/version"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

const (
	manifestName  = "manifest.json"
	signatureName = "manifest.json.sig"
	maxManifest   = 16 * size.MiB
	block         = 512
)

// Progress is told how many bytes are through.
type Progress func(done, total int64)

// header is fixed by a name and a size, so a reader can check every byte of it.
func header(name string, size int64) *tar.Header {
	return &tar.Header{Name: name, Size: size, Mode: 0o644, ModTime: time.Unix(0, 0), Typeflag: tar.TypeReg, Format: tar.FormatGNU}
}

func blobName(b store.Blob) string { return "blobs/sha256/" + b.Digest.Hex() }

func total(blobs []store.Blob) (sum int64) {
	for _, b := range blobs {
		sum += b.Size
	}
	return sum
}

// Write writes a bundle, and empties the store as it goes. sign returns the manifest's signature, or "" for none.
func Write(ctx context.Context, to io.Writer, m Manifest, from store.Store, sign func([]byte) (string, error), progress Progress) error {
	m.Version, m.MadeBy = formatVersion, version.String()
	manifest, err := json.MarshalIndent(m, "", " ")
	if err != nil {
		return err
	}
	if len(manifest) > int(maxManifest) {
		return problem.New("the list of its files passes the limit of %s", maxManifest).Hint("bundle fewer pipelines, or pack many small files into an archive")
	}
	signed, err := sign(manifest)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(to)
	for i, data := range [][]byte{manifest, []byte(signed)} {
		if err := archive.WriteHeader(header([]string{manifestName, signatureName}[i], int64(len(data)))); err != nil {
			return err
		}
		if _, err := archive.Write(data); err != nil {
			return err
		}
	}
	blobs := m.Blobs()
	done, all := int64(0), total(blobs)
	for _, b := range blobs {
		if err := errors.Join(context.Cause(ctx), archive.WriteHeader(header(blobName(b), b.Size))); err != nil {
			return err
		}
		if err := from.Move(archive, b); err != nil {
			return fmt.Errorf("%s: %w", b.Digest, err)
		}
		done += b.Size
		progress(done, all)
	}
	return archive.Close()
}

// Bundle is an open bundle, whose manifest can be trusted as far as its key can.
type Bundle struct {
	Manifest
	Signed bool
	// KeyFile, if set, names a file in the bundle that holds the key which signed it. It then counts as unsigned.
	KeyFile string
	Head    Head
	loose   store.Store // has the contents, if there is no file
	file    *parts
	offsets map[store.Blob]int64
}

var errDamaged = problem.New("the bundle is damaged, or has been changed").Hint("copy it again, and compare its SHA-256 on both sides")

// Open reads the manifest, and checks it against a public key unless that is nil.
// It checks all else but the contents, which are for [Bundle.Verify].
func Open(name string, publicKey []byte) (_ *Bundle, err error) {
	b := &Bundle{offsets: map[store.Blob]int64{}}
	if b.file, err = openParts(name); err != nil {
		return nil, err
	}
	if err := b.read(publicKey); err != nil {
		b.Close()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return b, nil
}

// Close releases the file.
func (b *Bundle) Close() {
	if b.file != nil {
		b.file.close()
	}
}

func (b *Bundle) read(publicKey []byte) error {
	archive := tar.NewReader(io.NewSectionReader(b.file, 0, math.MaxInt64))
	var entries [2][]byte
	for i, name := range []string{manifestName, signatureName} {
		found, err := archive.Next()
		if errors.Is(err, io.ErrUnexpectedEOF) && i > 0 {
			return b.file.incomplete(0)
		} else if err != nil || found.Name != name || found.Size > int64(maxManifest) {
			return problem.New("it is not a bundle, or its start is damaged").Hint("`bulkhead bundle create` makes one")
		}
		if entries[i], err = io.ReadAll(archive); err != nil {
			return b.file.incomplete(0)
		}
	}
	manifest, signed := entries[0], string(entries[1])
	if err := b.readHead(Head{manifest, signed}, publicKey); err != nil {
		return err
	}
	length := 2*block + padded(int64(len(manifest))) + padded(int64(len(signed)))
	for _, blob := range b.Blobs() {
		length += padded(blob.Size)
	}
	if b.file.size() < length {
		return b.file.incomplete(length)
	}

	var at int64
	intact := b.expectEntry(&at, manifestName, int64(len(manifest))) && b.expectEntry(&at, signatureName, int64(len(signed)))
	for _, blob := range b.Blobs() {
		b.offsets[blob] = at + block
		intact = intact && blob.Digest.Valid() && b.expectEntry(&at, blobName(blob), blob.Size)
	}
	if !intact || !b.holds(at, make([]byte, 2*block)) || b.file.size() != length {
		return errDamaged
	}
	if !b.Signed {
		return nil
	}
	return b.checkKey(signature.Signer{Signature: signed, Data: manifest}, publicKey != nil)
}

// OriginName names the bundle's project to a set. With no git remote on record, each bundle is a
// project of its own.
func (b *Bundle) OriginName() string {
	return cmp.Or(b.Origin, fmt.Sprintf("bundle %.12s", store.DigestOf(b.Head.Manifest).Hex()))
}

// padded returns the length of an entry with its header.
func padded(size int64) int64 { return block + size + -size&(block-1) }

// expectEntry checks an entry's header and padding, and moves past it.
func (b *Bundle) expectEntry(at *int64, name string, size int64) bool {
	var want bytes.Buffer
	if tar.NewWriter(&want).WriteHeader(header(name, size)) != nil {
		return false
	}
	start, padding := *at, make([]byte, -size&(block-1))
	*at += block + size + int64(len(padding))
	return b.holds(start, want.Bytes()) && b.holds(start+block+size, padding)
}

func (b *Bundle) holds(at int64, want []byte) bool {
	got := make([]byte, len(want))
	_, err := b.file.ReadAt(got, at)
	return err == nil && bytes.Equal(got, want)
}

// Copy writes one blob. It finds damage only at the end, so nothing may use what
// it wrote until it returns.
func (b *Bundle) Copy(to io.Writer, blob store.Blob) error {
	if b.file == nil {
		return b.loose.Copy(to, blob)
	}
	found, err := store.Measure(io.TeeReader(b.Section(blob), to))
	if err == nil && found != blob {
		return errDamaged
	}
	return err
}

// Section returns one blob of the bundle's file, unchecked, for a reader that checks its digest.
func (b *Bundle) Section(blob store.Blob) io.Reader {
	return io.NewSectionReader(b.file, b.offsets[blob], blob.Size)
}

// Holds reports whether the bundle's file has a blob.
func (b *Bundle) Holds(blob store.Blob) bool { return b.offsets[blob] != 0 }

// Extract adds one blob to a store.
func (b *Bundle) Extract(to store.Store, blob store.Blob) error {
	if to.Has(blob) {
		return nil
	}
	if b.file == nil {
		data, err := b.loose.Get(blob.Digest)
		if err == nil {
			_, err = to.Put(data)
		}
		return err
	}
	added, err := to.Add(b.Section(blob))
	if err == nil && added != blob {
		return errDamaged
	}
	return err
}

// Verify checks all contents, on every core.
func (b *Bundle) Verify(ctx context.Context, progress Progress) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var lock sync.Mutex
	blobs := b.Blobs()
	done, all := int64(0), total(blobs)
	for _, blob := range blobs {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			err := b.Copy(io.Discard, blob)
			lock.Lock()
			defer lock.Unlock()
			done += blob.Size
			progress(done, all)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("%s: %w", b.file.name, err)
	}
	return nil
}
