// The node-cri plugin asks for containerd, runc and the images.
package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/BurntSushi/toml"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/plugins/internal/nodestep"
)

func main() { nodestep.Main(addGoals) }

const unit = `[Unit]
Description=containerd
After=network.target

[Service]
Type=notify
ExecStart=/usr/local/bin/containerd
Restart=always
RestartSec=2
Delegate=yes
KillMode=process
TasksMax=infinity
LimitNOFILE=1048576
OOMScoreAdjust=-999
`

const mirrorsDir = "/etc/containerd/certs.d"

type table = map[string]any

func addGoals(s *nodestep.Step) error {
	// Every containerd from 1.6 to 2.x reads format 2.
	config, err := toml.Marshal(nodestep.Merge(table{
		"version":          2,
		"disabled_plugins": []string{"io.containerd.internal.v1.opt"}, // it makes /opt/containerd, and Kubernetes has no use for it
		"plugins": table{"io.containerd.grpc.v1.cri": table{
			"sandbox_image": s.CRI.SandboxImage,
			"cni":           table{"bin_dir": "/opt/cni/bin", "conf_dir": "/etc/cni/net.d"},
			"registry":      table{"config_path": mirrorsDir},
			"containerd": table{"runtimes": table{"runc": table{
				"runtime_type": "io.containerd.runc.v2",
				"options":      table{"SystemdCgroup": true, "BinaryName": "/usr/local/sbin/runc"},
			}}},
		}},
	}, s.CRI.Containerd.Config))
	if err != nil {
		return fmt.Errorf("CRI.Containerd.Config: %w", err)
	}

	archive := fmt.Sprintf("v%s/containerd-%[1]s-linux-%s.tar.gz", s.CRI.Containerd.Version, s.Facts.Architecture)
	runc := "v" + s.CRI.Runc.Version + "/runc."
	s.Add(
		nodestep.Artifact(node.Artifact{Path: "/usr/local", Archive: true},
			s.Sources.Containerd, "https://github.com/containerd/containerd/releases/download", archive, archive+".sha256sum"),
		nodestep.Artifact(node.Artifact{Path: "/usr/local/sbin/runc"},
			s.Sources.Runc, "https://github.com/opencontainers/runc/releases/download", runc+s.Facts.Architecture, runc+"sha256sum"),
		&node.File{Path: "/etc/containerd/config.toml", Content: string(config)},
		&node.Directory{Path: "/var/lib/containerd", Mode: "0711", Data: true},
	)
	if s.Runtime == node.RuntimeHost { // a machine's goes when it stops
		s.Add(&node.Directory{Path: "/run/containerd", Mode: "0711", Data: true})
	}
	for _, registry := range slices.Sorted(maps.Keys(s.CRI.Mirrors)) {
		var hosts []byte
		for _, mirror := range s.CRI.Mirrors[registry] { // their order matters, which one table would lose
			name, err := toml.Marshal(mirror)
			if err != nil {
				return err
			}
			hosts = fmt.Appendf(hosts, "[host.%s]\ncapabilities = [\"pull\", \"resolve\"]\n", name)
		}
		s.Add(&node.File{Path: mirrorsDir + "/" + registry + "/hosts.toml", Content: string(hosts)})
	}
	s.Add(&node.Unit{Name: "containerd.service", Content: unit, RestartOn: []string{"/usr/local/bin/containerd", "/etc/containerd/config.toml"}})
	for _, reference := range slices.Compact(slices.Sorted(slices.Values(append(s.Images, s.CRI.SandboxImage)))) {
		s.Add(&node.Image{Reference: reference})
	}
	return nil
}
