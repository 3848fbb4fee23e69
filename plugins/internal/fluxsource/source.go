// Package fluxsource finds the files of Flux's sources.
package fluxsource

import (
	"cmp"
	"fmt"
	"path"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
)

// APIVersion is the API version of Flux's sources.
const APIVersion = "source.toolkit.fluxcd.io/v1"

// Reference names a source.
type Reference struct{ Kind, Namespace, Name string }

func (r Reference) String() string { return r.Kind + " " + path.Join(r.Namespace, r.Name) }

// From returns the reference, with its namespace defaulted to the referring object's.
func (r Reference) From(namespace string) Reference {
	r.Namespace = cmp.Or(r.Namespace, namespace)
	return r
}

// Spec has the fields of all kinds of source.
type Spec struct {
	URL, Type string
	Ref       struct{ Commit, Digest, Name, SemVer, SemVerFilter, Tag, Branch string }
	Ignore    string

	RecurseSubmodules bool
	SparseCheckout    []string
	Include           []struct {
		Repository       struct{ Name string }
		FromPath, ToPath string
	}
}

// Find returns a source's spec, or nil.
func Find(ref Reference) (*Spec, error) {
	found, err := delivery.Find[Spec](APIVersion, ref.Kind, ref.Namespace, ref.Name)
	if found == nil {
		return nil, err
	}
	return &found.Spec, err
}

// Missing is the error for a source that the repository lacks.
func Missing(ref Reference, folder string) error {
	return delivery.Unknown(folder, "the %s is not among the rendered objects", ref)
}

const maxDepth = 8

// Open returns a source's files, of which the folder wanted is needed.
func Open(r *delivery.Reader, ref Reference, wanted string) (*Artifact, error) {
	return open(r, ref, delivery.SameFolder(wanted), 0)
}

func open(r *delivery.Reader, ref Reference, folder string, depth int) (*Artifact, error) {
	spec, err := Find(ref)
	switch {
	case err != nil:
		return nil, err
	case depth > maxDepth:
		return nil, fmt.Errorf("sources are made from each other deeper than the limit of %d", maxDepth)
	case ref.Kind == "ExternalArtifact":
		return generate(r, ref, depth)
	case ref.Kind == "Bucket":
		return nil, delivery.Unknown(folder, "the %s cannot be read offline", ref)
	case ref.Kind != "GitRepository" && ref.Kind != "OCIRepository":
		return nil, fmt.Errorf("sourceRef: a %q has no files", ref.Kind)
	case spec == nil && ref.Name == "flux-system": // it is often made when Flux is installed
		r.Assume("the %s, which is not in the repository, is this checkout", ref)
		return newArtifact(abi.SourceDir, Spec{}), nil
	case spec == nil:
		return nil, Missing(ref, folder)
	}
	remote := abi.Remote{As: abi.RemoteGit, URL: spec.URL, Submodules: spec.RecurseSubmodules}
	tags := ""
	if spec.Ref.SemVer != "" {
		tags = "semver:" + spec.Ref.SemVer
	}
	if remote.Ref = cmp.Or(spec.Ref.Commit, spec.Ref.Name, tags, spec.Ref.Tag, spec.Ref.Branch, "master"); ref.Kind == "OCIRepository" {
		remote = abi.Remote{As: abi.RemoteArchive, URL: spec.URL, Ref: cmp.Or(spec.Ref.Digest, tags, spec.Ref.Tag, "latest")}
	}
	if err := spec.CheckFilter(folder); err != nil {
		return nil, err
	}
	dir, err := delivery.Fetch(remote, folder)
	if err != nil {
		return nil, err
	}
	a := newArtifact(dir, *spec)
	if len(spec.Include) == 0 {
		return a, nil
	}
	whole := newCopy()
	err = whole.copyFolder(a, ".", ".")
	for _, include := range spec.Include {
		other, failure := open(r, Reference{ref.Kind, ref.Namespace, include.Repository.Name}, ".", depth+1)
		if failure != nil {
			return nil, failure
		}
		err = cmp.Or(err, whole.copyFolder(other, include.FromPath, cmp.Or(include.ToPath, include.Repository.Name)))
	}
	return whole, err
}

// CheckFilter refuses a semver range with a semverFilter, which is not followed.
func (s *Spec) CheckFilter(folder string) error {
	if s.Ref.SemVer != "" && s.Ref.SemVerFilter != "" && s.Ref.Digest == "" {
		return delivery.Unknown(folder, "semverFilter is not followed")
	}
	return nil
}
