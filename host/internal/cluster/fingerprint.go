package cluster

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
)

// MemberSelector selects the members of every set.
const MemberSelector = labelPartOf

// Fingerprint holds the metadata that shows whether someone changed an object.
type Fingerprint struct {
	ResourceVersion string

	generation          int64
	fields              string
	replicas, hasStatus bool
}

// FingerprintOf returns a live object's fingerprint.
func FingerprintOf(live *metav1.ObjectMeta) Fingerprint {
	f := Fingerprint{ResourceVersion: live.ResourceVersion, generation: live.Generation, hasStatus: fields.HasStatus(live)}
	f.fields, f.replicas = fields.Fingerprint(live)
	return f
}

// Untouched reports whether nobody has changed what we applied. It may say no in
// error, which costs a dry run.
func (f Fingerprint) Untouched(recorded inventory.Entry) bool {
	return f.ResourceVersion == recorded.ResourceVersion ||
		f.generation == recorded.Generation && (f.generation != 0 || f.hasStatus) && f.fields == recorded.Fields && f.replicas == recorded.Replicas
}

// untouched compares the resourceVersion first, since a fingerprint parses the managed fields.
func untouched(recorded inventory.Entry, live *metav1.ObjectMeta) bool {
	return live.ResourceVersion != "" && (recorded.ResourceVersion == live.ResourceVersion || FingerprintOf(live).Untouched(recorded))
}
