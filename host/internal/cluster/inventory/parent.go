package inventory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const (
	secretType   = "bulkhead.dev/set"
	formatKey    = "format"
	inventoryKey = "inventory"

	labelID              = "applyset.kubernetes.io/id"
	annotationTooling    = "applyset.kubernetes.io/tooling"
	annotationKinds      = "applyset.kubernetes.io/contains-group-kinds"
	annotationNamespaces = "applyset.kubernetes.io/additional-namespaces"
	// These two repeat what the inventory says, for people to read.
	annotationTarget   = "bulkhead.dev/target"
	annotationRevision = "bulkhead.dev/revision"

	toolName = "bulkhead"
	// tooling names the contract, not the release, so that an upgrade alone
	// writes nothing.
	tooling = toolName + "/v1"
)

// Parent is a set's Secret, as last read or written.
type Parent struct {
	Inventory
	// Format is the inventory's format version as it was read, or 0.
	Format int

	set    Set
	secret corev1.Secret // without a UID while there is none
}

// Load reads a set's parent. A missing parent has an empty inventory. A parent that is damaged, has a newer
// format or belongs to another tool is an error.
func Load(ctx context.Context, client *kube.Client, set Set) (*Parent, error) {
	p := &Parent{set: set}
	found, err := client.GetInto(ctx, p.ref(), &p.secret)
	if err != nil {
		return nil, fmt.Errorf("read the parent of set %s: %w", set, err)
	} else if !found {
		return p, nil
	}

	name := fmt.Sprintf("Secret %s/%s", set.Namespace, set.ParentName())
	if p.secret.Type != secretType {
		return nil, problem.New("%s has type %q, so it is not the parent of a set", name, p.secret.Type).Hint("give the set another name")
	}
	if tool := p.secret.Annotations[annotationTooling]; tool != "" && tool[:max(0, strings.LastIndex(tool, "/"))] != toolName {
		return nil, problem.New("%s is the parent of a set that %q manages", name, tool).Hint("give the set another name")
	}
	p.Format, _ = strconv.Atoi(string(p.secret.Data[formatKey]))
	switch format := p.Format; {
	case format > Format:
		return nil, problem.New("set %s has inventory format %d, which is newer than the format %d that this program reads", set, format, Format).Hint("upgrade bulkhead")
	case format < 1:
		err = errors.New("it names no inventory format")
	case p.secret.Labels[labelID] != set.ID():
		err = fmt.Errorf("its label %s is not %s", labelID, set.ID())
	default:
		p.Inventory, err = decode(set, p.secret.Data[inventoryKey])
	}
	for key := range p.secret.Data {
		if err == nil && p.Format > 1 && key != formatKey && key != inventoryKey {
			err = fmt.Errorf("%w: unknown key %q", errNewer, key)
		}
	}
	if errors.Is(err, errNewer) {
		return nil, problem.New("cannot read the parent of set %s: %w", set, err).Hint("upgrade bulkhead")
	} else if err != nil {
		return nil, problem.New("the parent of set %s is damaged: %w", set, err).Hint("restore %s from a backup, or delete it and apply again", name)
	}
	return p, nil
}

func (p *Parent) ref() kube.Ref { return kube.Secrets.Ref(p.set.Namespace, p.set.ParentName()) }

// Exists reports whether the parent is in the cluster.
func (p *Parent) Exists() bool { return p.secret.UID != "" }

// Restored reports whether someone else has put the parent there, as from a backup. It may then be out of date.
func (p *Parent) Restored() bool {
	return p.writtenTo != "" && p.writtenTo != p.secret.UID || slices.ContainsFunc(p.secret.ManagedFields, holdsForeignInventory)
}

func holdsForeignInventory(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager != kube.FieldManager && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+inventoryKey+`"`)
}

// Version differs between two reads unless both saw the same parent, or both saw none.
func (p *Parent) Version() string { return string(p.secret.UID) + "/" + p.secret.ResourceVersion }

// UID returns the parent's UID, which only someone who may read the set's Secrets can know.
func (p *Parent) UID() string { return string(p.secret.UID) }

// List returns the sets in a namespace, or in all for "".
func List(ctx context.Context, client *kube.Client, namespace string) (sets []Set, _ error) {
	parents, err := client.ListMeta(ctx, kube.Secrets, namespace, labelID)
	for _, parent := range parents {
		if set := (Set{parent.Namespace, strings.TrimPrefix(parent.Name, NamePrefix)}); parent.Labels[labelID] == set.ID() {
			sets = append(sets, set)
		}
	}
	return sets, err
}

// Save replaces the inventory, unless the parent was changed or deleted since
// it was read. The caller must not change inv afterwards.
func (p *Parent) Save(ctx context.Context, client *kube.Client, inv Inventory) error {
	inv.writtenTo = p.secret.UID
	next, err := p.holding(inv)
	if err != nil {
		return err
	}
	var saved *metav1.ObjectMeta
	if p.Exists() {
		saved, err = client.Update(ctx, p.ref(), next)
	} else {
		saved, err = client.Create(ctx, p.ref(), next, kube.WriteOptions{})
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && p.Exists() {
		// The other writer may be an attempt of our own whose answer was lost.
		var live corev1.Secret
		if _, err = client.GetInto(ctx, p.ref(), &live); err == nil && !bytes.Equal(live.Data[inventoryKey], next.Data[inventoryKey]) {
			return problem.New("someone changed or deleted the parent of set %s during this run", p.set).Hint("run again")
		}
		saved = &live.ObjectMeta
	}
	if err != nil {
		return fmt.Errorf("record the inventory of set %s: %w", p.set, err)
	}
	next.ObjectMeta = *saved
	p.secret, p.Inventory = *next, inv
	return nil
}

// holding returns the Secret for inv, with whatever metadata others added.
func (p *Parent) holding(inv Inventory) (*corev1.Secret, error) {
	data, err := encode(p.set, inv)
	if err != nil {
		return nil, err
	}
	kinds, namespaces := map[string]bool{}, map[string]bool{}
	for id := range inv.Entries {
		kinds[schema.GroupKind{Group: id.Group, Kind: id.Kind}.String()] = true
		if id.Namespace != "" && id.Namespace != p.set.Namespace {
			namespaces[id.Namespace] = true
		}
	}
	secret := &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: *p.secret.ObjectMeta.DeepCopy(),
		Type:       secretType,
		Data:       map[string][]byte{formatKey: []byte(strconv.Itoa(Format)), inventoryKey: data},
	}
	secret.Namespace, secret.Name = p.set.Namespace, p.set.ParentName()
	for i, entry := range secret.ManagedFields {
		if holdsForeignInventory(entry) { // it is ours again, even if it has not changed
			secret.ManagedFields[i].Manager = kube.FieldManager
		}
	}
	metav1.SetMetaDataLabel(&secret.ObjectMeta, labelID, p.set.ID())
	for key, value := range map[string]string{
		annotationTooling:    tooling,
		annotationKinds:      strings.Join(slices.Sorted(maps.Keys(kinds)), ","),
		annotationNamespaces: strings.Join(slices.Sorted(maps.Keys(namespaces)), ","),
		annotationTarget:     strings.Join(inv.Targets, ", "),
		annotationRevision:   inv.Revision,
	} {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, key, value)
	}
	return secret, nil
}

// Delete removes the parent, unless it was changed since it was read.
func (p *Parent) Delete(ctx context.Context, client *kube.Client) error {
	if _, err := client.Delete(ctx, p.ref(), &p.secret.ObjectMeta); err != nil {
		return fmt.Errorf("delete the parent of set %s: %w", p.set, err)
	}
	return nil
}
