package cluster

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
)

// effect is what a user asks for by marking an object.
type effect int

const (
	neverDeleted  effect = 1 << iota // it is released in place of a prune, a delete or a replacement
	neverReplaced                    // not even by --force
	unmanaged                        // in the source: it is neither created nor updated
	paused                           // on the live object: it is not updated
	createdOnly                      // once it exists, only its marks are written
	unrepaired                       // it is updated only when its source changes
	occasional                       // it is Argo CD's hook for deletes or failures
)

// directive is a label or an annotation that users write, for us or for another tool.
type directive struct {
	key string
	// The value is a comma-separated list, and case is ignored. It matches if any of its words is among these or,
	// for a hook, if all are.
	words  []string
	effect effect
}

const keyArgoHook = "argocd.argoproj.io/hook"

// directives covers every tool that we adopt objects from, so that a source written for that tool keeps its
// protections.
var directives = []directive{
	{keyDeletion, []string{"detach"}, neverDeleted},
	{keyManaged, []string{"disabled"}, neverDeleted | unmanaged},
	{keyMutation, []string{"ignore"}, createdOnly},
	{keyForce, []string{"disabled"}, neverReplaced},
	{abi.SharedKey, []string{"true"}, neverDeleted | unrepaired},
	{"cli-utils.sigs.k8s.io/on-remove", []string{"keep"}, neverDeleted},
	{"jsonnet.io/prune", []string{"disabled"}, neverDeleted},

	{"kustomize.toolkit.fluxcd.io/prune", []string{"disabled"}, neverDeleted},
	{"kustomize.toolkit.fluxcd.io/reconcile", []string{"disabled"}, neverDeleted | unmanaged | paused},
	{"kustomize.toolkit.fluxcd.io/ssa", []string{"Ignore"}, neverDeleted | unmanaged | paused},
	{"kustomize.toolkit.fluxcd.io/ssa", []string{"IfNotPresent"}, createdOnly},
	{"kustomize.toolkit.fluxcd.io/force", []string{"disabled"}, neverReplaced},
	{"helm.toolkit.fluxcd.io/driftDetection", []string{"disabled"}, unrepaired},

	{"helm.sh/resource-policy", []string{"keep"}, neverDeleted},

	{"argocd.argoproj.io/sync-options", []string{"Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm"}, neverDeleted},
	{keyArgoHook, []string{"Skip"}, neverDeleted | unmanaged},
	{keyArgoHook, []string{"PreDelete", "PostDelete", "SyncFail"}, occasional},
}

func (d directive) matches(value string) bool {
	words := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' || r == '\t' })
	known := filter(words, func(word string) bool {
		return slices.ContainsFunc(d.words, func(wanted string) bool { return strings.EqualFold(word, wanted) })
	})
	return len(known) > 0 && (d.effect != occasional || len(known) == len(words))
}

// markWith returns the key and the value of a label or an annotation that has an effect, or "".
func markWith(wanted effect, labels, annotations map[string]string) string {
	for _, d := range directives {
		if d.effect&wanted == 0 {
			continue
		}
		for _, value := range []string{annotations[d.key], labels[d.key]} {
			if d.matches(value) {
				return d.key + ": " + strings.TrimSpace(value)
			}
		}
	}
	return ""
}

func (m *member) markWith(wanted effect) string { return markWith(wanted, m.labels, m.annotations) }

// pausedBy returns the mark with which someone has stopped updates of a live object, or "". A mark that we
// applied ourselves does not count, since it has left the source.
func pausedBy(live *metav1.ObjectMeta) string {
	mark := markWith(paused, live.Labels, live.Annotations)
	if key, _, _ := strings.Cut(mark, ": "); mark != "" && cmp.Or(fields.Ours(live).Has(fields.Label(key)), fields.Ours(live).Has(fields.Annotation(key))) {
		return ""
	}
	return mark
}
