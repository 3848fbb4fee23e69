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
	program        = "/usr/local/bin/kubelet"
	configFile     = "/etc/kubernetes/kubelet.json"
	caFile         = "/etc/kubernetes/pki/ca.crt"
	kubeconfigFile = "/etc/kubernetes/kubelet.conf"
	bootstrapFile  = "/etc/kubernetes/bootstrap-kubelet.conf"
	resolverFile   = "/etc/kubernetes/resolv.conf"
	podsDir        = "/etc/kubernetes/manifests"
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
	config, err := nodestep.JSON(nodestep.Merge(configuration(s), s.Kubelet.Config))
	if err != nil {
		return err
	}
	file := fmt.Sprintf("v%s/bin/linux/%s/kubelet", s.Cluster.Version, s.Facts.Architecture)
	s.Add(nodestep.Artifact(node.Artifact{Path: program}, s.Sources.Kubelet, "https://dl.k8s.io", file, file+".sha256"))
	addFiles := addWorkerFiles
	if s.ControlPlane != nil {
		addFiles = addControlPlaneFiles
	}
	service, restartOn, err := addFiles(s, config)
	if standsInForNameserver(s) {
		address, _, _ := strings.Cut(s.NodeIP, ",")
		s.Add(&node.File{Path: resolverFile, Content: "nameserver " + address + "\n"})
	}
	s.Add(
		&node.Directory{Path: podsDir},
		&node.Directory{Path: "/var/lib/kubelet", Mode: "0750", Data: true},
		&node.Directory{Path: "/var/log/pods", Mode: "0750", Data: true},
		&node.Directory{Path: "/var/log/containers", Data: true},
		&node.Unit{Name: "kubelet.service", Content: fmt.Sprintf(unit, service), RestartOn: append([]string{program}, restartOn...)},
	)
	return err
}

// command returns the kubelet's command line, for a config file.
func command(s *nodestep.Step, config string) []string {
	labels := []string{node.MachineNameLabel + "=" + s.MachineName}
	for _, key := range slices.Sorted(maps.Keys(s.Kubelet.Labels)) {
		labels = append(labels, key+"="+s.Kubelet.Labels[key])
	}
	words := []string{program, "--config=" + config, "--hostname-override=" + s.NodeName, "--node-labels=" + strings.Join(labels, ","), "--cert-dir=" + s.CertificateDir()}
	if s.NodeIP != "" {
		words = append(words, "--node-ip="+s.NodeIP)
	}
	return words
}

// addWorkerFiles returns the unit's command, and the files that restart it.
func addWorkerFiles(s *nodestep.Step, config string) (service string, restartOn []string, _ error) {
	ca, err := base64.StdEncoding.DecodeString(s.Cluster.CaCertBase64)
	words, restartOn := command(s, configFile), []string{configFile, caFile}
	credential := &node.File{Path: kubeconfigFile, Credential: true}
	if s.Kubelet.Auth.ExecCredential != nil {
		words, restartOn = append(words, "--kubeconfig="+credential.Path), append(restartOn, credential.Path)
	} else { // a new token matters only to a kubelet that has no certificate, and that one keeps exiting
		credential.Path = bootstrapFile
		// The kubelet writes this one once, from the bootstrap one, so it is named after the server.
		issued := fmt.Sprintf("%s/kubeconfig-%.4x", s.CertificateDir(), sha256.Sum256([]byte(s.Kubelet.ApiServer)))
		words = append(words, "--bootstrap-kubeconfig="+credential.Path, "--kubeconfig="+issued)
	}
	s.Add(&node.File{Path: caFile, Content: string(ca)}, &node.File{Path: configFile, Content: config}, credential)
	return nodestep.Command(words...), restartOn, err
}

// addControlPlaneFiles leaves the credentials and the main config to kubeadm. Ours is a drop-in, which
// outlasts an upgrade that an administrator runs.
func addControlPlaneFiles(s *nodestep.Step, config string) (service string, restartOn []string, _ error) {
	const dropIns = "/etc/kubernetes/kubelet.conf.d"
	words := append(command(s, "/var/lib/kubelet/config.yaml"), "--config-dir="+dropIns, "--bootstrap-kubeconfig="+bootstrapFile, "--kubeconfig="+kubeconfigFile)
	s.Add(&node.File{Path: dropIns + "/10-bulkhead.conf", Content: config})
	return nodestep.Command(words...) + " $KUBELET_KUBEADM_ARGS\nEnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env", []string{dropIns}, nil
}

// standsInForNameserver reports whether Pods get the machine's own address as their nameserver. CoreDNS exits if it has
// none, and this address refuses queries at once.
func standsInForNameserver(s *nodestep.Step) bool {
	return s.Facts.NoNameserver && s.NodeIP != "" && (s.ControlPlane != nil || s.CNI.AddOn != "" || s.Cluster.ServiceCIDR != "")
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
	if standsInForNameserver(s) {
		config["resolvConf"] = resolverFile
	} else if s.Facts.Resolved && s.Runtime == node.RuntimeHost {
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
