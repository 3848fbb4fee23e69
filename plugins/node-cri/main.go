// The node-cri plugin asks for containerd, runc and the images.
package main

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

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

const (
	mirrorsDir = "/etc/containerd/certs.d"
	dropInDir  = "/etc/containerd/conf.d"
	mirrorsCA  = "/etc/containerd/mirrors-ca.crt"
)

type table = map[string]any

func addGoals(s *nodestep.Step) error {
	// Every containerd from 1.6 to 2.x reads format 2.
	config, err := toml.Marshal(nodestep.Merge(table{
		"version":          2,
		"imports":          []string{dropInDir + "/*.toml"},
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

	archive := fmt.Sprintf("v%s/%s-%[1]s-linux-%[3]s.tar.gz", s.CRI.Containerd.Version, build(s), s.Facts.Architecture)
	runc := "v" + s.CRI.Runc.Version + "/runc."
	s.Add(
		nodestep.Artifact(node.Artifact{Path: "/usr/local", Archive: true},
			s.Sources.Containerd, "https://github.com/containerd/containerd/releases/download", archive, archive+".sha256sum"),
		nodestep.Artifact(node.Artifact{Path: "/usr/local/sbin/runc"},
			s.Sources.Runc, "https://github.com/opencontainers/runc/releases/download", runc+s.Facts.Architecture, runc+"sha256sum"),
		&node.File{Path: "/etc/containerd/config.toml", Content: string(config)},
		&node.Directory{Path: "/var/lib/containerd", Mode: "0711", Data: true},
	)
	if s.Runtime == node.RuntimeHost { // in a machine, /run is lost when it stops
		s.Add(&node.Directory{Path: "/run/containerd", Mode: "0711", Data: true})
	}
	if err := addMirrors(s); err != nil {
		return err
	}
	s.Add(&node.Unit{Name: "containerd.service", Content: unit, RestartOn: []string{"/usr/local/bin/containerd", "/etc/containerd/config.toml", dropInDir}})
	for _, reference := range slices.Compact(slices.Sorted(slices.Values(append(s.Images, s.CRI.SandboxImage)))) {
		s.Add(&node.Image{Reference: reference})
	}
	return nil
}

// build chooses containerd's static build where the usual build would not run: from 2.1 on, it needs glibc 2.35.
func build(s *nodestep.Step) string {
	isBelow := func(version string, major, minor int) bool {
		var parts [2]int
		_, err := fmt.Sscanf(version, "%d.%d", &parts[0], &parts[1])
		return err == nil && slices.Compare(parts[:], []int{major, minor}) < 0
	}
	isOld := isBelow(s.Facts.Glibc, 2, 35)
	if s.Runtime != node.RuntimeHost {
		isOld = s.OCIImage == "" && slices.Contains([]string{"buster", "bullseye", "focal"}, s.Sources.DebianSuite)
	}
	if isOld && !isBelow(s.CRI.Containerd.Version, 2, 1) {
		return "containerd-static"
	}
	return "containerd"
}

func addMirrors(s *nodestep.Step) error {
	settings := "capabilities = [\"pull\", \"resolve\"]\n"
	if ca, _ := base64.StdEncoding.DecodeString(s.CRI.MirrorCaCertBase64); len(ca) > 0 { // the agent has checked it
		settings += "ca = \"" + mirrorsCA + "\"\n"
		s.Add(&node.File{Path: mirrorsCA, Content: string(ca)})
	}
	for _, registry := range slices.Sorted(maps.Keys(s.CRI.Mirrors)) {
		var hosts []byte
		for _, host := range hostsOf(s.CRI.Mirrors[registry]) { // their order matters, which one table would lose
			name, err := toml.Marshal(host)
			if err != nil {
				return err
			}
			if hosts = fmt.Appendf(hosts, "[host.%s]\n%s", name, settings); strings.Contains(host[strings.Index(host, "//")+2:], "/v2/") {
				hosts = append(hosts, "override_path = true\n"...)
			}
		}
		s.Add(&node.File{Path: mirrorsDir + "/" + registry + "/hosts.toml", Content: string(hosts)})
	}
	return nil
}

// hostsOf returns the URLs that containerd is to try. A path may be what images were pushed under, which comes
// after /v2, or where a registry is served, which comes before.
func hostsOf(mirrors []string) (hosts []string) {
	for _, mirror := range mirrors {
		mirror = strings.TrimRight(mirror, "/")
		spellings := []string{mirror}
		if parts := strings.SplitN(mirror, "/", 4); len(parts) == 4 && !strings.Contains("/"+parts[3]+"/", "/v2/") {
			spellings = []string{parts[0] + "//" + parts[2] + "/v2/" + parts[3], mirror}
		}
		hosts = append(hosts, slices.DeleteFunc(spellings, func(host string) bool { return slices.Contains(hosts, host) })...)
	}
	return hosts
}
