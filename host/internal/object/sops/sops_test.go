package sops_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/bulkhead/bulkhead/build/tools"
	"github.com/bulkhead/bulkhead/host/internal/object/sops"
)

const secret = `# the shop's database
apiVersion: v1
kind: Secret
metadata:
  name: db
  labels: {tier: "1"}
stringData:
  # rotated monthly
  password: hunter2-hunter2
  empty: ""
  word: "yes"
  port: "5432"
  pem: |
    one
    two
`

// command is the real sops, with a key of its own.
type command struct {
	t         *testing.T
	path, dir string
	key       *age.X25519Identity
}

func newCommand(t *testing.T) command {
	path, err := tools.Path(t.Context(), "sops")
	if err != nil {
		t.Fatal(err)
	}
	key, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	return command{t, path, t.TempDir(), key}
}

func (c command) run(verb, name string, contents []byte, flags ...string) []byte {
	c.t.Helper()
	if err := os.WriteFile(filepath.Join(c.dir, name), contents, 0o600); err != nil {
		c.t.Fatal(err)
	}
	var stderr bytes.Buffer
	cmd := exec.Command(c.path, slices.Concat(flags, []string{verb, name})...)
	cmd.Dir, cmd.Stderr = c.dir, &stderr
	cmd.Env = []string{"SOPS_AGE_KEY=" + c.key.String(), "SOPS_AGE_RECIPIENTS=" + c.key.Recipient().String(), "HOME=" + c.dir}
	output, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("sops %s %s: %v\n%s", verb, name, err, &stderr)
	}
	return output
}

func (c command) keys() *sops.Keyring {
	return sops.From("", []byte("# a comment\r\n"+c.key.String()+"\r\n"))
}

func ignore(...string) {}

func TestItPrintsWhatSopsPrints(t *testing.T) {
	c := newCommand(t)
	flux := "--encrypted-regex=^(data|stringData)$"
	values := "a: hunter2-hunter2\nn: 3\nf: 1.5\nb: true\nz: null\nt: 2024-01-02T03:04:05Z\nlist:\n  # first\n  - x\n  - {k: v}\n  - [1, 2]\nplain_unencrypted: [1, 2.50, false, x]\nünï: \"täb\\t\"\n"
	for _, file := range [][]string{
		{"whole.yaml", secret},
		{"flux.yaml", secret, flux},
		{"mac.yaml", secret, flux, "--mac-only-encrypted"},
		{"two.yaml", secret + "---\n" + secret, flux},
		{"values.yaml", values},
		{"values.json", `{"a": "hunter2-hunter2", "n": 3, "f": 1.5, "b": false, "z": null, "l": [1, {"k": "v\n"}], "e": {}, "p_unencrypted": [1.0, true]}`},
		{"data.json", `{"data": "hunter2-hunter2"}`},
		{"app.env", "# a comment\nA=hunter2-hunter2\nB=x=y\\nz\nC=\nD_unencrypted=plain\n"},
		{"app.ini", "top = 1\n[db]\n; a comment\npassword = hunter2-hunter2\nuser = `a#b`\nhost_unencrypted = `c#d`\n"},
		{"tls.key", "-----BEGIN-----\r\nhunter2-hunter2\n\x00\xff\xfe"},
	} {
		name, encrypted := file[0], c.run("--encrypt", file[0], []byte(file[1]), file[2:]...)
		want := c.run("--decrypt", name, encrypted)
		for _, saved := range [][]byte{encrypted, append([]byte("\ufeff"), bytes.ReplaceAll(encrypted, []byte("\n"), []byte("\r\n"))...)} {
			var learned []string
			got, err := c.keys().Decrypt(name, saved, func(values ...string) { learned = append(learned, values...) })
			if err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s: %v; got\n%s\nwant\n%s", name, err, got, want)
			}
			if !strings.Contains(strings.Join(learned, " "), "hunter2-hunter2") || slices.Contains(learned, "Secret") {
				t.Errorf("%s: learned %q", name, learned)
			}
		}
	}
}

func TestAnINIFileWithQuotedValuesOpens(t *testing.T) {
	c := newCommand(t)
	encrypted := c.run("--encrypt", "a.ini", []byte("[db]\npassword = hunter2\n"))
	for _, quote := range []string{`"`, `'`, "`", `"""`} {
		quoted := regexp.MustCompile(`(?m)= (ENC\[.*|\d{4}-.*Z)$`).ReplaceAll(encrypted, []byte("= "+quote+"${1}"+quote))
		want := c.run("--decrypt", "a.ini", quoted)
		if got, err := c.keys().Decrypt("a.ini", quoted, ignore); err != nil || !bytes.Equal(got, want) || len(sops.EncryptedValues(quoted)) != 1 {
			t.Errorf("with %s: got %q (%v), want %q", quote, got, err, want)
		}
	}
}

func TestKeysFromACommand(t *testing.T) {
	c := newCommand(t)
	encrypted := c.run("--encrypt", "a.yaml", []byte("a: hunter2\n"))
	if err := os.WriteFile(filepath.Join(c.dir, c.key.Recipient().String()), []byte(c.key.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("XDG_CONFIG_HOME", c.dir)
	for command, want := range map[string]string{
		"echo " + c.key.String():                        "a: hunter2",
		`sh -c 'cat "$0/$SOPS_AGE_RECIPIENT"' ` + c.dir: "a: hunter2",
		`sh -c 'echo $0 >&2; exit 3' ` + c.key.String(): "ended with exit status 3",
		c.key.String():            "cannot be found",
		"echo '" + c.key.String(): "not a command line",
	} {
		t.Setenv("SOPS_AGE_KEY_CMD", command)
		keys := new(sops.Keyring)
		got, err := keys.Decrypt("a.yaml", encrypted, ignore)
		if all := fmt.Sprint(string(got), err); !strings.Contains(all, want) || strings.Contains(all, c.key.String()) {
			t.Errorf("got %s, want %q", all, want)
		} else if err == nil && (keys.Guard([]byte(c.key.String())) == nil || len(keys.Secret()) == 0) {
			t.Error("the key is not guarded, or the cache has no secret")
		}
	}
}

func TestJoinedFilesOpen(t *testing.T) {
	c := newCommand(t)
	one, two := c.run("--encrypt", "a.yaml", []byte("a: first\n")), c.run("--encrypt", "b.yaml", []byte("b: second\n"))
	got, err := c.keys().Decrypt("all.yaml", bytes.Join([][]byte{one, []byte("c: plain\n"), two}, []byte("---\n")), ignore)
	if want := "a: first\n---\nc: plain\n---\nb: second\n"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestAChangedFileIsRefused(t *testing.T) {
	c := newCommand(t)
	yaml := string(c.run("--encrypt", "a.yaml", []byte(secret), "--encrypted-regex=^stringData$"))
	env := string(c.run("--encrypt", "a.env", []byte("A=hunter2\nB=2\n")))
	for what, changed := range map[string]string{
		"a plain value":    strings.Replace(yaml, "name: db", "name: other", 1),
		"a key":            strings.Replace(yaml, "password:", "pin:", 1),
		"an added value":   strings.Replace(yaml, "stringData:", "stringData:\n    more: x", 1),
		"the time":         strings.Replace(yaml, `lastmodified: "2`, `lastmodified: "1`, 1),
		"a shorter nonce":  strings.ReplaceAll(yaml, ",iv:", ",iv:AAAA"),
		"a line taken out": env[strings.Index(env, "B="):],
	} {
		if _, err := c.keys().Decrypt("a", []byte(changed), ignore); err == nil || !strings.Contains(err.Error(), "has been changed") {
			t.Errorf("%s: %v", what, err)
		}
	}
	_, err := newCommand(t).keys().Decrypt("a", []byte(yaml), ignore)
	if err == nil || !strings.Contains(err.Error(), c.key.Recipient().String()) {
		t.Errorf("with another key: %v", err)
	}
}

func TestAFileThatOnlyQuotesAValueIsLeftAlone(t *testing.T) {
	const page = "{{ if }} ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]\r\n"
	if got, err := sops.From("").Decrypt("a.tpl", []byte(page), ignore); err != nil || string(got) != page {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzDecrypt(f *testing.F) {
	examples := "../../../../testdata/examples"
	key, err := os.ReadFile(filepath.Join(examples, "platform.agekey"))
	for _, name := range []string{"database.sops.yaml", "web.sops.env"} {
		file, readErr := os.ReadFile(filepath.Join(examples, "platform", "apps", "web", "prod", name))
		if err = errors.Join(err, readErr); err != nil {
			f.Fatal(err)
		}
		f.Add(file)
	}
	keys := sops.From("", key)
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := keys.Decrypt("a", file, ignore); err != nil && regexp.MustCompile(`example-token|ZXhhbXBsZS1w|AGE-SECRET`).MatchString(err.Error()) {
			t.Errorf("the error has a secret: %v", err)
		}
	})
}
