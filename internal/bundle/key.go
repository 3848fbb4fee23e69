package bundle

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/store"
	"github.com/bulkhead/bulkhead/internal/text"
)

// Contents writes a blob: from a store, or from a bundle.
type Contents func(io.Writer, store.Blob) error

// FilesWithKey returns the names of the files that hold a signer's private key. A key whose password
// is not known counts if the signer's public key lies beside it, as cosign writes the two.
func (m *Manifest) FilesWithKey(signer signature.Signer, contents Contents) (names []string, _ error) {
	candidates := slices.Clone(m.Project)
	for _, key := range slices.Sorted(maps.Keys(m.Artifacts)) {
		for _, file := range m.Artifacts[key] {
			if file.Size <= int64(signature.MaxKey) && file.MediaType == "" {
				file.Name = strings.TrimSpace(key + " " + file.Name)
				candidates = append(candidates, file)
			}
		}
	}
	var locked []string
	hasPublic := false
	for _, file := range candidates {
		if file.Digest == "" {
			continue
		}
		var data bytes.Buffer
		if err := contents(&data, file.Blob); err != nil {
			return nil, err
		}
		found := signer.Find(data.Bytes())
		if hasPublic = hasPublic || found.Public; found.Private {
			names = append(names, file.Name)
		} else if found.Locked {
			locked = append(locked, file.Name)
		}
	}
	if names == nil && hasPublic {
		return locked, nil
	}
	return names, nil
}

// checkKey marks a bundle as unsigned if it holds its own signing key, since anyone who
// has that bundle can sign another.
func (b *Bundle) checkKey(signer signature.Signer, needsSignature bool) error {
	names, err := b.FilesWithKey(signer, b.Copy)
	if err != nil || names == nil {
		return err
	}
	if b.Signed, b.KeyFile = false, names[0]; needsSignature {
		return problem.New("the bundle holds the key that signed it, in %s, so it counts as unsigned: whoever has a copy can sign with that key", text.OneLine(b.KeyFile)).
			Hint("replace the key with a new pair wherever it is trusted, and create the bundle again")
	}
	return nil
}
