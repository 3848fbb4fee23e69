// The node-kubelet plugin asks for the kubelet, and for what it needs to join.
package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/plugins/internal/nodestep"
)

func main() { nodestep.Main(addGoals) }

const (
	program    = "/usr/local/bin/kubelet"
	configFile = "/etc/kubernetes/kubelet.json"
	caFile     = "/etc/kubernetes/pki/ca.crt"
	podsDir    = "/etc/kubernetes/manifests"
)

const unit = `[Unit]
Description=kubelet
Wants=containerd.service
After=containerd.service
StartLimitIntervalSec=0

[Service]
ExecStart=%s
Restart=always
RestartSec=2
`

type table = map[string]any

func addGoals(s *nodestep.Step) error {
	ca, err := base64.StdEncoding.DecodeString(s.Cluster.CaCertBase64)
	if err != nil {
		return err
	}
	config, err := nodestep.JSON(nodestep.Merge(configuration(s), s.Kubelet.Config))
	if err != nil {
		return err
	}

	labels := []string{node.MachineNameLabel + "=" + s.MachineName}
	for _, key := range slices.Sorted(maps.Keys(s.Kubelet.Labels)) {
		labels = append(labels, key+"="+s.Kubelet.Labels[key])
	}
	command := []string{program, "--config=" + configFile, "--hostname-override=" + s.NodeName, "--node-labels=" + strings.Join(labels, ","), "--cert-dir=" + s.CertificateDir()}
	if s.NodeIP != "" {
		command = append(command, "--node-ip="+s.NodeIP)
	}
	restartOn := []string{program, configFile, caFile}
	credential := &node.File{Path: "/etc/kubernetes/kubelet.conf", Credential: true}
	if s.Kubelet.Auth.ExecCredential != nil {
		command, restartOn = append(command, "--kubeconfig="+credential.Path), append(restartOn, credential.Path)
	} else { // a new token matters only to a kubelet that has no certificate, and that one keeps exiting
		credential.Path = "/etc/kubernetes/bootstrap-kubelet.conf"
		// The kubelet writes this one once, from the bootstrap one, so it is named after the server.
		issued := fmt.Sprintf("%s/kubeconfig-%.4x", s.CertificateDir(), sha256.Sum256([]byte(s.Kubelet.ApiServer)))
		command = append(command, "--bootstrap-kubeconfig="+credential.Path, "--kubeconfig="+issued)
	}

	file := fmt.Sprintf("v%s/bin/linux/%s/kubelet", s.Cluster.Version, s.Facts.Architecture)
	s.Add(
		nodestep.Artifact(node.Artifact{Path: program}, s.Sources.Kubelet, "https://dl.k8s.io", file, file+".sha256"),
		&node.File{Path: caFile, Content: string(ca)},
		&node.File{Path: configFile, Content: config},
		credential,
		&node.Directory{Path: podsDir},
		&node.Directory{Path: "/var/lib/kubelet", Mode: "0750", Data: true},
		&node.Directory{Path: "/var/log/pods", Mode: "0750", Data: true},
		&node.Directory{Path: "/var/log/containers", Data: true},
		&node.Unit{Name: "kubelet.service", Content: fmt.Sprintf(unit, nodestep.Command(command...)), RestartOn: restartOn},
	)
	return nil
}

func configuration(s *nodestep.Step) table {
	config := table{
		"apiVersion":               "kubelet.config.k8s.io/v1beta1",
		"kind":                     "KubeletConfiguration",
		"containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
		"cgroupDriver":             "systemd",
		"authentication":           table{"anonymous": table{"enabled": false}, "webhook": table{"enabled": true}, "x509": table{"clientCAFile": caFile}},
		"authorization":            table{"mode": "Webhook"},
		"clusterDomain":            "cluster.local",
		"clusterDNS":               []string{s.Cluster.ClusterDNS},
		"staticPodPath":            podsDir,
		"volumePluginDir":          "/var/lib/kubelet/volumeplugins",
		"rotateCertificates":       s.Kubelet.Auth.ExecCredential == nil,
	}
	if len(s.Facts.CgroupV1) > 0 {
		config["failCgroupV1"] = false
	}
	if s.Facts.Resolved && s.Runtime == node.RuntimeHost {
		config["resolvConf"] = "/run/systemd/resolve/resolv.conf"
	}
	var taints []table
	for _, written := range s.Kubelet.RegisterWithTaints {
		pair, effect, _ := strings.Cut(written, ":")
		key, value, _ := strings.Cut(pair, "=")
		taints = append(taints, table{"key": key, "value": value, "effect": effect})
	}
	if taints != nil {
		config["registerWithTaints"] = taints
	}
	return config
}
