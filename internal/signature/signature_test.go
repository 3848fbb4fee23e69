package signature_test

import (
	"crypto/elliptic"
	"errors"
	"os"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/bulkhead/bulkhead/internal/signature"
)

// The files in testdata are from `cosign sign-blob --key --bundle`, version 3.0.4.
func TestABundleOfCosignsVerifiesUnderAnyOfSeveralKeys(t *testing.T) {
	read := func(name string) []byte {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	_, other, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.SkipPassword)
	signed, parseErr := signature.Parse(read("data.sigstore.json"))
	if err = errors.Join(err, parseErr); err != nil {
		t.Fatal(err)
	}
	key := string(read("cosign.pub"))
	for keys, want := range map[string]error{key: nil, key + string(other): nil, string(other) + key: nil, string(other): signature.ErrMismatch} {
		if err := signature.Verify([]byte(keys), signed, read("data")); !errors.Is(err, want) {
			t.Errorf("got %v, want %v, with\n%s", err, want, keys)
		}
	}
	if err := signature.Verify([]byte(key), signed, []byte("other contents")); !errors.Is(err, signature.ErrMismatch) {
		t.Errorf("other contents: got %v", err)
	}
}
