package worker

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"

	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

// Pack compiles a module, and returns its folder as a compressed archive, for the binary to carry. It suits the
// processors that have the same features as this one. On any other, the seal tells, and the module is compiled.
func Pack(ctx context.Context, module []byte, digest string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "bulkhead-code-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file, err := wasmfile.Parse(module)
	if err != nil {
		return nil, err
	}
	c, whole := newCompiled(dir, digest), filepath.Join(dir, "whole")
	if _, _, err := compileModule(ctx, module, whole); err != nil {
		return nil, err
	} else if err := c.fill(ctx, file, whole); err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	compressor, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedBetterCompression))
	if err != nil {
		return nil, err
	}
	archive := tar.NewWriter(compressor)
	code, err := codeFile(filepath.Join(c.dir, "code"))
	for _, name := range []string{code, filepath.Join(c.dir, hollowFile), filepath.Join(c.dir, dataFile), filepath.Join(c.dir, sealFile)} {
		contents, unread := os.ReadFile(name)
		err = errors.Join(err, unread, archive.WriteHeader(&tar.Header{Name: filepath.ToSlash(name[len(c.dir)+1:]), Size: int64(len(contents))}))
		_, unwritten := archive.Write(contents)
		err = errors.Join(err, unwritten)
	}
	err = errors.Join(err, archive.Close(), compressor.Close())
	return packed.Bytes(), err
}

// unpack fills the folder from the binary's own archive, whose last file is the seal.
func (c compiled) unpack(packed []byte) error {
	decompressor, err := zstd.NewReader(bytes.NewReader(packed))
	if err := errors.Join(err, os.RemoveAll(c.dir)); err != nil {
		return err
	}
	defer decompressor.Close()
	for archive := tar.NewReader(decompressor); ; {
		header, err := archive.Next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		name := filepath.Join(c.dir, header.Name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, archive)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
}
