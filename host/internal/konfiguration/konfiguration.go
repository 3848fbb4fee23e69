// Package konfiguration has the types of jsonnet-controller's resource, with the fields
// that Bulkhead adds.
package konfiguration

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// Kind is the group, version and kind of a Konfiguration.
var Kind = schema.GroupVersionKind{Group: "jsonnet.io", Version: "v1beta1", Kind: "Konfiguration"}

// Konfiguration says what to render, and keep applied.
type Konfiguration struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status"`
}

// Spec is described, field by field, in the CustomResourceDefinition.
type Spec struct {
	Path         string          `json:"path"`
	SourceRef    *Reference      `json:"sourceRef"`
	JsonnetPaths []string        `json:"jsonnetPaths"`
	JsonnetURLs  []string        `json:"jsonnetURLs"`
	Variables    json.RawMessage `json:"variables"` // as the jsonnet plugin takes them
	Inject       string          `json:"inject"`

	// These are strings, so that a duration that does not parse fails only its own Konfiguration.
	Interval      string `json:"interval"`
	RetryInterval string `json:"retryInterval"`
	Timeout       string `json:"timeout"`

	Validate     *bool       `json:"validate"`
	Force        bool        `json:"force"`
	Prune        bool        `json:"prune"`
	HealthChecks []Reference `json:"healthChecks"`
	DependsOn    []Reference `json:"dependsOn"`
	Suspend      bool        `json:"suspend"`

	ServiceAccountName string      `json:"serviceAccountName"`
	KubeConfig         *FromSecret `json:"kubeConfig"`

	Source       *Source           `json:"source"`
	Renderer     Renderer          `json:"renderer"`
	Pipeline     string            `json:"pipeline"`
	Vars         map[string]string `json:"vars"`
	Decryption   *FromSecret       `json:"decryption"`
	PruneFirst   bool              `json:"pruneFirst"`
	Adopt        bool              `json:"adopt"`
	AllowDeletes *struct {
		Revision string `json:"revision"`
		Count    int    `json:"count"`
	} `json:"allowDeletes"`

	RollbackOnFailure bool `json:"rollbackOnFailure"`
	History           *int `json:"history"`
	TrustStored       bool `json:"trustStored"`
	NoHooks           bool `json:"noHooks"`
}

// Renderer says what a path is.
type Renderer string

// The renderers. The first is the default.
const (
	Jsonnet   Renderer = "jsonnet"
	Kustomize Renderer = "kustomize"
	Pipeline  Renderer = "pipeline"
	Files     Renderer = "files"
	Kpt       Renderer = "kpt"
)

// Reference names another object.
type Reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// FromSecret names a Secret in the Konfiguration's namespace.
type FromSecret struct {
	SecretRef struct {
		Name string `json:"name"`
	} `json:"secretRef"`
}

// Source is a git repository, an OCI artifact or an archive.
type Source struct {
	URL string `json:"url"`
	Ref string `json:"ref"`
}

// Status is what the controller reports.
type Status struct {
	ObservedGeneration     int64              `json:"observedGeneration,omitempty"`
	Conditions             []metav1.Condition `json:"conditions,omitempty"`
	LastAppliedRevision    string             `json:"lastAppliedRevision,omitempty"`
	LastAttemptedRevision  string             `json:"lastAttemptedRevision,omitempty"`
	LastHandledReconcileAt string             `json:"lastHandledReconcileAt,omitempty"`
	Snapshot               *Snapshot          `json:"snapshot,omitempty"`
	RolledBack             *RolledBack        `json:"rolledBack,omitempty"`
}

// RolledBack is a run that has failed and was undone. It is not tried again while its revision and its request are the same.
type RolledBack struct {
	Revision string `json:"revision"`
	Request  string `json:"request"`
	Message  string `json:"message"`
}

// Snapshot describes the objects that were last applied.
type Snapshot struct {
	Checksum string          `json:"checksum"`
	Entries  []SnapshotEntry `json:"entries"`
}

// SnapshotEntry has the kinds in one namespace, under keys such as "apps/v1, Kind=Deployment".
type SnapshotEntry struct {
	Namespace string            `json:"namespace"`
	Kinds     map[string]string `json:"kinds"`
}

// Times are a spec's durations, with their defaults.
type Times struct{ Interval, Retry, Timeout time.Duration }

// Times parses the spec's durations. On an error, it still returns usable defaults.
func (s Spec) Times() (_ Times, failures error) {
	parse := func(field, written string, otherwise time.Duration) time.Duration {
		d, err := time.ParseDuration(cmp.Or(written, otherwise.String()))
		if err != nil || d <= 0 {
			failures = errors.Join(failures, fmt.Errorf("spec.%s is %q, and must be a duration above zero, such as 5m", field, written))
			return otherwise
		}
		return max(d, time.Second)
	}
	interval := parse("interval", s.Interval, time.Hour)
	t := Times{interval, parse("retryInterval", s.RetryInterval, interval), parse("timeout", s.Timeout, interval)}
	return t, failures
}

// IsURL reports whether the path is fetched by the renderer itself.
func (s Spec) IsURL() bool { return strings.Contains(s.Path, "://") }

// Check refuses fields that do not go together.
func (s Spec) Check() error {
	renderer, sourced := cmp.Or(s.Renderer, Jsonnet), s.SourceRef != nil || s.Source != nil
	switch {
	case s.SourceRef != nil && s.Source != nil:
		return problem.New("spec has both sourceRef and source").Hint("remove one")
	case s.IsURL() && (renderer != Jsonnet || !strings.HasPrefix(s.Path, "http")):
		return problem.New("spec.path can be a URL only for jsonnet, and over HTTP").Hint("name a repository or an artifact in spec.source, and a path within it")
	case !s.IsURL() && !sourced:
		return problem.New("spec.path is not a URL, and there is no source for it to be in; it never means the controller's own disk").Hint("set sourceRef or source")
	case renderer != Jsonnet && (s.JsonnetPaths != nil || s.JsonnetURLs != nil || s.Variables != nil || s.Inject != ""):
		return fmt.Errorf("jsonnetPaths, jsonnetURLs, variables and inject have no effect with the renderer %s", renderer)
	case renderer != Pipeline && (s.Pipeline != "" || s.Vars != nil):
		return errors.New("spec.pipeline and spec.vars need the renderer pipeline")
	}
	_, err := s.Times()
	return err
}

// DeletionPolicy is Config Sync's annotation, which wins over spec.prune when a Konfiguration is deleted.
const DeletionPolicy = "configsync.gke.io/deletion-propagation-policy"

// Orphans reports whether a Konfiguration's objects stay when it is deleted.
func (k *Konfiguration) Orphans() (bool, error) {
	switch policy := k.Annotations[DeletionPolicy]; policy {
	case "":
		return !k.Spec.Prune || k.Spec.Suspend, nil
	case "Orphan", "Foreground":
		return policy == "Orphan", nil
	default:
		return true, problem.New("%s is %q, and can only be Foreground or Orphan", DeletionPolicy, policy).Hint("correct or remove the annotation")
	}
}
