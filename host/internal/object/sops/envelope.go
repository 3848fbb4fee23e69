package sops

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"hash"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

const marker = "ENC[AES256_GCM,"

var sealedValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`ENC\[AES256_GCM,data:([\w+/=]+),iv:([\w+/=]+),tag:([\w+/=]+),type:(\w+)\]`)
})

// Decrypt returns a file as `sops decrypt` prints it, or as it is if it is not
// encrypted. learn is told each value that was secret.
func (k *Keyring) Decrypt(name string, contents []byte, learn func(...string)) ([]byte, error) {
	decoded, _ := text.Decode(contents) // what does not decode is not a SOPS file
	if !bytes.Contains(decoded, []byte(marker)) {
		return contents, nil
	}
	file := strings.ReplaceAll(string(decoded), "\r\n", "\n")
	if strings.Contains(file, "\nsops_mac="+marker) || strings.Contains(file, "\n[sops]\n") {
		return k.decryptLines(file, learn)
	}
	plain, err := k.decryptDocuments(name, []byte(file), learn)
	if plain == nil && err == nil {
		return contents, nil
	}
	return plain, err
}

// metadata is what a file says of its encryption.
type metadata struct {
	Age    []recipient `yaml:"age"`
	Groups []struct {
		Age []recipient `yaml:"age"`
	} `yaml:"key_groups"`
	Modified      string `yaml:"lastmodified"`
	MAC           string `yaml:"mac"`
	OnlyEncrypted bool   `yaml:"mac_only_encrypted"`
}

// envelope opens the values of one file, in their order, and checks them as a whole.
type envelope struct {
	metadata
	cipher cipher.AEAD
	sum    hash.Hash
}

const nonceSize = 32

func (k *Keyring) open(m metadata) (*envelope, error) {
	if len(m.Groups) > 1 {
		return nil, problem.New("its key is split among several groups, which is not supported").Hint("encrypt it for one group of age keys")
	} else if len(m.Groups) == 1 {
		m.Age = m.Groups[0].Age
	}
	key, err := k.unwrap(m.Age)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	e := &envelope{metadata: m, sum: sha512.New()}
	if m.OnlyEncrypted {
		start := sha256.Sum256([]byte("sops"))
		e.sum.Write(start[:])
	}
	e.cipher, err = cipher.NewGCMWithNonceSize(block, nonceSize)
	return e, err
}

var errEdited = problem.New("it has been changed since sops encrypted it").Hint("edit it only with sops; if you trust it as it is, `sops edit --ignore-mac` saves it anew")

// unseal returns a value and its type, which is empty if it was not encrypted. A value
// opens only under the text that it was bound to.
func (e *envelope) unseal(written, boundTo string) (plain, kind string, err error) {
	parts := sealedValue().FindStringSubmatch(written)
	if parts == nil || parts[0] != written {
		return written, "", nil
	}
	var decoded [3][]byte
	for i := range decoded {
		if decoded[i], err = base64.StdEncoding.DecodeString(parts[i+1]); err != nil || i == 1 && len(decoded[i]) != nonceSize {
			return "", "", errEdited
		}
	}
	opened, err := e.cipher.Open(nil, decoded[1], append(decoded[0], decoded[2]...), []byte(boundTo))
	if err != nil {
		return "", "", errEdited
	}
	return string(opened), parts[4], nil
}

func binding(path []string) string { return strings.Join(path, ":") + ":" }

// value is like unseal, and counts the value towards the file's MAC. If the value was not encrypted, canonical
// is counted instead.
func (e *envelope) value(written, canonical string, path []string) (plain, kind string, err error) {
	switch plain, kind, err = e.unseal(written, binding(path)); {
	case kind == "" && !e.OnlyEncrypted:
		e.sum.Write([]byte(canonical))
	case kind != "" && kind != "comment":
		e.sum.Write([]byte(plain))
	}
	return plain, kind, err
}

// comments decrypts the comments in a text. Each is bound to path, or to a prefix of it.
func (e *envelope) comments(written string, path []string) string {
	return sealedValue().ReplaceAllStringFunc(written, func(sealed string) string {
		for n := len(path); n >= 0; n-- {
			if plain, kind, _ := e.unseal(sealed, binding(path[:n])); kind == "comment" {
				return plain
			}
		}
		return "" // no value depends on it
	})
}

func (e *envelope) verify() error {
	modified, _ := time.Parse(time.RFC3339, e.Modified) // a wrong time opens nothing
	if mac, kind, _ := e.unseal(e.MAC, modified.Format(time.RFC3339)); kind == "" || mac != fmt.Sprintf("%X", e.sum.Sum(nil)) {
		return errEdited
	}
	return nil
}
