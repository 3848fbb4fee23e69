package cli_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/bulkhead/bulkhead/build/testenv"
)

const registryPassword = "registry-password"

// shop is a project with a cache of its own, and a server on loopback. That is a
// registry which wants a password, and serves the folder site under /site,
// and with that password under /private/site, and the repositories in git under /git.
type shop struct {
	t         *testing.T
	dir, host string
	requests  atomic.Int64
	fault     atomic.Pointer[func(http.ResponseWriter, *http.Request) bool] // true if it has answered
}

func newShop(t *testing.T) *shop {
	s := &shop{t: t, dir: t.TempDir()}
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	program, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	git := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1"}, Stderr: io.Discard}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		_, password, _ := r.BasicAuth()
		switch fault := s.fault.Load(); {
		case fault != nil && (*fault)(w, r):
		case strings.HasPrefix(r.URL.Path, "/site/"):
			http.FileServer(http.Dir(s.dir)).ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, "/git/"):
			git.ServeHTTP(w, r)
		case password != registryPassword:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/private/"):
			http.StripPrefix("/private", http.FileServer(http.Dir(s.dir))).ServeHTTP(w, r)
		default:
			images.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.host = strings.TrimPrefix(server.URL, "http://")
	s.logIn(registryPassword)

	// The shared compiled modules, with downloads and renders of its own.
	compiled := filepath.Join(testenv.CacheDir, "private", "compiled")
	for _, dir := range []string{compiled, filepath.Join(s.dir, "cache", "private")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	s.write("cache/private/compiled", "-> "+compiled)
	s.write("project/.git", "")
	return s
}

func (s *shop) write(name, contents string) {
	testenv.Write(s.t, s.dir, map[string]string{name: contents})
}

func (s *shop) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name)) // a missing file reads as empty
	return string(data)
}

func (s *shop) logIn(password string) {
	s.write("docker/config.json", fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, s.host, base64.StdEncoding.EncodeToString([]byte("me:"+password))))
}

func (s *shop) environment() []string {
	return append(os.Environ(), "BULKHEAD_CACHE_DIR="+filepath.Join(s.dir, "cache"), "DOCKER_CONFIG="+filepath.Join(s.dir, "docker"), "COSIGN_PASSWORD=key-password",
		"NETRC="+filepath.Join(s.dir, "netrc"), "GIT_CONFIG_GLOBAL="+filepath.Join(s.dir, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1")
}

// fail makes the server answer in this way for paths that hold the text.
func (s *shop) fail(text string, answer http.HandlerFunc) {
	fault := func(w http.ResponseWriter, r *http.Request) bool {
		if answer == nil || !strings.Contains(r.URL.Path, text) {
			return false
		}
		answer(w, r)
		return true
	}
	s.fault.Store(&fault)
}

func (s *shop) run(command string, succeeds bool, wants []string) string {
	s.t.Helper()
	cmd := exec.Command("bulkhead", strings.Fields(command)...)
	cmd.Dir, cmd.Env = filepath.Join(s.dir, "project"), s.environment()
	output, err := cmd.CombinedOutput()
	if (err == nil) != succeeds || strings.Contains(string(output), registryPassword) {
		s.t.Fatalf("bulkhead %s: %v\n%s", command, err, output)
	}
	for _, want := range wants {
		if !strings.Contains(string(output), want) {
			s.t.Errorf("bulkhead %s does not say %q:\n%s", command, want, output)
		}
	}
	return strings.TrimSpace(regexp.MustCompile(`(?m)^compiling the .*\n`).ReplaceAllString(string(output), ""))
}

func (s *shop) succeeds(command string, wants ...string) string {
	s.t.Helper()
	return s.run(command, true, wants)
}

func (s *shop) fails(command string, wants ...string) string {
	s.t.Helper()
	return s.run(command, false, wants)
}
