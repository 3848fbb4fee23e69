package check

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"
)

// cluster compares the config with what kubeadm has recorded of the cluster, if a node may read that.
func (p *Preflight) cluster(ctx context.Context) (cause, fix string) {
	if p.server.accepted == nil {
		return "", ""
	}
	var stored corev1.ConfigMap
	a, err := get(ctx, p.server.accepted, kubeadm.SettingsPath, &stored)
	if err != nil || a.status != http.StatusOK {
		return "", ""
	}
	settings, err := kubeadm.SettingsIn(stored.Data)
	if err != nil {
		return "", ""
	}
	if p.Goal != nil && settings.Text(kubeadm.EndpointField) == "" {
		return kubeadm.ErrNoEndpoint.Error(), "a cluster gets one from Kubelet.ApiServer, when its first control plane is installed"
	} else if p.Goal != nil {
		if conflicts := kubeadm.JoinConflicts(p.Goal.Cluster, settings); conflicts != nil {
			return "the config differs from the cluster's: " + strings.Join(conflicts, "; "), "use the config and the bundle of the other control planes"
		}
	}
	c, nodes := p.Config, stored.Annotations[kubeadm.NodeCIDRAnnotation]
	pods, services := settings.Text(kubeadm.PodsField), settings.Text(kubeadm.ServicesField)
	switch builtIn := c.CNI.AddOn == node.BuiltInNetwork; {
	case nodes == "" && builtIn:
		return "the cluster does not have the built-in network", "name its add-on in CNI.AddOn"
	case nodes != "" && (!builtIn || c.CNI.NodeCIDR != nodes || c.Cluster.PodCIDR != pods || c.Cluster.ServiceCIDR != services):
		return "the config does not describe the cluster's built-in network, so its Pods would not reach the others",
			fmt.Sprintf("set CNI.AddOn to %q, CNI.NodeCIDR to %q, Cluster.PodCIDR to %q and Cluster.ServiceCIDR to %q", node.BuiltInNetwork, nodes, pods, services)
	}
	return "", ""
}

// endpoint keeps a machine that has been wiped from starting a second cluster beside its old one.
func (p *Preflight) endpoint(ctx context.Context) (cause, fix string) {
	server, _ := url.Parse(p.Config.Kubelet.ApiServer) // the config has checked it
	if _, err := net.DefaultResolver.LookupHost(ctx, server.Hostname()); err != nil {
		return "the endpoint " + server.Hostname() + " has no address", "add it to DNS, or to /etc/hosts on every machine"
	}
	_, err := get(ctx, &rest.Config{Host: server.String()}, "/version", &struct{}{})
	if _, unknown := errors.AsType[*tls.CertificateVerificationError](err); unknown || err == nil {
		return "a server already answers at " + server.Host + ", and this would start a second cluster", "to join that one, set Cluster.CaCertBase64, a token and ControlPlane.CertificateKey"
	}
	return "", ""
}

func (p *Preflight) pullPolicy(context.Context) (cause, fix string) {
	var lines []string
	for _, image := range p.Pulled {
		parsed, err := name.ParseReference(image.Reference)
		if err != nil || p.Config.CRI.Mirrors[strings.Replace(parsed.Context().RegistryStr(), name.DefaultRegistry, "docker.io", 1)] == nil {
			lines = append(lines, image.Object+" ("+image.Reference+")")
		}
	}
	if lines == nil {
		return "", ""
	}
	return "these would ask a registry, although the machine has their images: " + strings.Join(lines, ", "),
		"set imagePullPolicy: IfNotPresent there, and create the bundle again. The default is Always for the tag latest, and for no tag"
}
