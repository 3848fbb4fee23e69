package worker

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/version"
	"github.com/bulkhead/bulkhead/internal/wasmfile"
	"golang.org/x/sync/errgroup"
)

// compiled is the folder that keeps one module's machine code.
//
// Even when its cache has the code, wazero first decodes, validates and hashes
// the whole module, which takes most of a small render's time. So the folder
// holds a hollow copy of the module, with empty function bodies, and the code of
// the real module filed where wazero looks for that of the hollow one. The real
// module was validated when it was compiled. Should wazero ever compile the
// hollow one, every function in it traps. The module's data is in a file of its
// own, from which each instance's memory is filled.
type compiled struct {
	dir, digest string
}

const (
	hollowFile = "hollow.wasm"
	dataFile   = "data"
	sealFile   = "seal" // its time is that of the latest use, to within a day

	keepUnused = 30 * 24 * time.Hour

	// compilePatience is how long to wait for another process, which may have been stopped.
	compilePatience = 45 * time.Second
)

var errHeldUp = errors.New("another process is still compiling it")

func newCompiled(cacheDir, digest string) compiled {
	name := fmt.Sprintf("%.32s-%s-%s-2", digest, version.Of("github.com/tetratelabs/wazero"), runtime.GOARCH) // the last is the layout's number
	return compiled{dir: filepath.Join(cacheDir, name), digest: digest}
}

// codeFile finds the one entry in a cache folder of wazero's.
func codeFile(dir string) (string, error) {
	for range 2 {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return "", err
		}
		if len(entries) != 1 {
			return "", fmt.Errorf("%s has %d entries, not one", dir, len(entries))
		}
		dir = filepath.Join(dir, entries[0].Name())
	}
	return dir, nil
}

// seal sums what wazero's own checksum leaves out: the hollow module, the table of functions at the
// start of the code file, and what follows the code. It changes if wazero adds or
// replaces a file, as it does on another kind of processor.
func seal(dir string, hollow []byte) (string, error) {
	name, err := codeFile(filepath.Join(dir, "code"))
	if err != nil {
		return "", err
	}
	code, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer code.Close()
	info, err := code.Stat()
	if err != nil {
		return "", err
	}
	// The table has 8 bytes for each function, of which the hollow module has 5.
	table := crc32.NewIEEE()
	if _, err := io.Copy(table, io.LimitReader(code, min(2*int64(len(hollow)), 1<<20))); err != nil {
		return "", err
	}
	if _, err := io.Copy(table, io.NewSectionReader(code, max(0, info.Size()-64<<10), 64<<10)); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s %d %08x %08x ", info.Name(), info.Size(), table.Sum32(), crc32.ChecksumIEEE(hollow)), nil
}

// dataSeal follows the seal in its file.
func dataSeal(checksum uint32) string { return fmt.Sprintf("%08x\n", checksum) }

// loadCompiled reports whether the folder held the module, undamaged.
func (w *worker) loadCompiled(ctx context.Context, c compiled) bool {
	want, err := os.ReadFile(filepath.Join(c.dir, sealFile))
	if err != nil {
		return false
	}
	hollow, err := os.ReadFile(filepath.Join(c.dir, hollowFile))
	if err != nil {
		return false
	}
	data, err := os.Open(filepath.Join(c.dir, dataFile))
	if err != nil {
		return false
	}
	defer func() {
		if w.data == nil {
			_ = data.Close() // it was only read
		}
	}()
	sum, summing, size := crc32.NewIEEE(), errgroup.Group{}, int64(0)
	summing.Go(func() (err error) { size, err = io.Copy(sum, data); return err }) // while the code loads
	sealed := func() string {
		got, err := seal(c.dir, hollow)
		if rest, found := strings.CutPrefix(string(want), got); err == nil && found {
			return rest
		}
		return ""
	}
	if sealed() == "" {
		return false
	}
	r, module, err := compileModule(ctx, hollow, filepath.Join(c.dir, "code"))
	if errors.Join(err, summing.Wait()) != nil || sealed() != dataSeal(sum.Sum32()) {
		return false
	}
	w.runtime, w.module, w.data = r, module, &image{data, size}

	if name := filepath.Join(c.dir, sealFile); unusedFor(name) > 24*time.Hour {
		_ = os.Chtimes(name, time.Time{}, time.Now()) // a cache that is read-only is never evicted either
	}
	return true
}

// compileAndKeep compiles the module and fills its folder. Of several processes
// that start together, one compiles and the others wait. If only the keeping
// fails, the worker has its module all the same.
func (w *worker) compileAndKeep(ctx context.Context, c compiled) error {
	if err := os.MkdirAll(filepath.Dir(c.dir), 0o700); err != nil {
		return err
	}
	lock := flock.New(c.dir + ".lock")
	defer lock.Close()
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		w.notify("waiting for the %s plugin to be compiled", w.name)
		waiting, cancel := context.WithTimeout(ctx, compilePatience)
		defer cancel()
		if _, err := lock.TryLockContext(waiting, 50*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
			return errHeldUp
		} else if err != nil {
			return err
		}
	}
	if w.loadCompiled(ctx, c) {
		return nil
	}

	evictUnused(filepath.Dir(c.dir))
	w.send(wire.TypeWantCode)
	if packed := w.receive(wire.TypeCode); len(packed) > 0 && c.unpack(packed) == nil && w.loadCompiled(ctx, c) {
		return nil
	}
	w.notify("compiling the %s plugin, once for this machine", w.name)
	if err := os.RemoveAll(c.dir); err != nil {
		return err
	}
	file, err := w.fetchModule()
	if err != nil {
		return err
	}
	whole := filepath.Join(c.dir, "whole")
	defer os.RemoveAll(whole)
	if err := w.compile(ctx, func() (*wasmfile.File, error) { return file, nil }, whole); err != nil {
		return err
	}
	return c.fill(ctx, file, whole)
}

// fill writes the seal last, so that a folder is either whole or ignored.
func (c compiled) fill(ctx context.Context, file *wasmfile.File, whole string) error {
	if err := file.Hollow(); err != nil {
		return err
	}
	data := file.TakeData()
	file.SetCustom("bulkhead.hollow", []byte(c.digest))
	hollow := file.Bytes()
	r, _, err := compileModule(ctx, hollow, filepath.Join(c.dir, "code"))
	if err != nil {
		return err
	}
	defer r.Close(ctx)

	from, err := codeFile(whole)
	if err != nil {
		return err
	}
	to, err := codeFile(filepath.Join(c.dir, "code"))
	if err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(filepath.Join(c.dir, hollowFile), hollow, 0o600), os.WriteFile(filepath.Join(c.dir, dataFile), data, 0o600)); err != nil {
		return err
	}
	sum, err := seal(c.dir, hollow)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.dir, sealFile), []byte(sum+dataSeal(crc32.ChecksumIEEE(data))), 0o600)
}

func evictUnused(cacheDir string) {
	entries, _ := os.ReadDir(cacheDir) // eviction is best effort throughout
	for _, entry := range entries {
		dir := filepath.Join(cacheDir, strings.TrimSuffix(entry.Name(), ".lock"))
		// One with no seal was left by a process that was killed, unless that is still at work.
		_, err := os.Stat(filepath.Join(dir, sealFile))
		if unusedFor(filepath.Join(dir, sealFile)) <= keepUnused && !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		lock := flock.New(dir + ".lock")
		if free, _ := lock.TryLock(); free {
			_ = os.RemoveAll(dir)
			if unusedFor(lock.Path()) > keepUnused { // or else someone may be about to lock it
				_ = os.Remove(lock.Path())
			}
		}
		_ = lock.Close()
	}
}

func unusedFor(name string) time.Duration {
	info, err := os.Stat(name)
	if err != nil {
		return 0
	}
	return time.Since(info.ModTime())
}
