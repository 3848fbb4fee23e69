// Package signature makes and checks detached signatures, with keys and format
// as `cosign sign-blob --key` has them: PEM keys, and a signature in base64.
package signature

import (
	"bytes"
	"crypto"
	"encoding/base64"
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

// ErrMismatch means that another key made the signature, or that it is of other contents.
var ErrMismatch = errors.New("the signature was not made by this key, or not of these contents")

// Sign signs data with a private key, which the password may protect.
func Sign(privateKey, password, data []byte) (string, error) {
	pem, err := text.Decode(privateKey)
	if err != nil {
		return "", err
	}
	key, err := cryptoutils.UnmarshalPEMToPrivateKey(pem, cryptoutils.StaticPasswordFunc(password))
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

// Parse returns the signature in a .sig file.
func Parse(file []byte) (string, error) {
	file, err := text.Decode(file)
	if err != nil {
		return "", err
	}
	signed, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(file)))
	if err != nil || len(signed) == 0 {
		return "", errors.New("not a signature in base64, as `cosign sign-blob --output-signature` writes one")
	}
	return base64.StdEncoding.EncodeToString(signed), nil
}

// Verify checks a signature of data against a public key.
func Verify(publicKey []byte, encoded string, data []byte) error {
	pem, err := text.Decode(publicKey)
	if err != nil {
		return err
	}
	key, err := cryptoutils.UnmarshalPEMToPublicKey(pem)
	if err != nil {
		return fmt.Errorf("not a public key in PEM: %w", err)
	}
	verifier, err := signature.LoadVerifier(key, crypto.SHA256)
	if err != nil {
		return err
	}
	signed, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil || verifier.VerifySignature(bytes.NewReader(signed), bytes.NewReader(data)) != nil {
		return ErrMismatch
	}
	return nil
}
