package cluster

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

const (
	groupAdmission = "admissionregistration.k8s.io"
	groupRBAC      = "rbac.authorization.k8s.io"
)

var (
	kindAPIService    = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	kindAutoscaler    = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	kindClusterRole   = schema.GroupKind{Group: groupRBAC, Kind: "ClusterRole"}
	kindCRD           = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	kindClaim         = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	kindConfigMap     = schema.GroupKind{Kind: "ConfigMap"}
	kindJob           = schema.GroupKind{Group: "batch", Kind: "Job"}
	kindKonfiguration = schema.GroupKind{Group: "jsonnet.io", Kind: "Konfiguration"}
	kindStatefulSet   = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	kindLease         = schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"}
	kindNamespace     = schema.GroupKind{Kind: "Namespace"}
	kindSecret        = schema.GroupKind{Kind: "Secret"}
	kindService       = schema.GroupKind{Kind: "Service"}
)

func namespaceID(name string) object.ID { return object.ID{Kind: kindNamespace.Kind, Name: name} }

// isContainer reports whether deleting the object deletes others with it.
func isContainer(id object.ID) bool {
	return groupKind(id) == kindNamespace || groupKind(id) == kindCRD
}

func isSystemNamespace(id object.ID) bool {
	switch id.Name {
	case "default", "kube-system", "kube-public", "kube-node-lease", "gatekeeper-system":
		return groupKind(id) == kindNamespace
	}
	return false
}

// isReplicated reports whether spec.replicas would fall to 1 if left unset.
func isReplicated(id object.ID) bool {
	switch groupKind(id).String() {
	case "Deployment.apps", "StatefulSet.apps", "ReplicaSet.apps", "ReplicationController":
		return true
	}
	return false
}

// stage orders kinds where nothing else does.
type stage int

const (
	stageFoundation stage = iota
	stageIdentity         // what bindings and admission look up
	stageBinding          // deleted after the rest, since it may hold our own rights
	stageConfig
	stageBackend // a workload that a webhook or APIService of the set calls
	stageWebhook
	stageWorkload
	stageCustom    // deleted while its operator still runs
	stageAdmission // only in a prune, where it puts webhooks first
	stageCount
)

func stageOf(id object.ID) stage {
	switch groupKind(id).String() {
	case "Namespace", kindCRD.String():
		return stageFoundation
	case "ServiceAccount", "ResourceQuota", "LimitRange", "Role." + groupRBAC, kindClusterRole.String(),
		"PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io", "StorageClass.storage.k8s.io", "IngressClass.networking.k8s.io":
		return stageIdentity
	case "RoleBinding." + groupRBAC, "ClusterRoleBinding." + groupRBAC:
		return stageBinding
	case "ConfigMap", "Secret", "Service", "PersistentVolume", "PersistentVolumeClaim", "NetworkPolicy.networking.k8s.io":
		return stageConfig
	case kindAPIService.String():
		return stageWebhook
	}
	switch id.Group {
	case groupAdmission:
		return stageWebhook
	case "", "apps", "batch", "autoscaling", "policy", "networking.k8s.io":
		return stageWorkload
	}
	return stageCustom
}
