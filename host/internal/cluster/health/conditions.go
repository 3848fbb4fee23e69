package health

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

// condition is an entry of status.conditions. Operators write its fields in any type, so it is read by hand.
type condition struct {
	kind, status, reason, message string
	generation                    int64 // its observedGeneration, or 0
	written                       time.Time
}

func conditionsOf(obj *unstructured.Unstructured) (all []condition) {
	for _, item := range object.Field[[]any](obj.Object, "status", "conditions") {
		text := func(key string) string { return object.Field[string](item, key) }
		c := condition{kind: text("type"), reason: text("reason"), message: text("message")}
		if holds, err := strconv.ParseBool(fmt.Sprint(object.Field[any](item, "status"))); err != nil {
			c.status = "Unknown"
		} else if c.status = "False"; holds {
			c.status = "True"
		}
		c.generation, _ = generationIn(item)
		c.written, _ = time.Parse(time.RFC3339, cmp.Or(text("lastUpdateTime"), text("lastTransitionTime"))) // it may have none
		all = append(all, c)
	}
	return all
}

// conditionOf returns the latest condition of a type, since some operators keep a history. It is zero if there is none.
func conditionOf(obj *unstructured.Unstructured, kind string) (last condition) {
	for _, c := range conditionsOf(obj) {
		if c.kind == kind && (c.written.IsZero() || !c.written.Before(last.written)) {
			last = c
		}
	}
	return last
}

// generationIn reads an observedGeneration, which some operators write as text, and some as a hash.
func generationIn(holder any) (generation int64, stated bool) {
	number, err := strconv.ParseFloat(fmt.Sprint(object.Field[any](holder, "observedGeneration")), 64)
	return int64(number), err == nil
}

func (c condition) describe() string { return cmp.Or(c.message, c.reason, c.kind+" is "+c.status) }

// predates reports whether a condition is older than the latest change to the object, while that change is recent.
func (c condition) predates(obj *unstructured.Unstructured, recent time.Duration) bool {
	for _, entry := range obj.GetManagedFields() {
		changesSpec := entry.Subresource == "" && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:spec"`)
		if changesSpec && entry.Time != nil && !c.written.IsZero() && c.written.Before(entry.Time.Time) && time.Since(entry.Time.Time) < recent {
			return true
		}
	}
	return false
}

// byConditions judges a kind that has no rules of its own. isCurrent says that the status as a whole
// is of the present generation.
func byConditions(obj *unstructured.Unstructured, isCurrent bool) Health {
	ready, available := conditionOf(obj, "Ready"), conditionOf(obj, "Available")
	stalled, reconciling := conditionOf(obj, "Stalled"), conditionOf(obj, "Reconciling")
	// An operator may leave stale conditions behind, so only Ready, Available, a true Stalled and the newest must
	// be up to date.
	newest := condition{}
	for _, c := range conditionsOf(obj) {
		if c.generation > newest.generation && !isCurrent {
			newest = c
		}
	}
	decisive := []condition{ready, available, newest}
	if stalled.status == "True" {
		decisive = append(decisive, stalled)
	}
	if at := slices.IndexFunc(decisive, func(c condition) bool { return c.generation > 0 && c.generation < obj.GetGeneration() }); at >= 0 {
		return is(Progressing, fmt.Sprintf("its condition %s is of generation %d, and it has generation %d", decisive[at].kind, decisive[at].generation, obj.GetGeneration()))
	}
	switch {
	case stalled.status == "True" && !isCurrent && stalled.generation == 0 && stalled.predates(obj, StatusGrace):
		return is(Progressing, "its operator has not looked at the latest change yet")
	case stalled.status == "True":
		return is(Failed, stalled.describe())
	case reconciling.status == "True":
		return is(Progressing, reconciling.describe())
	case ready.kind != "" && ready.status != "True":
		return is(Progressing, ready.describe())
	case available.kind != "" && available.status != "True":
		return is(Progressing, available.describe())
	case available.kind == "" && kindOf(obj) == "APIService.apiregistration.k8s.io":
		return is(Progressing, "it is not available yet")
	}
	return Health{State: Healthy}
}
