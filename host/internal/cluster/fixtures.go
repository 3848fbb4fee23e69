package cluster

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/host/internal/cluster/revision"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// furnishing describes objects that Kubernetes or an add-on creates in a Namespace by itself, and would create
// again. An empty field matches anything.
type furnishing struct {
	kind       string
	name       string
	key, value string // of a label or an annotation
}

var furnishings = []furnishing{
	{kind: "Event"},
	{kind: "Event.events.k8s.io"},
	{kind: "Endpoints"},
	{kind: "EndpointSlice.discovery.k8s.io", key: "endpointslice.kubernetes.io/managed-by", value: "endpointslice-controller.k8s.io"},
	{kind: "ConfigMap", name: "kube-root-ca.crt"},
	{kind: "ServiceAccount", name: "default"},

	{kind: "ConfigMap", name: "istio-ca-root-cert"},
	{kind: "ConfigMap", name: "istio-ca-crl"},
	{kind: "ConfigMap", key: "istio.io/config", value: "true"}, // the same, under a revision's own name
	{kind: "ConfigMap", key: "trust.cert-manager.io/bundle"},
	{kind: "Secret", key: "trust.cert-manager.io/bundle"},
	{kind: "ConfigMap", name: "openshift-service-ca.crt"},
	{kind: "ClusterServiceVersion.operators.coreos.com", key: "olm.copiedFrom"},
	{key: "reflector.v1.k8s.emberstack.com/auto-reflects", value: "True"},
}

// isFixture reports whether nothing is lost with an object when its Namespace goes.
func (r *run) isFixture(id object.ID, meta *metav1.ObjectMeta) bool {
	switch kind := groupKind(id); {
	case kind.String() == "Pod" && meta.DeletionTimestamp != nil:
		return true
	case meta.Labels[labelPartOf] != "" && meta.Annotations[annotationResourceID] == resourceID(id):
		return false // a set has declared it
	case id.Namespace == r.set.Namespace && kind == kindSecret && meta.Labels[revision.Label] == r.setID:
		return true
	case id.Namespace == r.set.Namespace && id.Name == r.set.ParentName() && (kind == kindSecret || kind == kindLease):
		return true
	}
	return slices.ContainsFunc(furnishings, func(f furnishing) bool {
		value := metaValue(meta, f.key)
		return (f.kind == "" || f.kind == groupKind(id).String()) && (f.name == "" || f.name == id.Name) && (f.key == "" || value != "" && (f.value == "" || value == f.value))
	})
}
