// Package sops decrypts the files that the sops command writes with age keys.
//
// The keys are unwrapped by the age library. The envelope around the values is read
// here, since linking sops itself would slow the start of every command and
// worker. The tests hold each format to what that command prints.
package sops

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/google/shlex"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

const keyPrefix = "AGE-SECRET-KEY-"

// Keyring holds age keys. The zero value has the user's keys, which it reads on first use
// from where the sops command does. It is safe for concurrent use.
type Keyring struct {
	once sync.Once
	keys []string
	hint string
	err  error

	command string // that prints keys
	mu      sync.Mutex
	asked   map[string]bool // the recipients that it has been run for
	secret  []byte
}

// From returns a keyring with the keys in some files' contents, and no others. The hint
// is for a file that none of them opens.
func From(hint string, files ...[]byte) *Keyring {
	k := &Keyring{hint: hint}
	k.once.Do(func() { k.add(files...); k.secret = []byte(strings.Join(k.keys, " ")) })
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
		k.hint = "put the key in SOPS_AGE_KEY, name its file in SOPS_AGE_KEY_FILE, or name a command that prints it in SOPS_AGE_KEY_CMD; `render --decrypt=false` needs none"
		k.add([]byte(os.Getenv("SOPS_AGE_KEY")))
		config, _ := os.UserConfigDir() // without one, there is no such file
		named := os.Getenv("SOPS_AGE_KEY_FILE")
		for _, name := range []string{named, filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), config, os.DevNull), "sops", "age", "keys.txt")} {
			file, err := os.ReadFile(name)
			if k.add(file); name != "" && err != nil && (name == named || errors.Is(err, fs.ErrPermission)) {
				k.err = fmt.Errorf("cannot read the file of age keys: %w", errors.Unwrap(err)) // its name may be a key, put in the wrong variable
			}
		}
		k.command, k.asked = os.Getenv("SOPS_AGE_KEY_CMD"), map[string]bool{}
		k.ask("")
		if k.secret = []byte(strings.Join(k.keys, " ")); k.command != "" && k.keys == nil { // it gives a key only for a recipient
			k.secret = []byte(rand.Text())
		}
	})
}

// ask runs the user's command as sops does: with no shell, and with the recipient in its environment.
func (k *Keyring) ask(recipient string) {
	if k.command == "" || k.asked[recipient] {
		return
	}
	k.asked[recipient] = true
	words, err := shlex.Split(k.command)
	if err != nil || len(words) == 0 {
		k.err = errors.New("SOPS_AGE_KEY_CMD is not a command line")
		return
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = append(os.Environ(), "SOPS_AGE_RECIPIENT="+recipient)
	printed, err := cmd.Output()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran && recipient != "" { // what it has printed may hold a key
		k.err = problem.New("the command in SOPS_AGE_KEY_CMD ended with %s", exit.ProcessState).Hint("run it by hand to see why")
	} else if err != nil && !ran { // its name may be a key, put in the wrong variable
		k.err = errors.New("the program in SOPS_AGE_KEY_CMD cannot be found or started")
	}
	k.add(printed)
}

// keysFor returns all known keys. With a recipient, it first asks the user's command for that recipient's key.
func (k *Keyring) keysFor(recipient string) ([]string, error) {
	k.load()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.ask(recipient)
	return k.keys, k.err
}

// Secret returns bytes that only someone who has all of the keys can know.
func (k *Keyring) Secret() []byte {
	k.load()
	return k.secret
}

// Guard refuses a file that holds one of the keys, as when they are kept in the project.
func (k *Keyring) Guard(contents []byte) error {
	if contents, _ = text.Decode(contents); !bytes.Contains(contents, []byte(keyPrefix)) {
		return nil
	}
	if keys, _ := k.keysFor(""); slices.ContainsFunc(keys, func(key string) bool { return bytes.Contains(contents, []byte(key)) }) {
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
	var names []string
	for _, r := range recipients {
		names = append(names, r.Recipient)
	}
	var identities []age.Identity
	var unread error
	for _, name := range append([]string{""}, names...) {
		var keys []string
		keys, unread = k.keysFor(name)
		identities = nil
		for _, key := range keys {
			parsed, _ := age.ParseIdentities(strings.NewReader(key)) // a damaged key opens nothing, and its error may quote it
			identities = append(identities, parsed...)
		}
		for _, r := range recipients {
			if plain, err := age.Decrypt(armor.NewReader(strings.NewReader(r.Enc)), identities...); err == nil {
				return io.ReadAll(plain)
			}
		}
		if k.command == "" {
			break
		}
	}
	return nil, cmp.Or[error](unread, problem.New("it is encrypted for %s, and no key here is for that (keys found: %d)", strings.Join(names, ", "), len(identities)).Hint("%s", k.hint))
}
