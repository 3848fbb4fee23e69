// Package bundle reads and writes the one file that crosses an air gap.
// docs/bundles.md describes the format.
package bundle

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/images"
	"github.com/bulkhead/bulkhead/internal/renderflags"

	"github.com/bulkhead/bulkhead/internal/store"
)

const formatVersion = 2

// Kind says what a bundle is for.
type Kind string

// The kinds.
const (
	ForNode        Kind = "node"
	ForApplication Kind = "application"
)

// Manifest names everything in a bundle by its digest. It is what is signed.
type Manifest struct {
	Version      int    `json:"version"`
	Kind         Kind   `json:"kind"`
	Architecture string `json:"architecture"`
	Name         string `json:"name,omitempty"`
	MadeBy       string `json:"madeBy,omitempty"` // the version of Bulkhead

	// Target is the pipeline's path among the project's files. It is empty for a
	// node's default pipeline.
	Target   string            `json:"target,omitempty"`
	Pipeline string            `json:"pipeline,omitempty"`
	Revision string            `json:"revision,omitempty"`
	Origin   string            `json:"origin,omitempty"` // the project's git remote
	Vars     map[string]string `json:"vars,omitempty"`   // the values that were given for the variables of plugins.toml

	Flags       renderflags.Values `json:"flags,omitzero"`
	ClusterName string             `json:"clusterName,omitempty"`
	Namespace   string             `json:"namespace,omitempty"`

	// LeftOut are the images that the objects name, and that its maker has skipped.
	LeftOut []string `json:"leftOut,omitempty"`
	// AlwaysPulled are the images that the kubelet pulls even if the node has them, because of their pull policy.
	AlwaysPulled []images.Image `json:"alwaysPulled,omitempty"`
	// Versions is set for a node's bundle.
	Versions Versions `json:"versions,omitzero"`

	Project   []File       `json:"project,omitempty"`
	Downloads []store.Blob `json:"downloads,omitempty"` // the plugins and inputs that its lock file pins

	// Artifacts are keyed by a kind and a source: "image registry.example/web:1".
	Artifacts map[string]Artifact `json:"artifacts,omitempty"`
	// Others has the artifacts for each further architecture.
	Others map[string]map[string]Artifact `json:"otherArchitectures,omitempty"`
}

// The kinds of artifact that go to a registry. A signature's source is its own tag or digest.
const (
	ImageKey     = "image "
	SignatureKey = "signature "
)

// Versions are the component versions that a node's bundle was made for.
type Versions struct {
	Kubernetes   string `json:"kubernetes,omitempty"`
	Containerd   string `json:"containerd,omitempty"`
	Runc         string `json:"runc,omitempty"`
	CNI          string `json:"cni,omitempty"`
	SandboxImage string `json:"sandboxImage,omitempty"`
	Glibc        string `json:"glibc,omitempty"` // of the machines, if their facts gave it

	// Cluster is set if the config was a control plane's.
	Cluster *Cluster `json:"cluster,omitempty"`

	// Assumed says that the bundle does not record them, so a config may name others.
	Assumed bool `json:"-"`
}

// Cluster is what the machines of one cluster must agree on, as far as the config named it.
type Cluster struct {
	WorkerImages    []string `json:"workerImages,omitempty"`
	AddOn           string   `json:"addOn,omitempty"`
	ServiceCIDR     string   `json:"serviceCIDR,omitempty"`
	PodCIDR         string   `json:"podCIDR,omitempty"`
	NodeCIDR        string   `json:"nodeCIDR,omitempty"`
	ImageRepository string   `json:"imageRepository,omitempty"`
	EtcdTag         string   `json:"etcdTag,omitempty"`
	DNSTag          string   `json:"dnsTag,omitempty"`
}

// version1Defaults are what a bundle of version 1 was made for, where its config named nothing.
var version1Defaults = Versions{Containerd: "2.0.4", Runc: "1.1.12", CNI: "1.5.1", SandboxImage: "registry.k8s.io/pause:3.10", Assumed: true}

// Architectures returns every architecture that the bundle is for.
func (m *Manifest) Architectures() []string {
	return append([]string{m.Architecture}, slices.Sorted(maps.Keys(m.Others))...)
}

// For returns an architecture's artifacts.
func (m *Manifest) For(architecture string) map[string]Artifact {
	if architecture == m.Architecture {
		return m.Artifacts
	}
	return m.Others[architecture]
}

// Add adds an architecture's artifacts.
func (m *Manifest) Add(architecture string, artifacts map[string]Artifact) {
	if m.Architecture == "" {
		m.Architecture, m.Artifacts = architecture, artifacts
		return
	} else if m.Others == nil {
		m.Others = map[string]map[string]Artifact{}
	}
	m.Others[architecture] = artifacts
}

// AccountsFor reports whether the bundle holds an image, or lists it as left out. Version 1 cannot tell, and says yes.
func (m *Manifest) AccountsFor(reference string) bool {
	known := slices.Clone(m.LeftOut)
	for key := range m.Artifacts {
		if held, isImage := strings.CutPrefix(key, ImageKey); isImage {
			known = append(known, held)
		}
	}
	return m.Version == 1 || slices.ContainsFunc(known, func(other string) bool { return images.Normal(other) == images.Normal(reference) })
}

// File is a file in a project or an artifact. With no digest it is a folder, or a link.
type File struct {
	Name string `json:"name"`
	store.Blob
	Executable bool   `json:"executable,omitempty"`
	Link       string `json:"link,omitempty"`

	// MediaType is set for the parts of an image, of which the last is its root.
	MediaType string `json:"mediaType,omitempty"`
}

// Artifact is the files that one source gave.
type Artifact []File

// Blobs returns all contents, once each, in the order that the bundle has them.
func (m *Manifest) Blobs() []store.Blob {
	blobs := slices.Clone(m.Downloads)
	lists := []Artifact{m.Project}
	for _, architecture := range m.Architectures() {
		lists = slices.AppendSeq(lists, maps.Values(m.For(architecture)))
	}
	for _, file := range slices.Concat(lists...) {
		if file.Digest != "" {
			blobs = append(blobs, file.Blob)
		}
	}
	slices.SortFunc(blobs, func(a, b store.Blob) int { return cmp.Compare(a.Digest, b.Digest) })
	return slices.Compact(blobs)
}
