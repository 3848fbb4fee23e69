package cli_test

import (
	"crypto/elliptic"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/store"
)

// publish puts two versions of a plugin in the site, and pushes the first. It
// returns the tag, and the digests of the modules.
func (s *shop) publish() (tag string, first, second store.Digest) {
	module := string(testenv.Plugin(s.t, "testdata/plugins/probe"))
	s.write("site/first.wasm", module)
	s.write("site/second.wasm", module+"\x00\x02\x01v") // an empty custom section
	tag = "oci://" + s.host + "/acme/probe:1"
	s.succeeds("plugin push ../site/first.wasm " + tag)
	return tag, store.DigestOf([]byte(module)), store.DigestOf([]byte(s.read("site/second.wasm")))
}

// declare writes a manifest whose step uses the plugin a.
func (s *shop) declare(entries ...string) {
	s.write("project/plugins.toml", "version = 1\npipelines.p.steps = [{ use = 'a', role = 'generate', config.do = ['add made'] }]\n[plugins]\n"+strings.Join(entries, "\n"))
}

func source(plugin, address string) string { return fmt.Sprintf("%s.source = '%s'", plugin, address) }

func TestLockPullAndRenderWithNoNetwork(t *testing.T) {
	s := newShop(t)
	tag, first, second := s.publish()
	url := "http://" + s.host + "/site/first.wasm"
	s.declare(source("a", tag), source("b", url))

	before := s.requests.Load()
	s.fails("render", "it is not pinned\nhint: run `bulkhead lock`")
	s.fails("pull", "plugin a", "plugin b", "not pinned")
	s.fails("lock --check", "not pinned")
	if s.requests.Load() != before {
		t.Error("something was fetched unasked")
	}
	s.succeeds("lock", "pinned      a  "+string(first), "pinned      b  "+string(first))
	locked := s.read("project/plugins.lock")
	s.succeeds("lock --check")

	s.succeeds("cache clear --renders --downloads")
	s.fails("render", "it has not been downloaded\nhint: run `bulkhead pull`")
	s.succeeds("pull", "downloaded  a")
	before = s.requests.Load()
	s.succeeds("render", "name: made")
	s.succeeds("pull", "unchanged   a")
	s.succeeds("lock", "unchanged   a")
	s.succeeds("lock --check --offline")
	if s.requests.Load() != before || s.read("project/plugins.lock") != locked {
		t.Error("with all pinned and pulled, the network was used or the lock file changed")
	}

	// The store is checked on each use, even when the render is cached.
	s.write(filepath.Join("cache/downloads/sha256", first.Hex()), s.read("site/second.wasm"))
	s.fails("render", "the downloaded copy is damaged\nhint: run `bulkhead pull`")
	s.succeeds("pull", "downloaded  a")

	// One entry is updated, and the other stays.
	s.succeeds("plugin push ../site/second.wasm " + tag)
	s.write("site/first.wasm", s.read("site/second.wasm"))
	s.fails("lock --update c", "there is no remote plugin \"c\"\nhint: plugins.toml has: a, b")
	s.succeeds("lock --update a", "updated     a  "+string(second), "unchanged   b  "+string(first))
	if got, want := s.read("project/plugins.lock"), strings.Replace(locked, string(first), string(second), 1); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}

	s.declare(source("a", url))
	s.fails("render", "it was pinned with another source")
	s.fails("lock --check --offline", "plugin b: it is pinned, and plugins.toml no longer downloads it")
	s.succeeds("lock", "updated     a", "removed     b")
}

func TestEachFaultOfASourceHasItsOwnError(t *testing.T) {
	s := newShop(t)
	tag, first, second := s.publish()
	url := "http://" + s.host + "/site/first.wasm"
	module := s.read("site/first.wasm")
	for _, c := range []struct{ address, path string }{{tag, "/blobs/"}, {url, "/site/"}} {
		s.fail("", nil)
		s.declare(source("a", c.address))
		s.succeeds("lock")
		s.succeeds("cache clear --renders --downloads")
		locked := s.read("project/plugins.lock")

		wrongDigest := "the registry sent contents that do not have the digest " + string(first)
		if c.address == url {
			wrongDigest = fmt.Sprintf("the file has another digest\n  pinned  %s\n  now     %s\nhint: if you expect that", first, second)
		}
		for want, answer := range map[string]http.HandlerFunc{
			"the download was cut off": func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", fmt.Sprint(len(module)))
				fmt.Fprint(w, module[:len(module)/2])
			},
			wrongDigest:                    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, s.read("site/second.wasm")) },
			"the server sent an HTML page": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!DOCTYPE html><title>Sign in</title>") },
			"answered 410 Gone":            func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>Sign in</html>", http.StatusGone) },
			"http://example.invalid is not a secure source": func(w http.ResponseWriter, r *http.Request) {
				http.Redirect(w, r, "http://example.invalid/x", http.StatusFound)
			},
		} {
			s.fail(c.path, answer)
			if output := s.fails("pull", want); strings.Contains(output, "Sign in") {
				t.Errorf("the page is quoted:\n%s", output)
			}
			s.fails("render", "it has not been downloaded")
		}
		s.fail(c.path, http.NotFound)
		if s.fails("lock --update a"); s.read("project/plugins.lock") != locked {
			t.Error("a failed update changed the lock file")
		}
	}
}

func TestAMovedTagNeverChangesWhatRuns(t *testing.T) {
	s := newShop(t)
	tag, first, second := s.publish()
	s.declare(source("a", tag))
	s.succeeds("lock")
	s.succeeds("plugin push ../site/second.wasm " + tag)
	moved := fmt.Sprintf("the tag has moved\n  pinned  %s\n  now     %s\nhint: if you expect that, and trust the new module, run `bulkhead lock --update a`", first, second)
	s.fails("lock --check", moved)

	s.succeeds("cache clear --renders --downloads")
	s.succeeds("pull", "downloaded  a  "+string(first))
	s.succeeds("cache clear --renders --downloads")
	s.fail(first.Hex(), http.NotFound)
	s.fails("pull", "the registry no longer has the pinned module", moved)
}

func TestTheRegistrysSide(t *testing.T) {
	s := newShop(t)
	tag, first, _ := s.publish()
	pinned := s.succeeds("plugin push ../site/first.wasm " + tag)
	reference, err := name.ParseReference(strings.TrimPrefix(pinned, "oci://"))
	if err != nil {
		t.Fatal(err)
	}
	auth := remote.WithAuth(&authn.Basic{Username: "me", Password: registryPassword})
	artifact, err := remote.Image(reference, auth)
	if err != nil {
		t.Fatal(err)
	}
	manifest, _ := artifact.Manifest()
	config, _ := artifact.RawConfigFile()
	got := fmt.Sprint(manifest.MediaType, " ", manifest.Config.MediaType, " ", len(manifest.Layers), " ", manifest.Layers[0].MediaType, " ", manifest.Layers[0].Digest, " ", string(config))
	if want := fmt.Sprintf(`application/vnd.oci.image.manifest.v1+json application/vnd.wasm.config.v0+json 1 application/wasm %s {"architecture":"wasm","os":"wasip1","layerDigests":["%[1]s"]}`, first); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	// A reference with a digest needs no manifest.
	s.fails("plugin inspect "+tag, "the reference is not pinned")
	s.fails("plugin inspect "+pinned, "hint: run `bulkhead pull "+pinned)
	s.succeeds("pull " + pinned)
	s.succeeds("plugin inspect "+pinned, string(first))

	image, _ := random.Image(10, 1)
	if err := remote.Write(reference.Context().Tag("image"), image, auth); err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]string{
		strings.TrimSuffix(tag, "1") + "image": "a container image is not a plugin",
		tag + "0":                              "does not have it\nhint: check the repository and the tag",
		"oci://probe":                          "hint: write oci://REGISTRY/REPOSITORY:TAG",
		"ftp://" + s.host + "/x":               "is not a secure source",
	} {
		s.declare(source("a", address))
		s.fails("lock", want)
	}
	s.declare(source("a", tag))
	s.logIn("another")
	s.fails("lock", "refused the request (401 Unauthorized)", "docker login "+s.host)
	s.fails("plugin push ../site/first.wasm "+tag, "docker login "+s.host)
}

func TestAManifestCanRequireASignature(t *testing.T) {
	s := newShop(t)
	tag, _, _ := s.publish()
	for _, owner := range []string{"acme", "other"} {
		private, public, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.StaticPasswordFunc([]byte("key-password")))
		if err != nil {
			t.Fatal(err)
		}
		s.write(owner+".key", string(private))
		s.write("project/"+owner+".pub", string(public))
	}
	const wrongKey = "key other.pub: the signature was not made by this key"

	s.declare(source("a", tag))
	s.succeeds("lock")
	s.declare(source("a", tag), "a.key = 'acme.pub'")
	s.fails("render", "pinned without the signature that plugins.toml requires")
	s.fails("lock", "it has no signature")
	s.succeeds("plugin push ../site/first.wasm " + tag + " --key ../acme.key")
	s.succeeds("lock")
	s.succeeds("render", "name: made")
	s.declare(source("a", tag), "a.key = 'other.pub'")
	for _, command := range []string{"render", "pull", "lock"} {
		s.fails(command, wrongKey)
	}

	// Beside a URL or a file, the signature is a .sig file.
	signed, err := signature.Sign([]byte(s.read("acme.key")), []byte("key-password"), []byte(s.read("site/first.wasm")))
	if err != nil {
		t.Fatal(err)
	}
	s.write("project/a.wasm", s.read("site/first.wasm"))
	s.declare(source("a", "a.wasm"), "a.key = 'acme.pub'")
	s.fails("render", "plugins.toml requires a signature: cannot read a.wasm.sig")
	s.write("project/a.wasm.sig", signed+"\r\n")
	s.succeeds("render", "name: made")
	s.write("project/a.wasm", s.read("site/second.wasm"))
	s.fails("render", "not of these contents")
	s.declare(source("a", "a.wasm"), "a.key = 'a.wasm'")
	s.fails("render", "limit of 64KiB")

	s.write("site/first.wasm.sig", signed)
	s.declare(source("a", "http://"+s.host+"/site/first.wasm"), "a.key = 'other.pub'")
	s.fails("lock", wrongKey)
	s.declare(source("a", "http://"+s.host+"/site/first.wasm"), "a.key = 'acme.pub'")
	s.succeeds("lock")
}
