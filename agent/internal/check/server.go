package check

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/config"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// answer is what the API server said.
type answer struct {
	status int
	date   time.Time
}

// get reads JSON from the API server. Any status is an answer.
func get(ctx context.Context, as *rest.Config, path string, into any) (answer, error) {
	return send(ctx, as, http.MethodGet, path, nil, into)
}

// send is like get. A body is a merge patch.
func send(ctx context.Context, as *rest.Config, method, path string, body io.Reader, into any) (a answer, err error) {
	as = rest.CopyConfig(as)
	as.Timeout = 10 * time.Second
	client, err := rest.HTTPClientFor(as)
	if err != nil {
		return a, err
	}
	defer client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(as.Host, "/")+path, body)
	if err != nil {
		return a, err
	}
	if body != nil {
		request.Header.Set("Content-Type", string(types.MergePatchType))
	}
	response, err := client.Do(request)
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	a.status = response.StatusCode
	a.date, _ = http.ParseTime(response.Header.Get("Date")) // a proxy may have dropped it
	if a.status == http.StatusOK {
		err = json.NewDecoder(io.LimitReader(response.Body, int64(4*size.MiB))).Decode(into)
	}
	return a, err
}

func (a answer) err(what string) error {
	if a.status == http.StatusOK {
		return nil
	}
	return fmt.Errorf("asked for %s, the API server answered %d %s", what, a.status, http.StatusText(a.status))
}

func anonymous(c node.Config) *rest.Config {
	return &rest.Config{Host: c.Kubelet.ApiServer, TLSClientConfig: rest.TLSClientConfig{CAData: config.CA(c)}}
}

// issued returns the identity of the certificate that the kubelet has, or nil.
func issued(c node.Config) *rest.Config {
	pair := []byte(system.Read(c.CertificateDir() + "/kubelet-client-current.pem"))
	if c.Kubelet.Auth.ExecCredential != nil || len(pair) == 0 {
		return nil
	}
	as := anonymous(c)
	as.CertData, as.KeyData = pair, pair
	return as
}

// Access returns the identity that the kubelet works with, or on a control plane an administrator's.
func Access(c node.Config, kubeconfig []byte) (*rest.Config, error) {
	if c.ControlPlane != nil {
		address, _, _ := strings.Cut(c.NodeIP, ",")
		return kubeadm.Admin(kubeadm.LocalServer(address))
	}
	if c.Kubelet.Auth.ExecCredential != nil {
		return clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	}
	if as := issued(c); as != nil {
		return as, nil
	}
	return nil, problem.New("the kubelet has been issued no certificate").Hint("check that the token is alive, and that its requests are approved: kubectl get csr")
}
