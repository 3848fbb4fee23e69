package rollout

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/config"
	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/text"
	"github.com/bulkhead/bulkhead/internal/yamlsyntax"
)

// The roles.
const (
	controlPlane = "control-plane"
	worker       = "worker"
)

const maxHosts = 5000 // Kubernetes' own limit on Nodes

// hostsFile is JSON or YAML.
type hostsFile struct {
	Config string // the shared config, relative to this file
	Hosts  []struct {
		SSH    string
		Role   string
		Config json.RawMessage // merged over the shared one
	}
}

// Host is one machine to roll out to.
type Host struct {
	SSH    string // as ssh takes it
	Config node.Config
}

// ReadHosts reads the list, and each machine's config. It reports all mistakes at once.
func ReadHosts(name string, made bundle.Versions) (hosts []Host, failures error) {
	data, err := readDocument(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var file hostsFile
	if err := yaml.UnmarshalStrict(data, &file); err != nil {
		return nil, problem.New("%s: %w", name, err).Hint("it has Config and Hosts, and each host has SSH, Role and Config; see docs/rollout.md")
	} else if file.Config == "" || len(file.Hosts) == 0 || len(file.Hosts) > maxHosts {
		return nil, fmt.Errorf("%s: it needs Config, the name of the machines' config, and from 1 to %d Hosts", name, maxHosts)
	}
	if !filepath.IsAbs(file.Config) {
		file.Config = filepath.Join(filepath.Dir(name), file.Config)
	}
	shared, err := config.Read(file.Config, config.NeedsNoCluster, made)
	if err != nil {
		return nil, err
	}
	for i, entry := range file.Hosts {
		c, err := configOf(shared, entry.Role, entry.Config, made)
		switch {
		case !regexp.MustCompile(`^[^-\s][^\s]*$`).MatchString(entry.SSH):
			err = errors.New("SSH must be what you would give to ssh: a host, USER@HOST or ssh://USER@HOST:PORT")
		case slices.ContainsFunc(hosts, func(h Host) bool { return h.SSH == entry.SSH }):
			err = errors.New("it is listed twice")
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: host %d (%s): %w", name, i+1, entry.SSH, err))
		}
		hosts = append(hosts, Host{entry.SSH, c})
	}
	keepPodsOff(hosts)
	return hosts, failures
}

func readDocument(name string) ([]byte, error) {
	data, err := size.ReadFile(name, 16*size.MiB)
	if err != nil {
		return nil, err
	}
	if data, err = text.Decode(data); err != nil {
		return nil, err
	}
	documents, err := yamlsyntax.Check(data)
	if documents > 1 {
		err = problem.New("it has %d YAML documents", documents).Hint("list every machine under one Hosts, and remove the --- between them")
	}
	return data, err
}

// configOf lays a machine's own settings over the shared ones.
func configOf(shared node.Config, role string, own json.RawMessage, made bundle.Versions) (c node.Config, err error) {
	switch role {
	case controlPlane:
		if shared.ControlPlane == nil {
			return c, problem.New("it is a control plane, and the config has no ControlPlane").Hint(`add "ControlPlane": {} to the config, and create the bundle again`)
		}
	case worker, "":
		shared.ControlPlane = nil
	default:
		return c, fmt.Errorf("its Role is %q; want %s or %s", role, controlPlane, worker)
	}
	if own == nil || bytes.Equal(own, []byte("null")) {
		return shared, nil
	}
	if own, err = config.WithOurNames(own); err != nil {
		return c, err
	}
	encoded, _ := json.Marshal(shared) // it was decoded
	if encoded, err = jsonpatch.MergePatch(encoded, own); err == nil {
		c, err = config.Parse(encoded, config.NeedsNoCluster, made)
	}
	if err == nil && (c.ControlPlane == nil) != (shared.ControlPlane == nil) {
		err = errors.New("its Role says whether it is a control plane, and its Config says otherwise")
	}
	return c, err
}

// keepPodsOff gives control planes kubeadm's taint, if there are workers and their config does not say which they have.
func keepPodsOff(hosts []Host) {
	if !slices.ContainsFunc(hosts, func(h Host) bool { return h.Config.ControlPlane == nil }) {
		return
	}
	for i, h := range hosts {
		if h.Config.ControlPlane != nil && h.Config.Kubelet.RegisterWithTaints == nil {
			hosts[i].Config.Kubelet.RegisterWithTaints = []string{kubeadm.RoleLabel + ":NoSchedule"}
		}
	}
}
