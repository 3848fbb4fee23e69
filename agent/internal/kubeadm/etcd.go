package kubeadm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/transport"
)

// etcd's ports.
const (
	clientPort = "2379"
	peerPort   = "2380"
)

// askEtcd calls the member at an address through etcd's JSON gateway, which needs no container to be running here.
// With no request, it is a GET.
func askEtcd(ctx context.Context, address, path, request string, read func(io.Reader) error) error {
	tls, err := transport.TLSConfigFor(&transport.Config{TLS: transport.TLSConfig{
		CAFile: pkiDir + "/etcd/ca.crt", CertFile: pkiDir + "/etcd/healthcheck-client.crt", KeyFile: pkiDir + "/etcd/healthcheck-client.key",
	}})
	if err != nil {
		return err
	}
	const patience = 10 * time.Second
	client := http.Client{Transport: &http.Transport{
		TLSClientConfig: tls, DialContext: (&net.Dialer{Timeout: patience / 2}).DialContext, TLSHandshakeTimeout: patience, ResponseHeaderTimeout: patience, DisableKeepAlives: true,
	}}
	method := http.MethodPost
	if request == "" {
		method = http.MethodGet
	}
	call, err := http.NewRequestWithContext(ctx, method, "https://"+net.JoinHostPort(address, clientPort)+path, strings.NewReader(request))
	if err != nil {
		return err
	}
	response, err := client.Do(call)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 300)) // the status will do
		return fmt.Errorf("etcd at %s answered %s: %s", address, response.Status, strings.TrimSpace(string(cause)))
	}
	return read(response.Body)
}

func ignore(io.Reader) error { return nil }

type member struct {
	ID, Name  string
	PeerURLs  []string
	IsLearner bool
}

func hostOf(written string) string {
	if u, err := url.Parse(written); err == nil {
		return u.Hostname()
	}
	return ""
}

func (e member) address() string { return hostOf(append(e.PeerURLs, "")[0]) }

func (e member) String() string { return cmp.Or(e.Name, e.address()) }

func (e member) isHealthy(ctx context.Context) bool { return isHealthyAt(ctx, e.address()) }

func isHealthyAt(ctx context.Context, address string) bool {
	return askEtcd(ctx, address, "/health", "", ignore) == nil
}

// members returns the list that a quorum agrees on, from the first of some addresses that can give it.
func members(ctx context.Context, addresses []string) (_ []member, failures error) {
	for _, address := range addresses {
		var list struct{ Members []member }
		err := askEtcd(ctx, address, "/v3/cluster/member/list", `{"linearizable": true}`, func(r io.Reader) error { return json.NewDecoder(r).Decode(&list) })
		if err == nil {
			return list.Members, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, fmt.Errorf("etcd cannot say who its members are: %w", failures)
}

// knownPeers returns the addresses of the other members that this machine's files name, or that its own etcd does without a quorum.
func (m *Machine) knownPeers(ctx context.Context) (addresses []string) {
	for _, word := range containerIn(manifestOf(etcd)).Command {
		if list, found := strings.CutPrefix(word, "--initial-cluster="); found {
			for entry := range strings.SplitSeq(list, ",") {
				_, peer, _ := strings.Cut(entry, "=")
				addresses = append(addresses, hostOf(peer))
			}
		}
	}
	var list struct{ Members []member }
	_ = askEtcd(ctx, m.Goal.Address, "/v3/cluster/member/list", "{}", func(r io.Reader) error { return json.NewDecoder(r).Decode(&list) }) // it may be down
	for _, e := range list.Members {
		addresses = append(addresses, e.address())
	}
	addresses = append(addresses, controlPlanes(ctx)...)
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(addresses))), func(address string) bool { return address == m.Goal.Address || address == "" })
}
