package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// markPatch returns all that we change in an object that is only created: our marks, its last owner's marks,
// and the keys that a later prune reads from it.
func (r *run) markPatch(m *member) (patch kube.MetaPatch, needed bool) {
	keys := []string{labelPartOf, annotationInventory, annotationResourceID, annotationSource, keyMutation, keyDependsOn, object.SubstitutionsKey, health.RuleKey}
	if r.rival(m.id, m.live) != "" {
		keys = append(keys, rivalMarks(m.live)...)
	}
	// A protection is added, and never taken away: someone else may have set it.
	for _, mark := range directives {
		if m.labels[mark.key]+m.annotations[mark.key] != "" {
			keys = append(keys, mark.key)
		}
	}
	patch = kube.MetaPatch{
		ResourceVersion: m.live.ResourceVersion,
		Labels:          changedKeys(keys, m.live.Labels, m.labels),
		Annotations:     changedKeys(keys, m.live.Annotations, m.annotations),
	}
	return patch, len(patch.Labels)+len(patch.Annotations) > 0
}

func changedKeys(keys []string, live, wanted map[string]string) map[string]*string {
	changes := map[string]*string{}
	for _, key := range keys {
		if value, found := wanted[key]; found && value != live[key] {
			changes[key] = &value
		} else if _, present := live[key]; present && !found {
			changes[key] = nil
		}
	}
	return changes
}

// examineMarks plans for a live object that is only created.
func (r *run) examineMarks(ctx context.Context, m *member) error {
	patch, needed := r.markPatch(m)
	if !needed {
		m.Action, m.needsWrite = Unchanged, false
		m.remember(m.live)
		return nil
	}
	if m.Action == Update {
		m.Note = "only its metadata, since it is marked " + m.markWith(createdOnly)
	}
	if r.opts.NoValidate && !r.opts.Diff {
		return nil
	}
	patch.ResourceVersion = ""
	after, err := r.client.PatchMeta(ctx, m.readable.Ref(m.id.Namespace, m.id.Name), patch, r.dryRun())
	if err == nil && r.opts.Diff {
		m.before, m.after = metadataOnly(m.live), metadataOnly(after)
	}
	return err
}

// releasePatch strips our marks from an object, and gives up its fields.
func (r *run) releasePatch(live *metav1.ObjectMeta) kube.MetaPatch {
	return kube.MetaPatch{
		ResourceVersion: live.ResourceVersion,
		Labels:          map[string]*string{labelPartOf: nil},
		Annotations:     map[string]*string{annotationInventory: nil, annotationResourceID: nil, annotationSource: nil},
		ManagedFields:   fields.Disown(live),
	}
}
