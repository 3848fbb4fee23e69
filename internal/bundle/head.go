package bundle

import (
	"encoding/json"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Head is a bundle's manifest and signature, as the file has them.
type Head struct {
	Manifest  []byte
	Signature string
}

// OpenHead opens a bundle whose contents have been sent one by one, as far as they are needed. It checks
// the manifest against a public key, unless that is nil.
func OpenHead(h Head, publicKey []byte, contents store.Store) (*Bundle, error) {
	b := &Bundle{loose: contents}
	return b, b.readHead(h, publicKey)
}

func (b *Bundle) readHead(h Head, publicKey []byte) error {
	b.Head = h
	if b.Signed = h.Signature != ""; publicKey != nil && !b.Signed {
		return problem.New("the bundle has no signature").Hint("create it with --key; or if you trust how it reached you, pass --insecure-skip-signature")
	} else if publicKey != nil {
		if err := signature.Verify(publicKey, h.Signature, h.Manifest); err != nil {
			return problem.Wrap(err).Hint("check the key with whoever made the bundle; do not use it until they agree")
		}
	}
	err := json.Unmarshal(h.Manifest, &b.Manifest)
	if b.Version > formatVersion {
		return problem.New("version %d is newer than this Bulkhead knows", b.Version).Hint("upgrade Bulkhead")
	} else if err != nil || b.Version < 1 {
		return errDamaged
	} else if b.Version == 1 && b.Kind == ForNode {
		b.Versions = version1Defaults
	}
	return nil
}
