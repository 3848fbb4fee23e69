package cluster

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/cluster/revision"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Helm finds its records by this label's value. With any other value, Helm no longer sees them.
const helmOwnerLabel, helmOwner, retiredOwner = "owner", "helm", "retired-by-bulkhead"

// helmRelease is what Helm's records say of one release.
type helmRelease struct {
	name, namespace string
	revision        int
	objects         []object.Object
	records         []object.ID // the release Secrets that Helm still sees
}

// readHelmRelease returns nil if Helm has no such release. It also reads records that a run has retired.
func readHelmRelease(ctx context.Context, client *kube.Client, namespace, name string) (*helmRelease, error) {
	records, err := client.ListMeta(ctx, kube.Secrets, namespace, fmt.Sprintf("%s in (%s,%s),name=%s,status!=uninstalled", helmOwnerLabel, helmOwner, retiredOwner, name))
	if len(records) == 0 {
		return nil, err
	}
	number := func(record *metav1.ObjectMeta) int { n, _ := strconv.Atoi(record.Labels["version"]); return n }
	slices.SortFunc(records, func(a, b *metav1.ObjectMeta) int { return number(b) - number(a) })
	release, deployed := &helmRelease{name: name, namespace: namespace, revision: number(records[0])}, false
	for _, record := range records {
		ref := kube.Secrets.Ref(namespace, record.Name)
		if record.Labels[helmOwnerLabel] == helmOwner {
			release.records = append(release.records, ref.ID())
		}
		if deployed { // an upgrade that failed after the last good one may have made objects too
			continue
		}
		deployed = record.Labels["status"] == "deployed"
		objects, err := readHelmRecord(ctx, client, ref)
		if err != nil {
			return nil, fmt.Errorf("cannot read Helm's record %s: %w", record.Name, err)
		}
		release.objects = append(release.objects, objects...)
	}
	return release, nil
}

func readHelmRecord(ctx context.Context, client *kube.Client, ref kube.Ref) ([]object.Object, error) {
	const maxSize = 128 << 20
	var secret struct {
		Data map[string][]byte `json:"data"`
	}
	if _, err := client.GetInto(ctx, ref, &secret); err != nil {
		return nil, err
	}
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])))
	if err != nil {
		return nil, err
	}
	var record struct {
		Manifest string
		Hooks    []struct{ Manifest string }
	}
	if err := json.NewDecoder(io.LimitReader(unzipped, maxSize)).Decode(&record); err != nil {
		return nil, err
	}
	for _, hook := range record.Hooks {
		record.Manifest += "\n---\n" + hook.Manifest
	}
	objects, err := object.Read("", []byte("---\n"+record.Manifest))
	if err != nil { // its text may quote a Secret
		return nil, problem.New("its manifest does not parse").Hint("see `helm get manifest` and `helm get hooks`")
	}
	for i := range objects {
		objects[i].Namespace = cmp.Or(objects[i].Namespace, ref.Namespace)
	}
	return objects, nil
}

// lists reports whether a live object is the release's. The record alone proves nothing, since whoever can
// write Secrets can write one.
func (h *helmRelease) lists(id object.ID, live *metav1.ObjectMeta) bool {
	marked := live.Annotations["meta.helm.sh/release-name"] == h.name && live.Annotations["meta.helm.sh/release-namespace"] == h.namespace
	return listsID(h.objects, id) && (marked || object.HookKey(live.Annotations) != "" && (id.Namespace == h.namespace || id.Namespace == ""))
}

func listsID(objects []object.Object, id object.ID) bool {
	return slices.ContainsFunc(objects, func(obj object.Object) bool {
		return obj.Name == id.Name && groupKind(obj.ID()) == groupKind(id) && (id.Namespace == "" || id.Namespace == obj.Namespace)
	})
}

func (p *plan) inherits(id object.ID) bool { return listsID(p.rendered().Inherited, id) }

func (p *plan) records() []object.ID {
	if p.partial {
		return nil
	}
	return p.rendered().Records
}

// unrecordedRelease names a Helm release that objects are adopted from although no step has asked for its record, as
// when the source is what `helm template` printed.
func (p *plan) unrecordedRelease() string {
	for _, m := range p.members {
		if m.Action == Adopt && len(p.rendered().Inherited) == 0 && m.live.Annotations["meta.helm.sh/release-name"] != "" {
			return m.live.Annotations["meta.helm.sh/release-namespace"] + "/" + m.live.Annotations["meta.helm.sh/release-name"]
		}
	}
	return ""
}

// planInheritance finds what Helm's hooks have left, and names what Helm had and the source lacks.
func (r *run) planInheritance(ctx context.Context, p *plan) error {
	if p.partial {
		return nil
	}
	if from := p.unrecordedRelease(); from != "" {
		namespace, name, _ := strings.Cut(from, "/")
		r.warn(fmt.Sprintf("Helm still has the release %s, and `helm uninstall` would delete its objects; once all are adopted, delete the Secrets in namespace %s with the labels %s=%s,name=%s",
			from, namespace, helmOwnerLabel, helmOwner, name))
	}
	seen := map[object.ID]bool{}
	for _, obj := range p.rendered().Inherited {
		m, err := newMember(obj)
		if err != nil {
			continue
		}
		if m.resource, err = p.discovery.FindAnyVersion(ctx, m.gvk()); err != nil { // it has gone with its kind
			continue
		}
		r.place(m)
		if _, recorded := p.parent.Entries[m.id]; recorded || seen[m.id] || p.declared[m.id] != nil {
			continue
		}
		seen[m.id] = true
		if m.live, err = r.client.GetMeta(ctx, m.ref()); unlessForbidden(err) != nil {
			return err
		}
		switch {
		case m.live == nil:
		case obj.Hook() == "" || object.HookKey(m.live.Annotations) == "" || m.id.Namespace != r.set.Namespace && p.hookIDs[m.id] == nil:
			r.warn(fmt.Sprintf("Helm's release has %s, and the source does not: it stays, and nothing manages it any more", m.id))
		case r.rival(m.id, m.live) == "" || len(claimants(m.live)) > 0:
			p.leftByHooks = append(p.leftByHooks, m)
		}
	}
	return nil
}

// takeRecords takes over what Helm's hooks have left, and hides Helm's records from it, since `helm uninstall`
// would delete all that they list.
func (r *run) takeRecords(ctx context.Context, p *plan) error {
	for _, m := range p.leftByHooks {
		var err error
		if m.live, err = r.client.GetMeta(ctx, m.ref()); m.live != nil && !r.owns(m.id, m.live) {
			err = r.mark(ctx, m)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", m.id, err)
		}
	}
	for _, id := range p.records() {
		patch := kube.MetaPatch{Labels: map[string]*string{helmOwnerLabel: new(retiredOwner), revision.Label: &r.setID}}
		record, err := r.client.PatchMeta(ctx, kube.Secrets.Ref(id.Namespace, id.Name), patch, kube.WriteOptions{})
		if err != nil {
			return fmt.Errorf("retire Helm's record %s: %w", id.Name, err)
		}
		r.warn(fmt.Sprintf("Helm no longer sees its release %s; to undo that: kubectl label secret -n %s -l %s=%s,name=%[1]s %[3]s=%[5]s --overwrite",
			record.Labels["name"], id.Namespace, helmOwnerLabel, retiredOwner, helmOwner))
	}
	return nil
}

// deleteRecords deletes the Helm records that the set has retired, which would keep Helm from using the
// release's name again.
func (r *run) deleteRecords(ctx context.Context) error {
	records, err := r.client.ListMeta(ctx, kube.Secrets, r.set.Namespace, fmt.Sprintf("%s=%s,%s=%s", helmOwnerLabel, retiredOwner, revision.Label, r.setID))
	for _, record := range records {
		if err == nil && !r.orphaning {
			_, err = r.client.Delete(ctx, kube.Secrets.Ref(record.Namespace, record.Name), record)
		}
	}
	return unlessForbidden(err)
}

// checkMoves refuses to move a chart's objects from the namespace default to the set's namespace. They are in
// default if the chart was last rendered without being told the set's namespace.
func (r *run) checkMoves(p *plan) error {
	if !p.rendered().Placed || p.old.Release.Facts.Number != 0 || r.set.Namespace == metav1.NamespaceDefault || r.opts.AllowDeletes != nil {
		return nil
	}
	for _, id := range p.old.IDs() {
		moved := id
		moved.Namespace = r.set.Namespace
		if _, had := p.old.Entries[moved]; id.Namespace == metav1.NamespaceDefault && !had && p.declared[id] == nil && p.hookIDs[id] == nil && cmp.Or(p.member(moved), p.hookIDs[moved]) != nil {
			return problem.Guard.New("%s would move to namespace %s, since a chart is installed in its set's namespace", id, r.set.Namespace).
				Hint("to keep it where it is, add this to the helm step's config:\n  namespace = \"default\"").Hint("to move it, %+v", problem.AllowDeletes)
		}
	}
	return nil
}
