package apply

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/host/internal/fields"
	"github.com/bulkhead/bulkhead/host/internal/inventory"
)

// MemberSelector selects the members of every set.
const MemberSelector = labelPartOf

// Glance is the little of a live object's metadata in which drift shows.
type Glance struct {
	ResourceVersion string

	generation          int64
	fields              string
	replicas, hasStatus bool
}

// GlanceAt returns it.
func GlanceAt(live *metav1.ObjectMeta) Glance {
	g := Glance{ResourceVersion: live.ResourceVersion, generation: live.Generation, hasStatus: fields.HasStatus(live)}
	g.fields, g.replicas = fields.Fingerprint(live)
	return g
}

// Untouched reports whether nobody has changed what we applied. It may say no in
// error, which costs a dry run.
func (g Glance) Untouched(recorded inventory.Entry) bool {
	return g.ResourceVersion == recorded.ResourceVersion ||
		g.generation == recorded.Generation && (g.generation != 0 || g.hasStatus) && g.fields == recorded.Fields && g.replicas == recorded.Replicas
}

// untouched spares the glance where it can, since that parses the managed fields.
func untouched(recorded inventory.Entry, live *metav1.ObjectMeta) bool {
	return live.ResourceVersion != "" && (recorded.ResourceVersion == live.ResourceVersion || GlanceAt(live).Untouched(recorded))
}
