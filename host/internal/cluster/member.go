package cluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/cluster/revision"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/host/internal/object/sops"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// member is an object that the source declares.
type member struct {
	node
	Change

	// From the source. The body shares the two maps.
	body                map[string]any
	labels, annotations map[string]string
	dependsOn           []object.ID
	substitutions       []*substitution
	written             object.Object  // the object as rendered, before substitutions
	disabled            bool           // not to be created, updated or deleted
	createOnly          bool           // only its marks are ever updated
	shared              bool           // it gets no marks, so that it is never pruned and several sets can apply it
	ignored             [][]string     // the fields that are only set at creation
	injected            map[string]any // a live custom resource, if the source has placeholders
	placeholders        bool           // it has empty fields into which a certificate is to be injected

	// From discovery. Plural is empty while the kind is unknown.
	resource kube.Resource
	readable kube.Resource // a version that is served now, if any is
	crd      *member       // the member that defines the kind

	// From the plan.
	recorded      bool // the inventory had it before this run
	secrets       secret.Fields
	inherited     secret.Fields // the secret fields on record in the set that it is adopted from
	keepsValues   bool          // it is adopted without --adopt, so none of its values may change
	valuesChecked string        // the resourceVersion at which no value would change
	autoscaled    bool
	scalesToZero  bool // its autoscaler works at zero replicas too
	atZero        bool // it has no replicas now, which has switched its autoscaler off
	hash          string
	live          *metav1.ObjectMeta
	whole         *unstructured.Unstructured // the live object, only if some fields are ignored
	overwrites    string                     // a hash of the live values that would change, only for a diff
	filledWith    []string                   // the values of its substitutions
	found         bool                       // the set did not make the object
	before, after *unstructured.Unstructured // only for a diff
	objection     error                      // the server's refusal, until the plan has weighed it
	validated     bool
	needsWrite    bool
	entry         inventory.Entry

	// From the execution.
	unblocked  bool // its dependencies are ready
	stuckSince time.Time
	takingOver bool // its declared fields have yet to be taken from their managers
}

func (m *member) ref() kube.Ref { return m.resource.Ref(m.id.Namespace, m.id.Name) }

// pending reports whether the member's write is still to come.
func (m *member) pending() bool { return m.needsWrite && m.Outcome == Planned }

// schemaChanges reports whether this run creates or changes the member's CRD.
func (m *member) schemaChanges() bool { return m.crd != nil && m.crd.Action != Unchanged }

func groupKind(id object.ID) schema.GroupKind {
	return schema.GroupKind{Group: id.Group, Kind: id.Kind}
}

// newMember checks and tidies an object. It asks the cluster nothing.
func newMember(obj object.Object) (*member, error) {
	m := &member{Change: Change{APIVersion: obj.APIVersion, Source: obj.Source, Outcome: Planned}}
	m.id, m.written = obj.ID(), obj
	var err error
	if m.body, err = object.Decode(obj.JSON); err != nil {
		return nil, err
	}
	metadata, _ := m.body["metadata"].(map[string]any)
	if metadata == nil {
		return nil, errors.New("it has no metadata")
	}
	// The server sets these. They come from `kubectl get -o yaml`.
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink"} {
		delete(metadata, key)
	}
	if m.labels, err = stringMap(metadata["labels"], "metadata.labels"); err != nil {
		return nil, err
	}
	if m.annotations, err = stringMap(metadata["annotations"], "metadata.annotations"); err != nil {
		return nil, err
	}
	metadata["labels"], metadata["annotations"] = m.labels, m.annotations
	delete(m.annotations, secret.LastApplied)
	if m.notForTheCluster() != "" {
		return m, nil
	}
	if err := cmp.Or(m.checkIdentity(), m.readKeys()); err != nil {
		return nil, err
	}
	if !m.disabled && sops.IsEncrypted(obj) {
		return nil, problem.New("it is still encrypted with SOPS").Hint("set %s", problem.Decrypt)
	}
	switch groupKind(m.id) {
	case kindSecret:
		return m, m.foldStringData()
	case kindClusterRole:
		// A controller fills in these rules, and would fight an empty list.
		if rules, _ := m.body["rules"].([]any); len(rules) == 0 && m.body["aggregationRule"] != nil {
			delete(m.body, "rules")
		}
	}
	return m, nil
}

// notForTheCluster says why the object is never applied, or returns "".
func (m *member) notForTheCluster() string {
	if value, found := m.annotations[keyLocalConfig]; found && value != "false" {
		return "it is marked " + keyLocalConfig
	}
	if mark := m.markWith(occasional); mark != "" && object.HookKey(m.annotations) == "" {
		return "it is a hook, marked " + mark
	}
	return ""
}

// stringMap converts node to a map of strings. Its error names the bad key, and never the value.
func stringMap(node any, path string) (map[string]string, error) {
	values, ok := node.(map[string]any)
	if !ok && node != nil {
		return nil, fmt.Errorf("%s is not a map", path)
	}
	texts := make(map[string]string, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if values[key] == nil {
			continue
		} else if texts[key], ok = values[key].(string); !ok {
			return nil, problem.New("%s.%s is not a string", path, key).Hint("put the value in quotes")
		}
	}
	return texts, nil
}

func (m *member) checkIdentity() error {
	if gv, err := schema.ParseGroupVersion(m.APIVersion); err != nil || kube.CheckName(gv.Version) != nil || m.id.Kind == "" {
		return fmt.Errorf("apiVersion %q and kind %q name no kind", m.APIVersion, m.id.Kind)
	}
	if m.id.Name == "" {
		return problem.New("it has no name").Hint("set metadata.name; an object with only a generateName cannot be found again")
	}
	if kind := groupKind(m.id); (kind == kindSecret || kind == kindLease) && isReserved(m.id.Name) {
		return problem.New("names that start with %s or %s are kept for the parents of sets, and their revisions", inventory.NamePrefix, revision.NamePrefix).Hint("remove it from the source, or rename it")
	}
	return kube.CheckName(m.id.Name)
}

func isReserved(name string) bool {
	return strings.HasPrefix(name, inventory.NamePrefix) || strings.HasPrefix(name, revision.NamePrefix)
}

func (m *member) readKeys() error {
	// A misspelt protection must not pass for none.
	if err := checkMistyped(m.labels, m.annotations); err != nil {
		return err
	}
	for _, known := range []struct{ key, values string }{
		{keyManaged, "disabled"},
		{keyMutation, "ignore"},
		{keyForce, "enabled or disabled"},
		{keyDeletion, "detach"},
		{abi.SharedKey, "true"},
	} {
		if value, found := m.annotations[known.key]; found && !slices.Contains(strings.Split(known.values, " or "), value) {
			return problem.New("%s is %q, and can only be %s", known.key, value, known.values).Hint("correct or remove the annotation")
		}
	}
	m.disabled, m.createOnly = m.markWith(unmanaged) != "", m.markWith(createdOnly) != ""
	if m.disabled {
		return nil
	}
	for _, key := range append([]string{labelPartOf}, configSyncMarks...) {
		if m.labels[key] != "" || m.annotations[key] != "" {
			return problem.New("it sets %s, which says who owns a live object", key).Hint("remove that key from the source")
		}
	}
	for _, key := range object.SelectorKeys {
		if _, found := m.annotations[key]; found {
			return problem.New("it has %s, and apply does not evaluate selectors", key).Hint("add a step with use = \"fleet\" to the pipeline")
		}
	}
	var err error
	if rule, found := m.annotations[health.RuleKey]; found {
		if _, err := health.ParseRule(rule); err != nil {
			return err
		}
	}
	if m.ignored, err = parseIgnored(m.annotations[keyIgnoreFields], m.body); err != nil {
		return err
	}
	m.shared = m.annotations[abi.SharedKey] != ""
	if m.substitutions, err = parseSubstitutions(m.annotations[object.SubstitutionsKey]); err == nil {
		m.dependsOn, err = parseDependsOn(m.annotations[keyDependsOn])
	}
	return err
}

// foldStringData moves stringData into data. The server would do the same, but
// then would not record the keys as ours, and would keep the keys that we drop.
func (m *member) foldStringData() error {
	data, err := stringMap(m.body["data"], "data")
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if _, err := base64.StdEncoding.DecodeString(data[key]); err != nil && m.substitutions == nil {
			return problem.New("data.%s is not base64", key).Hint("encode it, or move it to stringData")
		}
	}
	plain, err := stringMap(m.body["stringData"], "stringData")
	if err != nil {
		return err
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	for key := range data {
		if validation.IsConfigMapKey(key) != nil { // the server would quote it, and it may be a line of a value
			return problem.New("a key of its data is too long, or has other characters than letters, digits, -, _ and .").
				Hint("if it comes from an env file, a value there cannot span lines: put that value in a file of its own")
		}
	}
	delete(m.body, "stringData")
	delete(m.body, "data")
	if len(data) > 0 {
		m.body["data"] = data
	}
	return nil
}

// place settles the member's namespace, and marks it as the set's.
func (r *run) place(m *member) {
	metadata := m.body["metadata"].(map[string]any)
	switch {
	case !m.resource.Namespaced:
		m.id.Namespace = ""
		delete(metadata, "namespace")
	case m.id.Namespace == "":
		m.id.Namespace = r.set.Namespace
		metadata["namespace"] = r.set.Namespace
	}
	m.ID, m.Plural = m.id, m.resource.Plural
	if m.shared {
		return
	}
	m.labels[labelPartOf] = r.setID
	m.annotations[annotationInventory] = r.inventoryID()
	m.annotations[annotationResourceID] = resourceID(m.id)
	delete(m.annotations, annotationSource)
	if m.Source != "" {
		m.annotations[annotationSource] = m.Source
	}
}

// ifAbsent is a resourceVersion that no object has. An apply that gives it
// creates the object, or meets a conflict if someone else just did.
const ifAbsent = "1"

// request returns the body to apply, with a precondition unless that is empty.
func (m *member) request(resourceVersion string, withoutReplicas bool) map[string]any {
	body := maps.Clone(m.body)
	if m.live != nil {
		body = m.fitted(body)
	}
	if m.live != nil && m.whole != nil {
		body = m.withoutIgnored(body, kube.MetaOf(m.whole))
	}
	if resourceVersion != "" {
		metadata := maps.Clone(body["metadata"].(map[string]any))
		metadata["resourceVersion"] = resourceVersion
		body["metadata"] = metadata
	}
	if spec, ok := body["spec"].(map[string]any); ok && withoutReplicas {
		spec = maps.Clone(spec)
		delete(spec, "replicas")
		body["spec"] = spec
	}
	return body
}

// digest returns a short hash of all that decides what we apply.
func (m *member) digest() string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{m.body, m.autoscaled && m.declaresReplicas()}) // it was decoded from JSON
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:9])
}

// isImmediate reports whether the member is healthy once it exists.
func (m *member) isImmediate() bool {
	return health.Immediate(m.id.Group, m.id.Kind) && m.annotations[health.RuleKey] == ""
}
