// Package config reads and checks an AgentConfig, and keeps its credential from
// all that does not need it.
package config

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/bundle"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/text"
)

// MaxSize is the size of the largest config.
const MaxSize = size.MiB

// mistakes collects what is wrong, by field. It never quotes a value that may be secret.
type mistakes struct {
	lines  []string
	fields map[string]bool
}

// add keeps a field's first mistake, of which the others tend to be echoes.
func (m *mistakes) add(field, format string, args ...any) {
	if m.fields == nil {
		m.fields = map[string]bool{}
	}
	if !m.fields[field] {
		m.fields[field], m.lines = true, append(m.lines, field+": "+fmt.Sprintf(format, args...))
	}
}

func (m *mistakes) err() error {
	switch len(m.lines) {
	case 0:
		return nil
	case 1:
		return errors.New(m.lines[0])
	}
	return fmt.Errorf("%d mistakes\n  %s", len(m.lines), strings.Join(m.lines, "\n  "))
}

// Needs says which of the settings for joining a cluster a worker's config must have.
type Needs int

// From the least to the most.
const (
	NeedsNoCluster  Needs = iota // the cluster has yet to be started
	NeedsCluster                 // its CA and its address
	NeedsCredential              // and a way to authenticate
)

// Read reads a file, and reports all of its mistakes. With a bundle, it needs no versions.
func Read(name string, needs Needs, made bundle.Versions) (c node.Config, err error) {
	data, err := size.ReadFile(name, MaxSize)
	if err == nil {
		c, err = Parse(data, needs, made)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return c, err
}

// Parse is like [Read], for a file's contents.
func Parse(data []byte, needs Needs, made bundle.Versions) (c node.Config, err error) {
	if data, err = text.Decode(data); err != nil {
		return c, err
	}
	var m mistakes
	if data, err = m.checkShape(data); err != nil {
		return c, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&c) // checkShape has reported each field that it cannot fill
	c.Cluster.Version = cmp.Or(c.Cluster.Version, made.Kubernetes)
	inherited := inherit(c, made.Cluster)
	m.check(&inherited, needs)
	return c, m.err()
}

// Check reports all mistakes of a config that a program made.
func Check(c node.Config, needs Needs) error {
	var m mistakes
	m.check(&c, needs)
	return m.err()
}

// WithDefaults returns a checked config with nothing left to a default.
func WithDefaults(c node.Config, facts node.Facts) (node.Config, error) {
	version := func(given, otherwise string) string { return strings.TrimPrefix(cmp.Or(given, otherwise), "v") }
	c.Cluster.Version = version(c.Cluster.Version, "")
	c.CRI.Containerd.Version = version(c.CRI.Containerd.Version, "2.3.9")
	c.CRI.Runc.Version = version(c.CRI.Runc.Version, "1.5.4")
	c.CNI.PluginVersion = version(c.CNI.PluginVersion, "1.10.0")
	repository := "registry.k8s.io"
	if c.ControlPlane != nil {
		repository, c.Runtime = cmp.Or(c.ControlPlane.ImageRepository, repository), node.RuntimeHost
	}
	c.CRI.SandboxImage = cmp.Or(c.CRI.SandboxImage, repository+"/pause:"+pauseVersion(c.Cluster.Version))
	c.Runtime = cmp.Or(c.Runtime, node.RuntimeMachine)
	c.Sources.DebianSuite = cmp.Or(c.Sources.DebianSuite, "bookworm")
	c.Kubelet.ApiServer = serverURL(c.Kubelet.ApiServer)
	c.Cluster.CaCertBase64 = base64.StdEncoding.EncodeToString(CA(c))
	c.CRI.MirrorCaCertBase64 = base64.StdEncoding.EncodeToString(decodePEM(c.CRI.MirrorCaCertBase64))
	if string(c.CNI.Network) == "null" {
		c.CNI.Network = nil
	}
	if c.NodeName = cmp.Or(c.NodeName, strings.ToLower(facts.Hostname)); !isNodeName(c.NodeName) {
		return c, problem.New("the hostname %q cannot be a Node's name", facts.Hostname).Hint("set NodeName")
	}
	return withNetwork(c, facts)
}

func serverURL(written string) string {
	if written != "" && !strings.Contains(written, "://") {
		return "https://" + written
	}
	return written
}

// CA returns the cluster's certificates, in PEM, or nil if they are not base64.
func CA(c node.Config) []byte { return decodePEM(c.Cluster.CaCertBase64) }

func decodePEM(encoded string) []byte {
	pem, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	if err != nil {
		return nil
	}
	return pem
}

// Redacted returns the config as plugins and the journal have it. A control plane needs nothing of what it joined with.
func Redacted(c node.Config) node.Config {
	if c.ControlPlane != nil {
		plane := *c.ControlPlane
		c.ControlPlane, plane.CertificateKey, c.Kubelet.Auth, c.Cluster.CaCertBase64 = &plane, "", node.Auth{}, ""
	} else if exec := c.Kubelet.Auth.ExecCredential; exec != nil {
		c.Kubelet.Auth = node.Auth{ExecCredential: &node.ExecCredential{Command: exec.Command}}
	} else {
		c.Kubelet.Auth = node.Auth{BootstrapToken: "redacted"}
	}
	return c
}

// Kubeconfig returns the file that holds the credential.
func Kubeconfig(c node.Config) ([]byte, error) {
	user := &api.AuthInfo{Token: c.Kubelet.Auth.BootstrapToken}
	if exec := c.Kubelet.Auth.ExecCredential; exec != nil {
		user.Exec = &api.ExecConfig{
			Command: exec.Command, Args: exec.Args, APIVersion: cmp.Or(exec.APIVersion, "client.authentication.k8s.io/v1"),
			InstallHint: exec.InstallHint, ProvideClusterInfo: exec.ProvideClusterInfo, InteractiveMode: api.NeverExecInteractiveMode,
		}
		for _, variable := range exec.Env {
			user.Exec.Env = append(user.Exec.Env, api.ExecEnvVar(variable))
		}
	}
	return clientcmd.Write(api.Config{
		CurrentContext: "node",
		Contexts:       map[string]*api.Context{"node": {Cluster: "node", AuthInfo: "node"}},
		Clusters:       map[string]*api.Cluster{"node": {Server: c.Kubelet.ApiServer, CertificateAuthorityData: CA(c)}},
		AuthInfos:      map[string]*api.AuthInfo{"node": user},
	})
}
