package signature

import (
	"bytes"
	"crypto"
	"encoding/base64"
	"encoding/pem"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/bulkhead/bulkhead/internal/text"
)

// PasswordVariable holds the password of a private key, as it does for cosign.
const PasswordVariable = "COSIGN_PASSWORD"

// maxKeys bounds the keys that are tried in one file, since a password is slow to try.
const maxKeys = 64

// Signer is whoever made a signature of some data.
type Signer struct {
	Signature string
	Data      []byte
}

// Sighting is what a file holds of a signer's keys.
type Sighting struct {
	Private, Public bool
	// Locked is set for a private key that may be anyone's, since its password is not known.
	Locked bool
}

// Find looks for the signer's keys in a file: as PEM, also within YAML or JSON, and in base64.
func (s Signer) Find(contents []byte) (found Sighting) {
	blocks := pemBlocks(contents)
	for _, block := range blocks[:min(len(blocks), maxKeys)] {
		if strings.HasSuffix(block.Type, "PUBLIC KEY") {
			found.Public = found.Public || Verify(pem.EncodeToMemory(block), s.Signature, s.Data) == nil
		} else if public := publicKeyOf(block); public != nil {
			found.Private = found.Private || Verify(public, s.Signature, s.Data) == nil
		} else {
			found.Locked = found.Locked || strings.HasPrefix(block.Type, "ENCRYPTED")
		}
	}
	return found
}

// publicKeyOf returns a private key's public key in PEM, or nil if the private key cannot be read.
func publicKeyOf(block *pem.Block) []byte {
	for _, password := range slices.Compact([]string{os.Getenv(PasswordVariable), ""}) {
		key, _ := cryptoutils.UnmarshalPEMToPrivateKey(pem.EncodeToMemory(block), cryptoutils.StaticPasswordFunc([]byte(password))) // on an error, key is nil
		if private, ok := key.(crypto.Signer); ok {
			public, _ := cryptoutils.MarshalPublicKeyToPEM(private.Public()) // likewise
			return public
		}
	}
	return nil
}

func pemBlocks(contents []byte) (blocks []*pem.Block) {
	const encodedStart = "LS0tLS1CRUdJT" // of "-----BEGIN"
	contents, _ = text.Decode(contents)  // what is no text holds no PEM
	if bytes.Contains(contents, []byte(encodedStart)) {
		for _, encoded := range regexp.MustCompile(encodedStart+`[\w+/]*`).FindAll(contents, maxKeys) {
			decoded, _ := base64.RawStdEncoding.DecodeString(string(encoded)) // what comes before a fault is still returned
			blocks = append(blocks, pemBlocks(decoded)...)
		}
	}
	if !bytes.Contains(contents, []byte(" KEY-----")) {
		return blocks
	}
	for _, match := range regexp.MustCompile(`(?s)-----BEGIN ([A-Z ]*KEY)-----(.*?)-----END`).FindAllSubmatch(contents, maxKeys) {
		body := regexp.MustCompile(`\\[nr]|[^\w+/=]`).ReplaceAll(match[2], nil)
		if der, err := base64.StdEncoding.DecodeString(string(body)); err == nil {
			blocks = append(blocks, &pem.Block{Type: string(match[1]), Bytes: der})
		}
	}
	return blocks
}
