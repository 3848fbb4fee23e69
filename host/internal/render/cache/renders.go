package cache

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Result is what a successful call wrote.
type Result struct {
	Stdout, Stderr []byte
}

// maxTraces is how many different sets of questions are kept for one start. A
// few let a user switch between branches that read different files.
const maxTraces = 4

// Lookup returns the result of an earlier call that had this start, and whose
// questions still get the same answers. Any damage is a miss.
//
// Two kinds of entry make this work. The entry under the start key lists the questions of recent
// calls. Asking them again gives the key of the entry with the result.
// reset is called before each list is asked, since a question may change the
// answers to later ones.
func (d Dir) Lookup(start Key, reset func() error, answer Answerer) (Result, bool) {
	for _, trace := range d.read(start) {
		if reset() != nil {
			break
		}
		replay := NewRecorder(start, answer)
		failed := slices.ContainsFunc(split(trace), func(query []byte) bool {
			_, err := replay.Answer(wire.DecodeQuery(query))
			return err != nil
		})
		if failed {
			continue
		}
		if parts := d.read(replay.resultKey()); len(parts) == 2 {
			return Result{Stdout: parts[0], Stderr: parts[1]}, true
		}
	}
	return Result{}, false
}

// Store keeps the result of a recorded call, and returns the space that it has taken, at most.
func (d Dir) Store(r *Recorder, result Result) (size.Bytes, error) {
	first, err := d.write(r.resultKey(), result.Stdout, result.Stderr)
	if err != nil {
		return 0, err
	}
	var trace []byte
	for _, query := range r.queries {
		trace = join(trace, query.Encode())
	}
	others := slices.DeleteFunc(d.read(r.start), func(other []byte) bool { return bytes.Equal(other, trace) })
	second, err := d.write(r.start, append([][]byte{trace}, others[:min(len(others), maxTraces-1)]...)...)
	return first + second, err
}

func (r *Recorder) resultKey() Key { return NewKey([]byte("result"), r.key[:]) }

// open derives an entry's file and its cipher from the key. Neither leads to the other.
func (d Dir) open(key Key) (string, cipher.AEAD, error) {
	name, secret := NewKey([]byte("name"), key[:]), NewKey([]byte("secret"), key[:])
	block, err := aes.NewCipher(secret[:])
	if err != nil {
		return "", nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return filepath.Join(d.renders(), hex.EncodeToString(name[:])), aead, err
}

func (d Dir) read(key Key) [][]byte {
	name, aead, err := d.open(key)
	if err != nil {
		return nil
	}
	sealed, err := os.ReadFile(name)
	if err != nil {
		return nil
	}
	plain, err := aead.Open(sealed[:0], nil, sealed, nil)
	if err != nil {
		return nil
	}
	_ = os.Chtimes(name, time.Time{}, time.Now()) // only orders eviction
	return split(plain)
}

// write renames the entry into place, so that a reader gets the old one or the
// new. It does not sync: what a crash tears fails to decrypt.
func (d Dir) write(key Key, parts ...[]byte) (size.Bytes, error) {
	name, aead, err := d.open(key)
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(d.renders(), 0o700); err != nil {
		return 0, err
	}
	temp, err := os.CreateTemp(d.renders(), "partial-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(temp.Name())
	n, err := temp.Write(aead.Seal(nil, nil, join(nil, parts...), nil))
	if closeErr := temp.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		return 0, err
	}
	return onDisk(int64(n)), os.Rename(temp.Name(), name)
}

func join(dst []byte, parts ...[]byte) []byte {
	for _, part := range parts {
		dst = append(binary.AppendUvarint(dst, uint64(len(part))), part...)
	}
	return dst
}

// split reverses join. Its input has been authenticated.
func split(joined []byte) (parts [][]byte) {
	for len(joined) > 0 {
		size, n := binary.Uvarint(joined)
		end := n + int(size)
		parts, joined = append(parts, joined[n:end]), joined[end:]
	}
	return parts
}
