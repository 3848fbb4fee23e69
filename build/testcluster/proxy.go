package testcluster

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Request is one request that reached a Proxy.
type Request struct {
	N      int // its number, from 1
	Method string
	Path   string
	DryRun bool
	Watch  bool
}

// IsWrite reports whether the request could change what the cluster stores.
func (r Request) IsWrite() bool { return r.Method != http.MethodGet && !r.DryRun }

// IsMemberWrite reports whether the request is a write to anything but a
// set's parent and Lease. Those two are all that a POST ever creates.
func (r Request) IsMemberWrite() bool {
	return r.IsWrite() && r.Method != http.MethodPost && !strings.Contains(r.Path, "/bulkhead-set-")
}

// Interceptor decides what becomes of a request. It may call forward, which
// passes the request on and writes the server's answer to its argument.
type Interceptor func(request Request, w http.ResponseWriter, forward func(http.ResponseWriter))

// Proxy stands on loopback between a client and the cluster, as the
// administrator. It records requests, and lets a test delay, fail or cut them.
type Proxy struct {
	server *httptest.Server

	mu       sync.Mutex
	requests []Request
}

// Proxy starts a proxy, which the caller must Close. With a nil intercept it
// forwards everything.
func (c *Cluster) Proxy(intercept Interceptor) (*Proxy, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.ErrorLog = log.New(io.Discard, "", 0)
	if upstream.Transport, err = rest.TransportFor(c.Config); err != nil {
		return nil, err
	}
	p := &Proxy{}
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		request := Request{N: len(p.requests) + 1, Method: r.Method, Path: r.URL.Path, DryRun: r.URL.Query().Has("dryRun"), Watch: r.URL.Query().Has("watch")}
		p.requests = append(p.requests, request)
		p.mu.Unlock()

		forward := func(w http.ResponseWriter) { upstream.ServeHTTP(w, r) }
		if intercept == nil {
			forward(w)
			return
		}
		intercept(request, w, forward)
	}))
	return p, nil
}

// Config returns the settings that lead a client through the proxy.
func (p *Proxy) Config() *rest.Config { return &rest.Config{Host: p.server.URL} }

// WriteKubeconfig writes the same as Config to a file.
func (p *Proxy) WriteKubeconfig(path string) error {
	return clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"proxy": {Server: p.server.URL}},
		Contexts:       map[string]*api.Context{"proxy": {Cluster: "proxy"}},
		CurrentContext: "proxy",
	}, path)
}

// Requests returns the requests so far, in the order of their arrival.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Close stops the proxy, once the requests under way have ended.
func (p *Proxy) Close() { p.server.Close() }
