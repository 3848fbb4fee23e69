package cluster

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	quantity "k8s.io/apimachinery/pkg/api/resource"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

var quotaRefusal = regexp.MustCompile(`exceeded quota: (\S+), requested: \S+, used: (\S+), limited: (\S+)`)

func exceedsQuota(err error) bool {
	return apierrors.IsForbidden(err) && quotaRefusal.MatchString(err.Error())
}

// fitsInItsOwnQuota reports whether a quota has refused a replacement only because it still counts
// the live object. The server checks quotas last, so all else has passed.
func (r *run) fitsInItsOwnQuota(ctx context.Context, m *member, refusal error) bool {
	if !exceedsQuota(refusal) {
		return false
	}
	found := quotaRefusal.FindStringSubmatch(refusal.Error())
	limits := amounts(found[3])
	for name, used := range amounts(found[2]) {
		if used.Cmp(limits[name]) > 0 { // the quota was lowered, and the object would not come back
			return false
		}
	}
	live, err := r.client.Get(ctx, m.ref())
	return err == nil && live != nil && demands(m.id, live.Object) == demands(m.id, m.body)
}

func amounts(list string) map[string]quantity.Quantity {
	all := map[string]quantity.Quantity{}
	for pair := range strings.SplitSeq(list, ",") {
		name, amount, _ := strings.Cut(pair, "=")
		all[name], _ = quantity.ParseQuantity(amount) // the server has printed it
	}
	return all
}

// demands describes what an object takes of a quota, beyond being counted.
func demands(id object.ID, obj map[string]any) string {
	spec := object.Field[any](obj, "spec")
	var all []any
	add := func(holder any) {
		for _, bound := range []string{"requests", "limits"} {
			all = append(all, object.Field[any](holder, "resources", bound))
		}
	}
	switch groupKind(id).String() {
	case "Pod":
		for _, key := range []string{"initContainers", "containers"} {
			for _, container := range object.Field[[]any](spec, key) {
				add(container)
			}
		}
	case kindClaim.String():
		add(spec)
		all = append(all, object.Field[any](spec, "storageClassName"))
	case kindService.String():
		all = append(all, strings.TrimPrefix(object.Field[string](spec, "type"), "ClusterIP"), len(object.Field[[]any](spec, "ports")))
	}
	described, _ := json.Marshal(all) // it was decoded from JSON
	return string(described)
}
