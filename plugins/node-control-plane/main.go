// The node-control-plane plugin asks for kubeadm, its images, and a control plane.
package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/plugins/internal/nodestep"
)

func main() { nodestep.Main(addGoals) }

type table = map[string]any

// release is what goes with a minor version of Kubernetes. kubeadm's own tags move between its patches,
// so it is told these.
type release struct{ etcd, dns, pause string }

var releases = map[int]release{
	33: {"3.5.26-0", "v1.12.0", "3.10"}, // kubeadm's etcd is older than the first that can safely go on to 3.6
	34: {"3.6.5-0", "v1.12.1", "3.10.1"},
	35: {"3.6.6-0", "v1.13.1", "3.10.1"},
	36: {"3.6.8-0", "v1.14.2", "3.10.2"},
	37: {"3.7.0-0", "v1.14.6", "3.10.2"},
}

const upstream = "registry.k8s.io"

func addGoals(s *nodestep.Step) error {
	if s.ControlPlane == nil {
		return nil
	}
	var minor int
	if _, err := fmt.Sscanf(s.Cluster.Version, "1.%d", &minor); err != nil {
		return err
	}
	known, repository := releases[minor], cmp.Or(s.ControlPlane.ImageRepository, upstream)
	etcd, dns := cmp.Or(s.ControlPlane.EtcdTag, known.etcd), cmp.Or(s.ControlPlane.DNSTag, known.dns)
	if etcd == "" || dns == "" {
		return fmt.Errorf("the images of Kubernetes 1.%d are not known\nhint: set ControlPlane.EtcdTag and ControlPlane.DNSTag to what `kubeadm config images list` shows", minor)
	}

	address, _, _ := strings.Cut(s.NodeIP, ",")
	goal := &node.ControlPlane{NodeName: s.NodeName, Address: address, Cluster: clusterConfiguration(s, repository, etcd, dns), Proxy: s.ControlPlane.KubeProxy}
	if len(s.Facts.CgroupV1) > 0 && minor >= 35 {
		goal.IgnoreChecks = append(goal.IgnoreChecks, "SystemVerification")
	}
	if s.CRI.SandboxImage != repository+"/pause:"+known.pause { // which that check would run as a Job
		goal.IgnoreChecks = append(goal.IgnoreChecks, "CreateJob")
	}
	if !isDisabled(goal.Cluster, "proxy") {
		goal.WorkerImages = append(goal.WorkerImages, repository+"/kube-proxy:v"+s.Cluster.Version)
	}
	if !isDisabled(goal.Cluster, "dns") {
		image := strings.Replace(repository+"/coredns:", upstream+"/coredns:", upstream+"/coredns/coredns:", 1) + dns
		if goal.WorkerImages = append(goal.WorkerImages, image); dns != known.dns {
			goal.DNSImage, goal.IgnoreChecks = image, append(goal.IgnoreChecks, "CoreDNSUnsupportedPlugins", "CoreDNSMigration")
		}
	}

	file := fmt.Sprintf("v%s/bin/linux/%s/kubeadm", s.Cluster.Version, s.Facts.Architecture)
	source := s.Sources.Kubeadm
	if source == "" && strings.Contains(s.Sources.Kubelet, "://") { // one site has both
		source = s.Sources.Kubelet
	}
	s.Add(
		nodestep.Artifact(node.Artifact{Path: node.KubeadmProgram}, source, "https://dl.k8s.io", file, file+".sha256"),
		&node.Directory{Path: node.EtcdDir, Mode: "0700", Data: true},
	)
	images := []string{repository + "/etcd:" + etcd}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		images = append(images, repository+"/"+name+":v"+s.Cluster.Version)
	}
	for _, reference := range slices.Concat(images, goal.WorkerImages) {
		if !slices.Contains(s.Images, reference) { // or else node-cri has asked for it
			s.Add(&node.Image{Reference: reference})
		}
	}
	s.Add(goal)
	return nil
}

func isDisabled(cluster table, addOn string) bool {
	settings, _ := cluster[addOn].(table)
	return settings["disabled"] == true
}

func clusterConfiguration(s *nodestep.Step, repository, etcd, dns string) table {
	cluster := table{
		"kubernetesVersion": "v" + s.Cluster.Version,
		"imageRepository":   repository,
		"etcd":              table{"local": table{"imageTag": etcd, "dataDir": node.EtcdDir}},
		"dns":               table{"imageTag": dns},
		"networking":        table{"serviceSubnet": s.Cluster.ServiceCIDR, "podSubnet": s.Cluster.PodCIDR},
	}
	if s.Kubelet.ApiServer != "" {
		cluster["controlPlaneEndpoint"] = strings.TrimSuffix(strings.TrimPrefix(s.Kubelet.ApiServer, "https://"), "/")
	}
	cluster = nodestep.Merge(cluster, s.ControlPlane.Config)
	if s.CNI.AddOn != node.BuiltInNetwork {
		return cluster
	}
	// A Node's range follows from its address, so the one in its spec would be wrong.
	manager, _ := cluster["controllerManager"].(table)
	arguments, _ := manager["extraArgs"].([]any)
	return nodestep.Merge(cluster, table{"controllerManager": table{"extraArgs": append(arguments, table{"name": "allocate-node-cidrs", "value": "false"})}})
}
