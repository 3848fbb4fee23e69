package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
)

// prepareMasks allows for format 1, which does not say where secrets were applied. If the source
// decrypts, any value of such a set may be one.
func (p *plan) prepareMasks(masker *secret.Masker) {
	if p.parent.Format == 1 && p.source.Decrypted {
		for id, entry := range p.parent.Entries {
			entry.Secret = secret.Everywhere
			p.parent.Entries[id] = entry
		}
	}
	p.sourceLines = sync.OnceValue(func() map[string]bool {
		lines := map[string]bool{}
		for _, m := range p.members {
			secret.Walk(m.body, func(_ []string, value string) {
				for line := range strings.Lines(value) {
					lines[masker.Mask(strings.TrimSpace(line))] = true
				}
			})
		}
		return lines
	})
}

// secretFields returns the fields of a member that hold a secret. A Secret's own data need no record.
func (r *run) secretFields(m *member) secret.Fields {
	body := m.body
	if groupKind(m.id) == kindSecret {
		body = maps.Clone(body)
		delete(body, "data")
	}
	return r.masker.Find(body)
}

// secretsOnRecord returns the fields that held a secret when another set applied a member. If that cannot be read, any may have.
func (r *run) secretsOnRecord(ctx context.Context, m *member) secret.Fields {
	namespace, name, _ := strings.Cut(m.live.Annotations[annotationInventory], "_")
	set := inventory.Set{Namespace: namespace, Name: name}
	if m.live.Labels[labelPartOf] != set.ID() {
		return ""
	}
	load, _ := r.otherSets.LoadOrStore(set, sync.OnceValues(func() (*inventory.Parent, error) { return inventory.Load(ctx, r.client, set) }))
	parent, err := load.(func() (*inventory.Parent, error))()
	if err != nil {
		return secret.Everywhere
	}
	return parent.Entries[m.id].Secret
}

// learn masks the secrets in live objects from here on. They may be older than the source's secrets, and still
// be in use elsewhere. They are the values of Secrets, and the lines that the source no longer has in the
// fields that held a secret when they were applied, or are about to.
func (r *run) learn(p *plan, objects map[object.ID]*unstructured.Unstructured) {
	for id, live := range objects {
		if live != nil && groupKind(id) == kindSecret {
			raw, _ := json.Marshal(live.Object) // it was decoded from JSON
			r.masker.Learn(object.Object{APIVersion: live.GetAPIVersion(), Kind: live.GetKind(), JSON: raw})
		}
	}
	var gone []string
	for id, live := range objects {
		for _, value := range p.valuesThatHeldSecrets(id, live) {
			for line := range strings.Lines(value) {
				if line = strings.TrimSpace(line); !p.sourceLines()[r.masker.Mask(line)] {
					gone = append(gone, line)
				}
			}
		}
	}
	r.masker.LearnValues(gone...)
}

func (p *plan) valuesThatHeldSecrets(id object.ID, live *unstructured.Unstructured) []string {
	held := p.parent.Entries[id].Secret
	if m := p.member(id); m != nil {
		held = held.Union(m.secrets).Union(m.inherited)
	}
	if held == "" || live == nil {
		return nil
	}
	obj := live.DeepCopy().Object
	if held == secret.Everywhere { // but not among the server's defaults
		fields.KeepOurs(kube.MetaOf(live), obj)
	}
	// What names the object is in every message about it.
	obj = withoutMarks(content(&unstructured.Unstructured{Object: obj}))
	delete(obj, "apiVersion")
	delete(obj, "kind")
	delete(object.Field[map[string]any](obj, "metadata"), "name")
	delete(object.Field[map[string]any](obj, "metadata"), "namespace")
	return held.Values(obj)
}

func objectsIn(seen map[object.ID]sighting[*unstructured.Unstructured]) map[object.ID]*unstructured.Unstructured {
	objects := make(map[object.ID]*unstructured.Unstructured, len(seen))
	for id, s := range seen {
		objects[id] = s.object
	}
	return objects
}
