package fetch

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/policy"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/internal/store"
)

func TestWhatAStepMayFetch(t *testing.T) {
	t.Setenv(store.CacheVariable, t.TempDir())
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path == "/a/moved" {
			http.Redirect(w, r, "/b/file", http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, "contents")
	}))
	defer server.Close()
	a, err := address.ParsePrefixes([]string{server.URL + "/a"})
	if err != nil {
		t.Fatal(err)
	}
	nothing, err := policy.Parse([]byte("version = 1"))
	if err != nil {
		t.Fatal(err)
	}
	pin := func(path, contents string, via ...string) []lockfile.Input {
		return []lockfile.Input{{Key: KeyOf(abi.Remote{URL: server.URL + path}), Digest: store.DigestOf([]byte(contents)), Via: via}}
	}
	// In order: the first that locks puts the contents in the store.
	for _, c := range []struct {
		name     string
		resolver *Resolver
		grant    Grant
		pins     []lockfile.Input
		path     string
		want     string
		requests int64
	}{
		{"no grant", &Resolver{Locking: true}, Grant{}, nil, "/a/file", "not granted", 0},
		{"a grant, and no pin", &Resolver{}, Grant{Prefixes: a}, nil, "/a/file", "not pinned", 0},
		{"a pin that was not pulled", &Resolver{}, Grant{Prefixes: a}, pin("/a/file", "contents"), "/a/file", "not been downloaded", 0},
		{"locking", &Resolver{Locking: true}, Grant{Prefixes: a}, nil, "/a/file", "", 1},
		{"a pin", &Resolver{}, Grant{Prefixes: a}, pin("/a/file", "contents"), "/a/file", "", 0},
		{"a pin, and no grant", &Resolver{}, Grant{}, pin("/a/file", "contents"), "/a/file", "not granted", 0},
		{"a pin, and no manifest", &Resolver{}, Grant{Implicit: true}, pin("/a/file", "contents"), "/a/file", "", 0},
		{"a pin that led out of the grant", &Resolver{}, Grant{Prefixes: a}, pin("/a/moved", "contents", server.URL+"/b/file"), "/a/moved", "not granted", 0},
		{"a redirect out of the grant", &Resolver{Locking: true}, Grant{Prefixes: a}, nil, "/a/moved", "not granted", 1},
		{"other contents than the pin's", &Resolver{Locking: true}, Grant{Prefixes: a}, pin("/a/file", "old"), "/a/file", "has changed", 1},
		{"the user's flag", &Resolver{Allowed: a}, Grant{}, nil, "/a/file", "", 1},
		{"a tenant's own grant", &Resolver{Confined: true}, Grant{Prefixes: a, Implicit: true}, pin("/a/file", "contents"), "/a/file", "not granted", 0},
		{"the operator's grant", &Resolver{Confined: true, Allowed: a}, Grant{}, nil, "/a/file", "", 1},
		{"the operator's policy", &Resolver{Confined: true, Allowed: a, Policy: nothing}, Grant{}, nil, "/a/file", "policy does not allow", 0},
		{"a tenant's limit", &Resolver{Confined: true, Allowed: a, MaxSize: 4}, Grant{}, nil, "/a/file", "larger than the limit", 1},
	} {
		requests.Store(0)
		c.resolver.Command = func(name string) string { return "bulkhead " + name }
		c.resolver.Notify, c.resolver.Lock = func(string) {}, func() (lockfile.Lock, error) { return lockfile.Lock{Inputs: c.pins}, nil }
		fetched, err := c.resolver.Get(t.Context(), abi.Remote{URL: server.URL + c.path}, c.grant, false)
		if err != nil && (c.want == "" || !strings.Contains(err.Error(), c.want)) || err == nil && (c.want != "" || string(fetched.Files[fetched.Path].Data) != "contents") {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
		if got := requests.Load(); got != c.requests {
			t.Errorf("%s: %d requests, want %d", c.name, got, c.requests)
		}
	}
}
