package bundle

import (
	"bytes"
	"crypto/elliptic"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/store"
)

type keyPair struct{ private, public, password []byte }

func newKeyPair(t *testing.T, password string) keyPair {
	protect := cryptoutils.SkipPassword
	if password != "" {
		protect = cryptoutils.StaticPasswordFunc([]byte(password))
	}
	private, public, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), protect)
	if err != nil {
		t.Fatal(err)
	}
	return keyPair{private, public, []byte(password)}
}

// signedWith writes a bundle of some files, and returns its name.
func signedWith(t *testing.T, key keyPair, files ...[]byte) string {
	from, m := store.Store(t.TempDir()), Manifest{Kind: ForApplication}
	for _, contents := range files {
		blob, err := from.Add(bytes.NewReader(contents))
		if err != nil {
			t.Fatal(err)
		}
		m.Project = append(m.Project, File{Name: blob.Digest.Hex(), Blob: blob})
	}
	var written bytes.Buffer
	name := filepath.Join(t.TempDir(), "bundle")
	sign := func(manifest []byte) (string, error) { return signature.Sign(key.private, key.password, manifest) }
	if err := errors.Join(Write(t.Context(), &written, m, from, sign, func(_, _ int64) {}), os.WriteFile(name, written.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestABundleWithItsOwnKeyCountsAsUnsigned(t *testing.T) {
	t.Setenv(signature.PasswordVariable, "")
	own, other, locked := newKeyPair(t, ""), newKeyPair(t, ""), newKeyPair(t, "password")
	quoted, _ := json.Marshal(string(own.private)) // it is a string
	for name, c := range map[string]struct {
		key      keyPair
		files    [][]byte
		unsigned bool
	}{
		"its key":                         {own, [][]byte{own.private}, true},
		"its key in JSON":                 {own, [][]byte{quoted}, true},
		"its key in YAML with CRLF":       {own, [][]byte{bytes.ReplaceAll(own.private, []byte("\n"), []byte("\r\n    "))}, true},
		"its locked key and the pair's":   {locked, [][]byte{locked.private, locked.public}, true},
		"another key, and its public one": {own, [][]byte{other.private, own.public}, false},
		"another locked key":              {own, [][]byte{locked.private, locked.public}, false},
	} {
		file := signedWith(t, c.key, c.files...)
		b, err := Open(file, c.key.public)
		if err == nil {
			b.Close()
		}
		if c.unsigned != (err != nil) || err != nil && !strings.Contains(problem.Format(err), "hint: replace the key") {
			t.Errorf("%s: got %v", name, err)
		}
		if b, err = Open(file, nil); err != nil {
			t.Fatalf("%s: %v", name, err)
		} else if b.Close(); b.Signed == c.unsigned {
			t.Errorf("%s: signed is %t", name, b.Signed)
		}
	}
}
