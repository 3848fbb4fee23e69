package host_test

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
)

// site is a server that answers with the path, and redirects to ?to=.
type site struct {
	url string

	mu   sync.Mutex
	seen []string // each request's path, and any credentials
}

func newSite(t *testing.T) *site {
	s := &site{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		s.mu.Lock()
		s.seen = append(s.seen, strings.TrimSpace(r.URL.Path+" "+password+" "+r.Referer()))
		s.mu.Unlock()
		switch to := r.URL.Query().Get("to"); {
		case to != "":
			http.Redirect(w, r, to, http.StatusFound)
		case strings.HasSuffix(r.URL.Path, ".tgz"):
			compressor := gzip.NewWriter(w)
			defer compressor.Close()
			archive := tar.NewWriter(compressor)
			defer archive.Close()
			for name, target := range map[string]string{"top/inside": "file", "top/out": "../../../src/a", "top/here": "..", "sly": "top/here/../../src/a"} {
				_ = archive.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target})
			}
			_ = archive.WriteHeader(&tar.Header{Name: "top/file", Size: 2})
			fmt.Fprint(archive, "hi")
		default:
			fmt.Fprint(w, r.URL.Path)
		}
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *site) want(t *testing.T, seen ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.seen, seen) {
		t.Errorf("the server saw %q, want %q", s.seen, seen)
	}
}

func TestAFetchGrantCannotBeWidened(t *testing.T) {
	p, s, other := newProbed(t, nil), newSite(t), newSite(t)
	p.options.AllowFetch = []string{s.url + "/open"}
	denied := func(url string) string { return "error: denied: cannot fetch " + url }
	p.expect("",
		"fetch "+s.url+"/open/a", "/open/a",
		"fetch "+s.url+"/open/b?to=/open/c", "/open/c",
		"fetch "+s.url+"/opened/a", denied(s.url+"/opened/a"),
		"fetch "+s.url+"0/open/a", denied(s.url+"0/open/a"),
		"fetch "+s.url+"/open/../closed", "error: invalid: cannot fetch "+s.url+"/open/../closed",
		"fetch "+s.url+"/open/d?to=/closed", denied(s.url+"/open/d"),
		"fetch "+s.url+"/open/e?to="+other.url+"/open/a", denied(s.url+"/open/e"),
		"fetch-git "+other.url+"/a.git", denied(other.url+"/a.git"),
		"fetch-git file:///", denied("file:///"),
	)
	s.want(t, "/open/a", "/open/b", "/open/c", "/open/d", "/open/e")
	other.want(t)
}

func TestAGrantAloneDownloadsNothing(t *testing.T) {
	p, s := newProbed(t, nil), newSite(t)
	rendering, err := p.render(probeStep("generate", fmt.Sprintf("fetch = [%q]", s.url), "must fetch "+s.url+"/a"))
	wantRenderError(t, rendering, err, "cannot fetch "+s.url+"/a: it is not pinned", "\nhint: run `bulkhead lock "+p.root)
	rendering, err = p.render(probeStep("generate", "fetch = ['https://example.com']", "must fetch "+s.url+"/lib/a"))
	wantRenderError(t, rendering, err, "is not granted", `fetch = ["https://example.com", "`+s.url+`/lib/"]`)
	s.want(t)
}

func TestCredentialsGoOnlyToTheirHost(t *testing.T) {
	p, s, other := newProbed(t, nil), newSite(t), newSite(t)
	netrc := filepath.Join(t.TempDir(), "netrc")
	if err := os.WriteFile(netrc, []byte("machine 127.0.0.1 login me password ours\ndefault login me password anyones\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("NETRC", netrc)
	elsewhere := strings.Replace(other.url, "127.0.0.1", "localhost", 1)
	p.options.AllowFetch = []string{s.url, elsewhere}
	p.expect("", "fetch "+s.url+"/a?to="+elsewhere+"/b", "/b")
	s.want(t, "/a ours")
	other.want(t, "/b")
}

func TestNoLinkLeadsOutOfAnArchive(t *testing.T) {
	p, s := newProbed(t, map[string]string{"a": "the project's"}), newSite(t)
	p.options.AllowFetch = []string{s.url}
	fetch := "fetch-archive " + s.url + "/a.tgz "
	p.expect("read = ['.']", fetch+"top/inside", "hi", fetch+"top/out", "error: Operation not permitted", fetch+"sly", "error: Operation not permitted")
}

func TestACallGrantCannotBeWidened(t *testing.T) {
	p, s := newProbed(t, map[string]string{"open": "shown", "closed": "hidden", "kustomization.yaml": "resources: []"}), newSite(t)
	p.write(map[string]string{"copy.wasm": "-> probe.wasm"})
	p.options.ClusterName = "prod"
	p.expect("", "call probe time", "error: denied: cannot call probe", "call helm x", "error: denied: cannot call helm")
	p.expect("read = ['open', 'probe.wasm']\ncall = ['probe', 'probe.wasm', 'copy.wasm']",
		"call probe read open", "shown",
		"call probe.wasm read open", "shown",
		"call copy.wasm read open", "error: unavailable: cannot call copy.wasm",
		"call probe read closed", "error: Permission denied",
		"call probe fetch "+s.url, "error: denied: cannot fetch "+s.url,
		"call probe fact cluster-name", `error: denied: cannot learn the fact "cluster-name"`,
		"call probe call jsonnet x", "error: denied: cannot call jsonnet",
		"call probe time", "2022-01-01T00:00:00Z",
		"call probe exit 3", "error: failed: probe: the plugin exited with status 3",
		strings.Repeat("call probe ", 8)+"read open", "shown",
		strings.Repeat("call probe ", 9)+"read open", "error: limit: cannot call probe: calls nest deeper than the limit of 8",
	)
	// A renderer has the project only when it is a step's own plugin, or another one's callee.
	answers := p.ask("call = ['jsonnet']", `request {"op":"call","plugin":"jsonnet","functionConfig":{"spec":{"path":"closed"}}}`)
	if !strings.Contains(answers[0], "cannot read closed: Permission denied") {
		t.Errorf("jsonnet answered %s", answers[0])
	}
	s.want(t)
}

func TestACallSpendsItsCallersTime(t *testing.T) {
	p := newProbed(t, nil)
	p.write(map[string]string{"other.wasm": "-> probe.wasm"})
	rendering, err := p.render("timeout = '1s'\n[plugins.other]\nsource = 'other.wasm'\ntimeout = '1h'", probeStep("generate", "call = ['other']", "call other spin"))
	wantRenderError(t, rendering, err, "stopped at the time limit of 1s", "[plugins.probe]")
}

func TestTheCacheSeesEveryAnswer(t *testing.T) {
	p, s := newProbed(t, map[string]string{"a": "first"}), newSite(t)
	testenv.OwnCache(t)
	p.options.NoCache, p.options.ClusterName, p.options.AllowFetch = false, "eu", []string{s.url}
	expect := func(file, cluster, fetched string) {
		t.Helper()
		const grants = "read = ['a']\ncall = ['probe']\nfacts = ['cluster-name']"
		p.expect(grants, "call probe read a", file, "call probe fact cluster-name", cluster)
		p.expect(grants, "call probe fetch "+s.url+"/x", fetched)
	}
	expect("first", "eu", "/x")
	p.write(map[string]string{"a": "second"})
	expect("second", "eu", "/x")
	p.options.ClusterName = "us"
	expect("second", "us", "/x")
	p.options.AllowFetch = nil
	expect("second", "us", "error: denied: cannot fetch "+s.url+"/x")
	s.want(t, "/x", "/x", "/x")
}
