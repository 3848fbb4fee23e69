// Package fields reads and rewrites an object's managedFields: the server's
// record of who set which field. A field that we stop applying is removed only
// if we alone own it, so a takeover has to move ownership as well as labels.
package fields

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
)

// Replicas is the path of the field that an autoscaler sets.
var Replicas = fieldpath.MakePathOrDie("spec", "replicas")

// Path returns the field path for a sequence of map keys.
func Path(keys ...string) (path fieldpath.Path) {
	for _, key := range keys {
		path = append(path, fieldpath.PathElement{FieldName: &key})
	}
	return path
}

// Label returns the path of a label.
func Label(key string) fieldpath.Path { return fieldpath.MakePathOrDie("metadata", "labels", key) }

// Annotation returns the path of an annotation.
func Annotation(key string) fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "annotations", key)
}

// OwnerReference returns the path of the reference to an owner.
func OwnerReference(uid types.UID) fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "ownerReferences", fieldpath.KeyByFields("uid", string(uid)))
}

// of returns an entry's fields. The server keeps only entries that parse.
func of(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 != nil && set.FromJSON(entry.FieldsV1.GetRawReader()) != nil {
		return fieldpath.NewSet()
	}
	return set
}

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == kube.FieldManager && entry.Subresource == ""
}

func isOurApply(entry metav1.ManagedFieldsEntry) bool {
	return isOurs(entry) && entry.Operation == metav1.ManagedFieldsOperationApply
}

// Ours returns the fields that we applied and that nobody has changed since.
func Ours(meta *metav1.ObjectMeta) *fieldpath.Set {
	if at := slices.IndexFunc(meta.ManagedFields, isOurApply); at >= 0 {
		return of(meta.ManagedFields[at])
	}
	return fieldpath.NewSet()
}

// Patched reports whether we own fields through a patch, which an apply would
// never remove.
func Patched(meta *metav1.ObjectMeta) bool {
	return slices.ContainsFunc(meta.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return isOurs(e) && !isOurApply(e) })
}

// HasStatus reports whether anyone has written the status subresource.
func HasStatus(meta *metav1.ObjectMeta) bool {
	return slices.ContainsFunc(meta.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "status" })
}

// Autoscaled reports whether Kubernetes's own autoscaler last set the replicas.
func Autoscaled(meta *metav1.ObjectMeta) bool {
	return slices.ContainsFunc(meta.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "scale" && e.Manager == "kube-controller-manager"
	})
}

// Fingerprint returns a hash that changes when the object is recreated or when
// someone changes or removes a field of ours, since that takes it from us. The hash leaves out Replicas; the
// second result says whether we own that field.
func Fingerprint(meta *metav1.ObjectMeta) (hash string, replicas bool) {
	ours := Ours(meta)
	sum := sha256.Sum256([]byte(string(meta.UID) + ours.Difference(fieldpath.NewSet(Replicas)).String()))
	return base64.RawURLEncoding.EncodeToString(sum[:6]), ours.Has(Replicas)
}

// Disown returns the managedFields without ours, in the form that a patch
// needs: there, one empty entry stands for none.
func Disown(meta *metav1.ObjectMeta) []metav1.ManagedFieldsEntry {
	others := slices.DeleteFunc(slices.Clone(meta.ManagedFields), func(e metav1.ManagedFieldsEntry) bool {
		return isOurs(e) || e.Manager == handoverManager
	})
	if len(others) == 0 {
		return []metav1.ManagedFieldsEntry{{}}
	}
	return others
}

// Appliers returns the managers that wrote one of marks along with the object's
// content. One that wrote nothing but metadata only labelled the object.
func Appliers(meta *metav1.ObjectMeta, marks []fieldpath.Path) []string {
	var managers []string
	metadata := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata"))
	for _, entry := range meta.ManagedFields {
		// The server's stand-in for an unknown history holds what controllers set too.
		if entry.Manager == "before-first-apply" {
			continue
		}
		if set := of(entry); slices.ContainsFunc(marks, set.Has) && !set.RecursiveDifference(metadata).Empty() {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// OwnsStatus reports whether we applied anything under status.
func OwnsStatus(meta *metav1.ObjectMeta) bool {
	return touches(Ours(meta), fieldpath.MakePathOrDie("status"))
}
