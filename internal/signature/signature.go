// Package signature makes and checks detached signatures, with keys and format
// as `cosign sign-blob --key` has them: PEM keys, and a signature in base64.
package signature

import (
	"bytes"
	"cmp"
	"crypto"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/text"
)

// MaxKey is the size of the largest file of a key, or of a signature.
const MaxKey = 64 * size.KiB

// BundleSuffix ends the name of a signature's file in the format that cosign 3 writes.
const BundleSuffix = ".sigstore.json"

// ErrMismatch means that another key made the signature, or that it is of other contents.
var ErrMismatch = errors.New("the signature was not made by this key, or not of these contents")

// Sign signs data with a private key, which the password may protect.
func Sign(privateKey, password, data []byte) (string, error) {
	decoded, err := text.Decode(privateKey)
	if err != nil {
		return "", err
	}
	key, err := cryptoutils.UnmarshalPEMToPrivateKey(decoded, cryptoutils.StaticPasswordFunc(password))
	if err != nil {
		return "", fmt.Errorf("cannot read the private key: %w", err)
	}
	signer, err := signature.LoadSigner(key, crypto.SHA256)
	if err != nil {
		return "", err
	}
	signed, err := signer.SignMessage(bytes.NewReader(data))
	return base64.StdEncoding.EncodeToString(signed), err
}

// Parse returns the signature in a .sig file, or in one of cosign's bundles. Of a bundle nothing else is read.
func Parse(file []byte) (string, error) {
	file, err := text.Decode(file)
	if err != nil {
		return "", err
	}
	var bundle struct {
		MessageSignature struct{ Signature string }
		Base64Signature  string
	}
	if json.Unmarshal(file, &bundle) == nil {
		if file = []byte(cmp.Or(bundle.MessageSignature.Signature, bundle.Base64Signature)); len(file) == 0 {
			return "", errors.New("the bundle has no signature of a file, as `cosign sign-blob --bundle` writes one")
		}
	}
	signed, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(file)))
	if err != nil || len(signed) == 0 {
		return "", errors.New("not a signature in base64, as `cosign sign-blob --output-signature` writes one")
	}
	return base64.StdEncoding.EncodeToString(signed), nil
}

// Verify checks a signature of data against public keys in PEM. Any of them may have made it.
func Verify(publicKeys []byte, encoded string, data []byte) error {
	rest, err := text.Decode(publicKeys)
	if err != nil {
		return err
	}
	signed, malformed := base64.StdEncoding.Strict().DecodeString(encoded)
	verdict := errors.New("not a public key in PEM")
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		key, err := cryptoutils.UnmarshalPEMToPublicKey(pem.EncodeToMemory(block))
		if err != nil {
			return fmt.Errorf("not a public key in PEM: %w", err)
		}
		verifier, err := signature.LoadVerifier(key, crypto.SHA256)
		if err != nil {
			return err
		} else if malformed == nil && verifier.VerifySignature(bytes.NewReader(signed), bytes.NewReader(data)) == nil {
			verdict = nil
		} else if verdict != nil {
			verdict = ErrMismatch
		}
	}
	return verdict
}
