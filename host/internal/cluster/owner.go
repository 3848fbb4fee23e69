package cluster

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// tool is another program that manages objects.
type tool struct {
	name string // of the owner, before its namespace and name
	// The labels or annotations that name the owner. nameKey alone shows that the tool owns an object.
	nameKey, namespaceKey string
	marks                 []string // the other keys that it writes
	managers              []string
	kind                  schema.GroupKind // of the owner, if that is an object in the cluster
}

const labelManagedBy = "app.kubernetes.io/managed-by"

var tools = []tool{
	{"Flux HelmRelease", "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace", nil, []string{"helm-controller"},
		schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}},
	{"Helm release", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace", []string{labelManagedBy}, []string{"helm"}, schema.GroupKind{}},
	{"Flux Kustomization", "kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace",
		[]string{"kustomize.toolkit.fluxcd.io/checksum"}, []string{"kustomize-controller"}, schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}},
	{"Config Sync manager", "configsync.gke.io/manager", "", append([]string{keyManaged, labelManagedBy}, configSyncMarks...), []string{"configsync.gke.io"}, schema.GroupKind{}},
	{"Config Sync, as", "configsync.gke.io/resource-id", "", append([]string{keyManaged, labelManagedBy}, configSyncMarks...), []string{"configsync.gke.io"}, schema.GroupKind{}},
	{"jsonnet-controller Konfiguration", "jsonnet.io/konfiguration-name", "jsonnet.io/konfiguration-namespace",
		[]string{"jsonnet.io/konfiguration-checksum", "jsonnet.io/last-applied-checksum"}, []string{"jsonnet-controller"}, kindKonfiguration},
	{"Argo CD, as", "argocd.argoproj.io/tracking-id", "", nil, []string{"argocd-controller", "argocd-application-controller"},
		schema.GroupKind{Group: "argoproj.io", Kind: "Application"}},
}

// kubectlManagers apply whole manifests. The managers of `kubectl edit`, `scale` and
// `rollout` are not here: what they set was never in a source.
var kubectlManagers = []string{"kubectl", "kubectl-client-side-apply", "kubectl-last-applied"}

func metaValue(meta *metav1.ObjectMeta, key string) string {
	return cmp.Or(meta.Labels[key], meta.Annotations[key])
}

// marked reports whether a live object carries this set's id, and an id that
// names the object itself.
func (r *run) marked(id object.ID, live *metav1.ObjectMeta) bool {
	return live.Labels[labelPartOf] == r.setID &&
		live.Annotations[annotationInventory] == r.inventoryID() &&
		live.Annotations[annotationResourceID] == resourceID(id)
}

// claimants returns the tools that have put their marks on a live object. Marks
// that we applied ourselves were in the source, and claim nothing.
func claimants(live *metav1.ObjectMeta) []tool {
	return filter(tools, func(t tool) bool {
		if metaValue(live, t.nameKey) == "" {
			return false
		}
		ours := fields.Ours(live)
		return live.Annotations[annotationResourceID] == "" || !ours.Has(fields.Label(t.nameKey)) && !ours.Has(fields.Annotation(t.nameKey))
	})
}

// rival names who else manages a live object, or returns "" if nobody does.
func (r *run) rival(id object.ID, live *metav1.ObjectMeta) string {
	if found := claimants(live); len(found) > 0 {
		name := metaValue(live, found[0].nameKey)
		if namespace := metaValue(live, found[0].namespaceKey); namespace != "" {
			name = namespace + "/" + name
		}
		return found[0].name + " " + name
	}
	if r.marked(id, live) {
		return ""
	}
	selfID, applySet, inventoryID := live.Annotations[annotationResourceID], live.Labels[labelPartOf], live.Annotations[annotationInventory]
	copied := selfID != "" && selfID != resourceID(id)
	switch {
	case copied:
	case inventoryID != "" && inventoryID != r.inventoryID() && selfID != "" && applySet != r.setID:
		return "set " + strings.Replace(inventoryID, "_", "/", 1)
	case inventoryID != "" && inventoryID != r.inventoryID():
		return "inventory " + inventoryID
	case applySet != "" && applySet != r.setID:
		return "ApplySet " + applySet
	}
	if controller := metav1.GetControllerOfNoCopy(live); controller != nil {
		return "its controller, " + controller.Kind + " " + controller.Name
	}
	if live.Annotations[secret.LastApplied] != "" || slices.ContainsFunc(live.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == "kubectl" && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
	}) {
		return "kubectl apply"
	}
	return ""
}

// owns reports whether a live object is this set's and nobody else's.
func (r *run) owns(id object.ID, live *metav1.ObjectMeta) bool {
	return r.marked(id, live) && len(claimants(live)) == 0
}

func (m *member) leaveShared(why string) {
	m.Action, m.Note, m.needsWrite, m.entry.State = Ignore, "it is shared, and "+why, false, inventory.Ignored
}

// claim decides whether the run may take a live object that it does not own.
func (r *run) claim(m *member) error {
	if rival := r.rival(m.id, m.live); m.shared && rival == "" {
		m.keepsValues = !r.opts.Adopt && fields.Ours(m.live).Empty()
		return nil
	} else if m.shared && !r.opts.Adopt {
		m.leaveShared("belongs to " + rival)
		return nil
	}
	m.Action, m.keepsValues = Adopt, false
	switch rival := r.rival(m.id, m.live); {
	case rival == "":
		// An object that is in the inventory and still has fields of ours has only lost its marks.
		m.Note, m.keepsValues = "it exists, and nobody owns it", !r.opts.Adopt && (!m.recorded || fields.Ours(m.live).Empty())
	case r.opts.Adopt, r.opts.Inherits != nil && r.opts.Inherits(m.live):
		m.Note = "from " + rival
	default:
		return problem.New("it belongs to %s", rival).Hint("to take it over, %+v, and stop its owner from applying it", problem.Adopt)
	}
	return nil
}

// transfer returns the change of field ownership that must precede m's apply.
// From an object that nobody owns, it takes only the declared fields.
func (r *run) transfer(m *member, declared *fieldpath.Set) fields.Transfer {
	t := fields.Transfer{APIVersion: m.APIVersion, Declared: declared, LeaveReplicas: m.leavesReplicas()}
	if r.rival(m.id, m.live) == "" {
		return t
	}
	t.Managers = slices.Clone(kubectlManagers)
	for _, tool := range claimants(m.live) {
		t.Managers = append(t.Managers, tool.managers...)
	}
	for _, key := range rivalMarks(m.live) {
		if _, found := m.live.Labels[key]; found {
			t.Marks = append(t.Marks, fields.Label(key))
		}
		if _, found := m.live.Annotations[key]; found {
			t.Marks = append(t.Marks, fields.Annotation(key))
		}
	}
	// A tool may run under any manager name; its marks give it away.
	t.Managers = append(t.Managers, fields.Appliers(m.live, append(t.Marks, fields.Label(labelPartOf)))...)
	return t
}

// rivalMarks returns the keys that tie a live object to other tools.
func rivalMarks(live *metav1.ObjectMeta) []string {
	keys := []string{secret.LastApplied}
	for _, tool := range claimants(live) {
		keys = append(append(keys, tool.nameKey, tool.namespaceKey), tool.marks...)
	}
	return filter(keys, func(key string) bool { return key != "" })
}
