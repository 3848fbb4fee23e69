package config

import (
	"reflect"
	"strings"
)

// otherNames maps the upstream agent's field names to ours.
var otherNames = []struct{ theirs, ours string }{
	{"Kubelet.NodeIP", "NodeIP"},
	{"Kubelet.BootstrapToken", "Kubelet.Auth.BootstrapToken"},
	{"Kubelet.Configuration", "Kubelet.Config"},
	{"CRI.Containerd.SandboxImage", "CRI.SandboxImage"},
	{"Downloads.Kubernetes.BaseURL", "Sources.Kubelet"},
	{"Downloads.Kubernetes.Version", "Cluster.Version"},
	{"Downloads.Containerd.BaseURL", "Sources.Containerd"},
	{"Downloads.Containerd.Version", "CRI.Containerd.Version"},
	{"Downloads.Runc.BaseURL", "Sources.Runc"},
	{"Downloads.Runc.Version", "CRI.Runc.Version"},
	{"Downloads.CNI.BaseURL", "Sources.CNI"},
	{"Downloads.CNI.Version", "CNI.PluginVersion"},
}

const noURLPattern = "a URL pattern is not supported; write a mirror's base URL, or a local file, in "

// lacking are the upstream agent's fields that we do not support, and what to do about each.
var lacking = []struct{ field, advice string }{
	{"Downloads.Kubernetes.URL", noURLPattern + "Sources.Kubelet"},
	{"Downloads.Containerd.URL", noURLPattern + "Sources.Containerd"},
	{"Downloads.Runc.URL", noURLPattern + "Sources.Runc"},
	{"Downloads.CNI.URL", noURLPattern + "Sources.CNI"},
	{"Downloads.Crictl", "Bulkhead does not install crictl; remove the field"},
	{"OfflineArtifacts", "Bulkhead cannot read that layout; name each file in Sources, or use `bulkhead bundle create`"},
	{"AdditionalHostDevices", "Bulkhead lacks this field; add them to the Machine goal with a step of your own"},
	{"AdditionalHostMounts", "Bulkhead lacks this field; add them to the Machine goal with a step of your own"},
	{"Kubelet.ImageCredentialProvider", "Bulkhead lacks this field; add the kubelet's flags to its Unit goal with a step of your own"},
	{"Attest", "Bulkhead lacks attestation; write Kubelet.Auth.BootstrapToken or Kubelet.Auth.ExecCredential"},
	{"Gantry", "Bulkhead lacks Gantry; write its address in CRI.Mirrors, or remove the field"},
}

// translate rewrites a config's members to our names, and removes the unsupported ones.
func (m *mistakes) translate(members map[string]any) {
	for _, name := range otherNames {
		value := take(members, strings.Split(name.theirs, "."))
		if isEmpty(value) {
			continue
		}
		path := strings.Split(name.ours, ".")
		if ours := take(members, path); !isEmpty(ours) && !reflect.DeepEqual(ours, value) {
			m.add(name.theirs, "it is another name for %s, which has a different value; keep one of them", name.ours)
		}
		parent := members
		for _, step := range path[:len(path)-1] {
			key := keyIn(parent, step)
			if parent[key] == nil {
				parent[key] = map[string]any{}
			}
			if parent, _ = parent[key].(map[string]any); parent == nil {
				break // its type is reported
			}
		}
		if parent != nil {
			parent[path[len(path)-1]] = value
		}
	}
	for _, l := range lacking {
		if !isEmpty(take(members, strings.Split(l.field, "."))) {
			m.add(l.field, "%s", l.advice)
		}
	}
	if key := keyIn(members, "Downloads"); isEmpty(members[key]) {
		delete(members, key)
	}
}

// keyIn returns a field's name as an object spells it, in any case.
func keyIn(members map[string]any, name string) string {
	for key := range members {
		if strings.EqualFold(key, name) {
			return key
		}
	}
	return name
}

// take removes the value at a path, and returns it.
func take(members map[string]any, path []string) any {
	key := keyIn(members, path[0])
	value := members[key]
	if len(path) == 1 {
		delete(members, key)
		return value
	}
	inner, _ := value.(map[string]any)
	return take(inner, path[1:])
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		for _, member := range value {
			if !isEmpty(member) {
				return false
			}
		}
		return true
	}
	return value == nil || value == ""
}
