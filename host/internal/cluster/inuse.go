package cluster

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// referenceKeys are the keys under which a Pod's spec refers to a ConfigMap or a Secret.
var referenceKeys = map[string]schema.GroupKind{
	"configMap": kindConfigMap, "configMapRef": kindConfigMap, "configMapKeyRef": kindConfigMap,
	"secret": kindSecret, "secretRef": kindSecret, "secretKeyRef": kindSecret, "nodePublishSecretRef": kindSecret, "imagePullSecrets": kindSecret, "azureFile": kindSecret,
}

// references returns the ConfigMaps and Secrets that a Pod, or a workload's template, uses.
func references(namespace, key string, node any) (ids []object.ID) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			ids = append(ids, references(namespace, key, item)...)
		}
	case map[string]any:
		if kind, refers := referenceKeys[key]; refers {
			return []object.ID{{Kind: kind.Kind, Namespace: namespace, Name: object.Field[string](node, "name") + object.Field[string](node, "secretName")}}
		}
		for key, member := range node {
			ids = append(ids, references(namespace, key, member)...)
		}
	}
	return ids
}

// holdInUse keeps the ConfigMaps and Secrets that the set's Pods still use, since without them such a
// Pod could not start again. With release, the ones that it kept earlier are pruned if they are no longer used.
func (r *run) holdInUse(ctx context.Context, p *plan, release bool) error {
	candidates := filter(p.removals, func(x *removal) bool {
		kind := groupKind(x.id)
		return (kind == kindConfigMap || kind == kindSecret) && (x.Action == Remove && x.Outcome == Planned || x.InUse && release)
	})
	if len(candidates) == 0 || r.deleting || !p.mayHavePods() {
		return nil
	}
	users, err := r.findUsers(ctx, p, candidates)
	if err != nil {
		return fmt.Errorf("check which ConfigMaps and Secrets are in use: %w", err)
	}
	for _, x := range candidates {
		if x.InUse = users[x.id] != ""; x.InUse {
			r.hold(p, x, users[x.id]+"; a later run prunes it")
		} else {
			x.Action, x.Note = Remove, ""
			p.doomed.add(x.live.UID)
		}
	}
	return nil
}

func (p *plan) mayHavePods() bool {
	runs := func(id object.ID) bool { return stageOf(id) == stageWorkload || stageOf(id) == stageCustom }
	return slices.ContainsFunc(p.members, func(m *member) bool { return runs(m.id) }) ||
		slices.ContainsFunc(p.removals, func(x *removal) bool { return runs(x.id) && x.live != nil && x.Action != Remove })
}

// findUsers says, for each of some objects that is in use, what uses it.
func (r *run) findUsers(ctx context.Context, p *plan, candidates []*removal) (map[object.ID]string, error) {
	users, namespaces := map[object.ID]string{}, map[string]bool{}
	for _, x := range candidates {
		users[x.id], namespaces[x.id.Namespace] = "", true
	}
	going := filter(p.removals, func(x *removal) bool { return x.live != nil && (x.Action == Remove || x.terminating()) })
	l := r.newLineage(p, going)
	for namespace := range namespaces { // in turn, since a large cluster has more Pods than fit in memory
		pods, err := r.client.List(ctx, kube.Pods, namespace, "")
		if kube.IsDenied(err) {
			err = r.guessUsers(ctx, p, namespace, users)
		}
		if err != nil {
			return nil, err
		}
		for _, pod := range filter(pods, isRunning) {
			used := filter(references(namespace, "", pod.Object["spec"]), func(id object.ID) bool { user, wanted := users[id]; return wanted && user == "" })
			if len(used) == 0 {
				continue
			}
			// A Pod whose owners cannot be read may be the set's.
			ours, err := l.isOfSet(ctx, kube.MetaOf(pod), 0)
			cause, _ := l.goesWith(ctx, kube.MetaOf(pod), 0)
			if fatal(ctx, err) {
				return nil, err
			}
			for _, id := range used {
				if (ours || err != nil) && cause == (object.ID{}) {
					users[id] = fmt.Sprintf("Pod %s still uses it", pod.GetName())
				}
			}
		}
	}
	return users, nil
}

func isRunning(pod *unstructured.Unstructured) bool {
	phase := object.Field[string](pod.Object, "status", "phase")
	return pod.GetDeletionTimestamp() == nil && phase != "Succeeded" && phase != "Failed"
}

// guessUsers looks at the workloads when we may not list Pods. A workload that has Pods uses what
// its template names and, until it has rolled out, whatever an earlier template may have.
func (r *run) guessUsers(ctx context.Context, p *plan, namespace string, users map[object.ID]string) error {
	var refs []kube.Ref
	for _, m := range p.members {
		if m.live != nil && m.id.Namespace == namespace && m.id.Group == "apps" {
			refs = append(refs, m.ref())
		}
	}
	seen, err := r.lookUpWhole(ctx, refs)
	for _, ref := range refs {
		live := seen[ref.ID()].object
		if live == nil || object.Field[int64](live.Object, "status", "replicas")+object.Field[int64](live.Object, "status", "currentNumberScheduled") == 0 {
			continue
		}
		named, rolledOut := references(namespace, "", live.Object["spec"]), health.Of(live).State == health.Healthy
		for id := range users {
			if id.Namespace == namespace && (!rolledOut || slices.Contains(named, id)) {
				users[id] = fmt.Sprintf("the Pods of %s may still use it", ref.ID())
			}
		}
	}
	return err
}
