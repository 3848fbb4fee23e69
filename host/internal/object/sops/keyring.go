// Package sops decrypts the files that the sops command writes with age keys.
//
// The keys are unwrapped by the age library. The envelope around the values is read
// here, since linking sops itself would slow the start of every command and
// worker. The tests hold each format to what that command prints.
package sops

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

const keyPrefix = "AGE-SECRET-KEY-"

// Keyring holds age keys. The zero value has the user's, which it reads on first use
// from where the sops command does. It is safe for concurrent use.
type Keyring struct {
	once sync.Once
	keys []string
	hint string
	err  error
}

// From returns a keyring with the keys in some files' contents, and no others. The hint
// is for a file that none of them opens.
func From(hint string, files ...[]byte) *Keyring {
	k := &Keyring{hint: hint}
	k.once.Do(func() { k.add(files...) })
	return k
}

func (k *Keyring) add(files ...[]byte) {
	for _, file := range files {
		decoded, _ := text.Decode(file) // what does not decode has no keys
		k.keys = append(k.keys, regexp.MustCompile(keyPrefix+`[-0-9A-Z]+`).FindAllString(string(decoded), -1)...)
	}
}

func (k *Keyring) load() {
	k.once.Do(func() {
		k.hint = "put the key in SOPS_AGE_KEY, or name its file in SOPS_AGE_KEY_FILE; `render --decrypt=false` needs none"
		k.add([]byte(os.Getenv("SOPS_AGE_KEY")))
		config, _ := os.UserConfigDir() // without one, there is no such file
		named := os.Getenv("SOPS_AGE_KEY_FILE")
		for _, name := range []string{named, filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), config, os.DevNull), "sops", "age", "keys.txt")} {
			file, err := os.ReadFile(name)
			if k.add(file); name != "" && err != nil && (name == named || errors.Is(err, fs.ErrPermission)) {
				k.err = fmt.Errorf("cannot read the file of age keys: %w", errors.Unwrap(err)) // its name may be a key, put in the wrong variable
			}
		}
	})
}

// Secret returns bytes that only who has all of the keys can know.
func (k *Keyring) Secret() []byte {
	k.load()
	return []byte(strings.Join(k.keys, " "))
}

// Guard refuses a file that holds one of the keys, as when they are kept in the project.
func (k *Keyring) Guard(contents []byte) error {
	if contents, _ = text.Decode(contents); !bytes.Contains(contents, []byte(keyPrefix)) {
		return nil
	}
	if k.load(); slices.ContainsFunc(k.keys, func(key string) bool { return bytes.Contains(contents, []byte(key)) }) {
		return problem.New("it holds your age key, which no plugin is given").Hint("keep the key outside the project")
	}
	return nil
}

// recipient is a file's data key, wrapped for one age key.
type recipient struct {
	Recipient string `yaml:"recipient"`
	Enc       string `yaml:"enc"`
}

func (k *Keyring) unwrap(recipients []recipient) ([]byte, error) {
	if len(recipients) == 0 {
		return nil, problem.New("it is encrypted with SOPS, but not for an age key").Hint("add one with `sops rotate --in-place --add-age RECIPIENT`")
	}
	k.load()
	var identities []age.Identity
	for _, key := range k.keys {
		parsed, _ := age.ParseIdentities(strings.NewReader(key)) // a damaged key opens nothing, and its error may quote it
		identities = append(identities, parsed...)
	}
	var names []string
	for _, r := range recipients {
		if plain, err := age.Decrypt(armor.NewReader(strings.NewReader(r.Enc)), identities...); err == nil {
			return io.ReadAll(plain)
		}
		names = append(names, r.Recipient)
	}
	return nil, cmp.Or[error](k.err, problem.New("it is encrypted for %s, and no key here is for that (keys found: %d)", strings.Join(names, ", "), len(identities)).Hint("%s", k.hint))
}
