package download

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/problem"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func read(t *testing.T, c Client, address string) (string, error) {
	response, err := c.Get(t.Context(), address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return string(data), err
}

func TestAServerThatFailsGetsItsCause(t *testing.T) {
	usual := transport
	defer func() { transport = usual }()
	transport = sync.OnceValue(func() *http.Transport { return newTransport(time.Second) })
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/loop":
			http.Redirect(w, r, "/loop?token=hunter2", http.StatusFound)
		case "/plain": // which is refused before it is asked
			http.Redirect(w, r, "http://plain.invalid/?token=hunter2", http.StatusFound)
		case "/cut", "/stalls":
			w.Header().Set("Content-Length", "10")
			_, _ = io.WriteString(w, "half")
			w.(http.Flusher).Flush()
		case "/missing":
			http.NotFound(w, r)
		}
		if r.URL.Path == "/stalls" || r.URL.Path == "/silent" {
			<-r.Context().Done()
		}
	})
	for path, want := range map[string]string{
		"/loop": "redirects more than 10 times", "/plain": "http://plain.invalid is not a secure source", "/cut": "was cut off",
		"/stalls": "has sent nothing", "/silent": "has sent nothing", "/missing": "404 Not Found",
	} {
		_, err := read(t, Client{}, site+path)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") || errors.Is(err, problem.NotFound) != (path == "/missing") {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestALoginGoesOnlyToItsOwnHost(t *testing.T) {
	file := filepath.Join(t.TempDir(), "netrc")
	if err := os.WriteFile(file, []byte("machine 127.0.0.1 login me password hunter2\ndefault login anyone password x"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("NETRC", file)
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1), http.StatusFound)
			return
		}
		user, _, _ := r.BasicAuth()
		_, _ = io.WriteString(w, user+r.Referer())
	})
	for _, c := range []struct {
		netrc      bool
		path, want string
	}{{true, "/", "me"}, {false, "/", ""}, {true, "/away?token=x", ""}} {
		if got, err := read(t, Client{Netrc: c.netrc}, site+c.path); err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestAPublicPlaceNeverLeadsToAPrivateOne(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	for reach, allowed := range map[Reach]bool{Nowhere: false, Public: false, Anywhere: true} {
		client := Client{Permit: func(*http.Request) error { return problem.Denied.New("it is not granted") }, Beyond: reach}
		response, err := client.Get(t.Context(), server.URL)
		if err == nil {
			response.Body.Close()
		}
		if (err == nil) != allowed || errors.Is(err, problem.Denied) == allowed {
			t.Errorf("with reach %d: got %v", reach, err)
		}
	}
	for address, want := range map[string]bool{"192.0.2.1": true, "10.0.0.1": false, "169.254.0.1": false, "100.64.0.1": false, "::ffff:10.0.0.1": false, "fd00::1": false, "0.0.0.0": false} {
		if IsPublic(netip.MustParseAddr(address)) != want {
			t.Errorf("%s: want %t", address, want)
		}
	}
}
