package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
)

// handoverManager holds Replicas from when we let go of it until someone scales.
const handoverManager = kube.FieldManager + "-handover"

// neverTaken are the fields that stay with their managers unless the source declares them. Removing
// restartedAt would restart every Pod, and the others belong to controllers.
var neverTaken = fieldpath.NewSet(
	fieldpath.MakePathOrDie("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"),
	fieldpath.MakePathOrDie("metadata", "finalizers"),
	fieldpath.MakePathOrDie("metadata", "ownerReferences"),
)

// Transfer is a change of ownership, made just before an apply.
type Transfer struct {
	// APIVersion is the version that we apply.
	APIVersion string
	// Managers lose all their fields to us: the apply removes what they set and the
	// source does not.
	Managers []string
	// Marks are the previous owner's labels and annotations. They become ours,
	// whoever set them, so that the apply removes them.
	Marks []fieldpath.Path
	// Declared are the fields of the source, and may be nil. They are taken
	// from whoever merely wrote them once, so that they can be removed later.
	// Managers that use server-side apply keep shared ownership.
	Declared *fieldpath.Set
	// LeaveReplicas hands Replicas to another manager, so that it survives an
	// apply that omits it.
	LeaveReplicas bool
}

// divide returns the fields that will be ours, the version that they are
// spelled in, and the entries that others keep.
func (t Transfer) divide(entries []metav1.ManagedFieldsEntry) (ours *fieldpath.Set, version string, others []metav1.ManagedFieldsEntry) {
	marks := fieldpath.NewSet(t.Marks...)
	claimed := marks
	if t.Declared != nil {
		claimed = marks.Union(t.Declared)
	}
	ours = claimed
	for _, entry := range entries {
		set := of(entry)
		switch {
		case isOurs(entry):
			ours, version = ours.Union(set), entry.APIVersion
		case entry.Subresource != "":
			others = append(others, entry)
		case slices.Contains(t.Managers, entry.Manager):
			taken := set.RecursiveDifference(neverTaken)
			ours, others = ours.Union(taken), appendEntry(others, entry, set.Difference(taken).Difference(claimed))
			if version == "" {
				version = entry.APIVersion
			}
		case entry.Operation == metav1.ManagedFieldsOperationUpdate:
			others = appendEntry(others, entry, set.Difference(claimed))
		default:
			others = appendEntry(others, entry, set.Difference(marks))
		}
	}
	if version == "" {
		version = t.APIVersion
	}
	if t.LeaveReplicas && ours.Has(Replicas) {
		replicas := fieldpath.NewSet(Replicas)
		ours = ours.Difference(replicas)
		others = slices.DeleteFunc(others, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == handoverManager })
		others = appendEntry(others, applyEntry(handoverManager, version), replicas)
	}
	return ours, version, others
}

// Rewrite returns the managedFields after the transfer.
func (t Transfer) Rewrite(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	ours, version, others := t.divide(entries)
	return appendEntry(others, applyEntry(kube.FieldManager, version), ours)
}

func applyEntry(manager, version string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: version, FieldsType: "FieldsV1"}
}

func appendEntry(entries []metav1.ManagedFieldsEntry, entry metav1.ManagedFieldsEntry, set *fieldpath.Set) []metav1.ManagedFieldsEntry {
	if set.Empty() {
		return entries
	}
	raw, _ := set.ToJSON() // it was read from JSON
	entry.FieldsV1 = metav1.NewFieldsV1(string(raw))
	return append(entries, entry)
}
