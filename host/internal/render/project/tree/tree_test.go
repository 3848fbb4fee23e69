package tree

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
)

// archive has the headers, and no contents.
func archive(t *testing.T, headers ...tar.Header) []byte {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	writer := tar.NewWriter(compressor)
	for _, header := range headers {
		if err := writer.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
	}
	if err := compressor.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func TestArchivesThatAreRefused(t *testing.T) {
	for _, c := range []struct {
		want    string
		headers []tar.Header
	}{
		{"not a path inside it", []tar.Header{{Name: "a/../../b"}}},
		{"not a path inside it", []tar.Header{{Name: "/etc/b"}}},
		{"not a path inside it", []tar.Header{{Name: `..\b`}}},
		{"not a file, a folder or a link inside it", []tar.Header{{Name: "a", Typeflag: tar.TypeLink, Linkname: "../b"}}},
		{"not a file, a folder or a link inside it", []tar.Header{{Name: "a", Typeflag: tar.TypeFifo}}},
		{"there twice", []tar.Header{{Name: "a", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "a/b"}}},
		{"more than the limit of 512MiB", []tar.Header{{Name: "a", Size: 1 << 40}}},
		{"the archive is damaged", []tar.Header{{Name: "a", Size: 10}}},
	} {
		if _, err := FromArchive(archive(t, c.headers...), MaxSize); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.headers[0].Name, err, c.want)
		}
	}
}

// Lock files hold digests of this form, so it can never change.
func TestThePackedForm(t *testing.T) {
	const want = "fa/b\x002\x00hifa/empty\x000\x00llink\x003\x00a/b"
	files := New()
	err := errors.Join(files.Add("link", wire.KindLink, []byte("a/b")), files.Add("a/empty", wire.KindFile, nil), files.Add("a/b", wire.KindFile, []byte("hi")))
	if got := string(files.Pack()); err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
	if unpacked, err := Unpack([]byte(want)); err != nil || string(unpacked.Pack()) != want {
		t.Errorf("it does not unpack: %v", err)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add([]byte("fa/b\x003\x00onela/c\x001\x00b"))
	f.Fuzz(func(t *testing.T, packed []byte) {
		first, err := Unpack(packed)
		if err != nil {
			return
		}
		if second, err := Unpack(first.Pack()); err != nil || !bytes.Equal(second.Pack(), first.Pack()) {
			t.Errorf("what was packed does not unpack to the same: %v", err)
		}
	})
}
