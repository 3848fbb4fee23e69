package kubeadm

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bulkhead/bulkhead/agent/internal/system"
)

// kubeadm's phase for CoreDNS fails wherever it finds a version that is newer than itself. Only a config's own tag can be one.

const dnsName = "coredns"

// setDNSImage stands in for that phase in an upgrade.
func (m *Machine) setDNSImage(ctx context.Context) error {
	client, err := m.client()
	if err != nil || m.Goal.DNSImage == "" {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":%q,"image":%q}]}}}}`, dnsName, m.Goal.DNSImage)
	return system.Await(ctx, m.Timeout, func() error {
		_, err := client.AppsV1().Deployments(metav1.NamespaceSystem).Patch(ctx, dnsName, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

// forgetDNS lets that phase run again, in an init that was cut off.
func (m *Machine) forgetDNS(ctx context.Context) {
	if client, err := m.client(); err == nil && m.Goal.DNSImage != "" {
		_ = client.AppsV1().Deployments(metav1.NamespaceSystem).Delete(ctx, dnsName, metav1.DeleteOptions{}) // init may not have got so far
	}
}
