package cluster

import (
	"path"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// The marks that we put on every member.
const (
	labelPartOf          = "applyset.kubernetes.io/part-of"
	annotationInventory  = "config.k8s.io/owning-inventory"
	annotationResourceID = "bulkhead.dev/resource-id"
	annotationSource     = "bulkhead.dev/source-path"
)

// The keys that users write.
const (
	keyDependsOn   = "config.kubernetes.io/depends-on"
	keyLocalConfig = object.LocalConfigKey
	keyManaged     = "configmanagement.gke.io/managed"
	keyMutation    = "client.lifecycle.config.k8s.io/mutation"
	keyForce       = "bulkhead.dev/force"
	keyDeletion    = "client.lifecycle.config.k8s.io/deletion"
)

// configSyncMarks are what Config Sync writes on the objects that it owns.
var configSyncMarks = []string{
	"configmanagement.gke.io/cluster-name",
	"configmanagement.gke.io/source-path",
	"configmanagement.gke.io/token",
	"configsync.gke.io/declared-fields",
	"configsync.gke.io/declared-version",
	"configsync.gke.io/git-context",
	"configsync.gke.io/manager",
	"configsync.gke.io/resource-id",
}

// resourceID returns the id by which an object names itself. A copy of the
// object under another name has an id that gives it away.
func resourceID(id object.ID) string {
	prefix := id.Group + "_" + strings.ToLower(id.Kind) + "_"
	if id.Namespace == "" {
		return prefix + id.Name
	}
	return prefix + id.Namespace + "_" + id.Name
}

func (r *run) inventoryID() string { return r.set.Namespace + "_" + r.set.Name }

// parseDependsOn reads the value of keyDependsOn.
func parseDependsOn(value string) ([]object.ID, error) {
	var ids []object.ID
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		var id object.ID
		switch parts := strings.Split(item, "/"); {
		case item == "":
			continue
		case len(parts) == 3:
			id = object.ID{Group: parts[0], Kind: parts[1], Name: parts[2]}
		case len(parts) == 5 && parts[1] == "namespaces" && parts[2] != "":
			id = object.ID{Group: parts[0], Namespace: parts[2], Kind: parts[3], Name: parts[4]}
		}
		if id.Kind == "" || id.Name == "" {
			return nil, problem.New("%s: %q names no object", keyDependsOn, item).Hint("write GROUP/namespaces/NAMESPACE/KIND/NAME or GROUP/KIND/NAME; the core group is empty")
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// checkMistyped refuses one of Config Sync's source keys that is under another gke.io prefix, or is a
// selector among the labels. Nothing would read it.
func checkMistyped(labels, annotations map[string]string) error {
	for i, keys := range []map[string]string{annotations, labels} {
		for key := range keys {
			prefix, name, _ := strings.Cut(key, "/")
			if !strings.HasSuffix(prefix, "gke.io") {
				continue
			}
			for _, known := range append([]string{keyManaged}, object.SelectorKeys...) {
				// Other products of that domain have their own key named managed.
				if strings.EqualFold(name, path.Base(known)) && (key != known || i == 1 && key != keyManaged) && (known != keyManaged || strings.HasPrefix(prefix, "config")) {
					return problem.New("it has the %s %s, which nothing reads", []string{"annotation", "label"}[i], key).Hint("write the annotation %s", known)
				}
			}
		}
	}
	return nil
}
