package kinds

import (
	"cmp"
	"encoding/base64"
	"maps"
	"strings"
)

// node is a map within an object.
type node = map[string]any

// fill sets the members that a map lacks. It takes names and values in turn.
func fill(n node, pairs ...any) {
	for i := 0; i < len(pairs); i += 2 {
		name, value := pairs[i].(string), pairs[i+1]
		if number, ok := value.(int); ok {
			value = int64(number)
		}
		if n[name] == nil && value != nil {
			n[name] = value
		}
	}
}

func filling(pairs ...any) func(node) { return func(n node) { fill(n, pairs...) } }

// child returns a member that is a map, and makes it if there is none.
func child(n node, name string) node {
	fill(n, name, node{})
	if found, ok := n[name].(node); ok {
		return found
	}
	return node{}
}

func children(n node, name string) (found []node) {
	list, _ := n[name].([]any)
	for _, element := range list {
		if member, ok := element.(node); ok {
			found = append(found, member)
		}
	}
	return found
}

const fileMode = 0o644

// defaults are what a server fills in, by type. Kubernetes keeps them in code that
// cannot be imported, so a test holds these to a real server's answers.
var defaults = map[string]func(node){
	"core/v1.Pod":                           pod,
	"core/v1.PodSpec":                       podSpec,
	"core/v1.Container":                     container,
	"core/v1.Probe":                         filling("timeoutSeconds", 1, "periodSeconds", 10, "successThreshold", 1, "failureThreshold", 3),
	"core/v1.HTTPGetAction":                 filling("path", "/", "scheme", "HTTP"),
	"core/v1.ObjectFieldSelector":           filling("apiVersion", "v1"),
	"core/v1.SecretVolumeSource":            filling("defaultMode", fileMode),
	"core/v1.ConfigMapVolumeSource":         filling("defaultMode", fileMode),
	"core/v1.DownwardAPIVolumeSource":       filling("defaultMode", fileMode),
	"core/v1.ProjectedVolumeSource":         filling("defaultMode", fileMode),
	"core/v1.ServiceAccountTokenProjection": filling("expirationSeconds", 3600),
	"core/v1.HostPathVolumeSource":          filling("type", ""),
	"core/v1.PersistentVolumeClaimSpec":     filling("volumeMode", "Filesystem"),
	"core/v1.PersistentVolumeClaimStatus":   filling("phase", "Pending"),
	"core/v1.PersistentVolumeSpec":          filling("volumeMode", "Filesystem", "persistentVolumeReclaimPolicy", "Retain"),
	"core/v1.ServiceSpec":                   serviceSpec,
	"core/v1.Secret":                        secret,
	"core/v1.Volume": func(n node) {
		if len(n) == 1 {
			child(n, "emptyDir")
		}
	},
	"core/v1.ServicePort": func(n node) {
		if n["targetPort"] == nil || n["targetPort"] == int64(0) || n["targetPort"] == "" {
			n["targetPort"] = n["port"]
		}
	},
	"core/v1.Namespace": func(n node) {
		child(child(n, "metadata"), "labels")["kubernetes.io/metadata.name"] = child(n, "metadata")["name"]
		fill(child(n, "spec"), "finalizers", []any{"kubernetes"})
		fill(child(n, "status"), "phase", "Active")
	},

	"apps/v1.ReplicaSetSpec": filling("replicas", 1),
	"apps/v1.DeploymentSpec": func(n node) {
		fill(n, "replicas", 1, "revisionHistoryLimit", 10, "progressDeadlineSeconds", 600)
		rolling(child(n, "strategy"), "maxSurge", "25%", "maxUnavailable", "25%")
	},
	"apps/v1.DaemonSetSpec": func(n node) {
		fill(n, "revisionHistoryLimit", 10)
		rolling(child(n, "updateStrategy"), "maxSurge", 0, "maxUnavailable", 1)
	},
	"apps/v1.StatefulSetSpec": func(n node) {
		fill(n, "replicas", 1, "revisionHistoryLimit", 10, "podManagementPolicy", "OrderedReady")
		fill(child(n, "persistentVolumeClaimRetentionPolicy"), "whenDeleted", "Retain", "whenScaled", "Retain")
		if strategy := child(n, "updateStrategy"); strategy["type"] == nil || strategy["rollingUpdate"] != nil {
			rolling(strategy, "partition", 0)
		}
		for _, claim := range children(n, "volumeClaimTemplates") {
			fill(claim, "apiVersion", "v1", "kind", "PersistentVolumeClaim")
		}
	},
	"batch/v1.Job":         job,
	"batch/v1.CronJobSpec": filling("concurrencyPolicy", "Allow", "suspend", false, "successfulJobsHistoryLimit", 3, "failedJobsHistoryLimit", 1),

	"autoscaling/v1.HorizontalPodAutoscalerSpec": filling("minReplicas", 1),
	"autoscaling/v2.HorizontalPodAutoscalerSpec": func(n node) {
		cpu := node{"name": "cpu", "target": node{"type": "Utilization", "averageUtilization": int64(80)}}
		fill(n, "minReplicas", 1, "metrics", []any{node{"type": "Resource", "resource": cpu}})
	},
	"networking/v1.NetworkPolicyPort": filling("protocol", "TCP"),
	"networking/v1.NetworkPolicySpec": func(n node) {
		if n["egress"] != nil {
			fill(n, "policyTypes", []any{"Ingress", "Egress"})
		}
		fill(n, "policyTypes", []any{"Ingress"})
	},
	"rbac/v1.RoleRef": func(n node) { n["apiGroup"] = cmp.Or(text(n["apiGroup"]), rbacGroup) },
	"rbac/v1.Subject": func(n node) {
		if n["kind"] != "ServiceAccount" {
			fill(n, "apiGroup", rbacGroup)
		}
	},
	"scheduling/v1.PriorityClass": filling("preemptionPolicy", "PreemptLowerPriority"),
	"storage/v1.StorageClass":     filling("reclaimPolicy", "Delete", "volumeBindingMode", "Immediate"),
}

const rbacGroup = "rbac.authorization.k8s.io"

func text(value any) string {
	s, _ := value.(string)
	return s
}

func rolling(strategy node, pairs ...any) {
	if fill(strategy, "type", "RollingUpdate"); strategy["type"] == "RollingUpdate" {
		fill(child(strategy, "rollingUpdate"), pairs...)
	}
}

func podSpec(n node) {
	fill(n, "dnsPolicy", "ClusterFirst", "restartPolicy", "Always", "schedulerName", "default-scheduler",
		"securityContext", node{}, "terminationGracePeriodSeconds", 30, "serviceAccountName", n["serviceAccount"])
	if name := n["serviceAccountName"]; name != nil {
		n["serviceAccount"] = name
	}
}

func container(n node) {
	image, digest, _ := strings.Cut(text(n["image"]), "@")
	_, tag, tagged := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	if tag == "latest" || !tagged && digest == "" {
		fill(n, "imagePullPolicy", "Always")
	}
	fill(n, "imagePullPolicy", "IfNotPresent", "terminationMessagePath", "/dev/termination-log", "terminationMessagePolicy", "File")
}

// pod has the defaults that a Pod gets and a template does not.
func pod(n node) {
	spec := child(n, "spec")
	fill(spec, "enableServiceLinks", true)
	for _, c := range append(children(spec, "initContainers"), children(spec, "containers")...) {
		limits, _ := child(c, "resources")["limits"].(node)
		for name, limit := range limits {
			fill(child(child(c, "resources"), "requests"), name, limit)
		}
		for _, port := range children(c, "ports") {
			if spec["hostNetwork"] == true {
				fill(port, "hostPort", port["containerPort"])
			}
		}
	}
}

func job(n node) {
	spec := child(n, "spec")
	if spec["parallelism"] == nil {
		fill(spec, "completions", 1)
	}
	if spec["podFailurePolicy"] != nil {
		fill(spec, "podReplacementPolicy", "Failed")
	}
	if spec["backoffLimitPerIndex"] != nil {
		fill(spec, "backoffLimit", 1<<31-1)
	}
	fill(spec, "parallelism", 1, "backoffLimit", 6, "completionMode", "NonIndexed", "suspend", false,
		"manualSelector", false, "podReplacementPolicy", "TerminatingOrFailed")
	if labels, _ := child(child(spec, "template"), "metadata")["labels"].(node); len(labels) > 0 {
		fill(child(n, "metadata"), "labels", maps.Clone(labels))
	}
}

func serviceSpec(n node) {
	fill(n, "type", "ClusterIP", "sessionAffinity", "None")
	if n["sessionAffinity"] == "ClientIP" {
		fill(child(child(n, "sessionAffinityConfig"), "clientIP"), "timeoutSeconds", 10800)
	}
	if n["type"] != "ExternalName" {
		fill(n, "internalTrafficPolicy", "Cluster")
	}
	if n["type"] == "NodePort" || n["type"] == "LoadBalancer" || n["type"] == "ClusterIP" && n["externalIPs"] != nil {
		fill(n, "externalTrafficPolicy", "Cluster")
	}
	if n["type"] == "LoadBalancer" {
		fill(n, "allocateLoadBalancerNodePorts", true)
	}
}

func secret(n node) {
	fill(n, "type", "Opaque")
	plain, _ := n["stringData"].(node)
	for key, value := range plain {
		child(n, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text(value)))
	}
	delete(n, "stringData")
}
