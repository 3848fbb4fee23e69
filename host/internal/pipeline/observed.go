package pipeline

import (
	"bytes"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/provenance"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sops"
	"github.com/bulkhead/bulkhead/internal/text"
)

// observed is what a step, or a whole job, took from its source.
type observed struct {
	byHost bool // the host reads the files itself, so each object names its own

	views       []*files.View
	files       []string // that are not empty
	gaps        []provenance.Gap
	encrypted   map[string][]byte // the files that still hold encrypted values
	clusterName bool              // it was asked for
}

func (o *observed) file(name string, contents []byte) {
	switch {
	case isBlank(contents):
		o.gap(name, "is empty")
	case !o.byHost:
		o.files = append(o.files, name)
	}
	if sops.HasEncryptedValues(contents) {
		o.add(&observed{encrypted: map[string][]byte{name: contents}})
	}
}

func (o *observed) gap(name, reason string) {
	o.gaps = append(o.gaps, provenance.Gap{Path: files.FromRoot(name), Reason: reason})
}

func (o *observed) add(other *observed) {
	if other == nil { // its call never started
		return
	}
	o.views, o.files, o.gaps = append(o.views, other.views...), append(o.files, other.files...), append(o.gaps, other.gaps...)
	if o.clusterName = o.clusterName || other.clusterName; o.encrypted == nil && other.encrypted != nil {
		o.encrypted = map[string][]byte{}
	}
	maps.Copy(o.encrypted, other.encrypted)
}

// isBlank reports whether a file is as a failed export leaves it: with nothing but white space and
// the separators of documents. One with comments has been edited to be so.
func isBlank(contents []byte) bool {
	const longest = 1024
	if len(contents) > longest {
		return false
	}
	decoded, err := text.Decode(contents)
	return err == nil && len(bytes.Trim(decoded, " \t\r\n\x00-")) == 0
}

// keep makes what a step has observed the job's.
func (j *Job) keep(seen *observed) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.seen.add(seen)
	for _, view := range j.seen.views {
		if j.alter == nil {
			view.Keep()
		}
	}
	j.seen.views = nil
}

// noteClusters is told the input of a step that asked for the cluster's name.
func (j *Job) noteClusters(input []resource.Object) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.cluster.Name = j.Facts.ClusterName
	for _, object := range input {
		if id := object.ID(); id.Group == resource.ClusterGroup && id.Kind == resource.ClusterKind {
			j.cluster.Known = append(j.cluster.Known, id.Name)
		}
	}
}

// Source returns what a job that has run knows of its source. The caller adds the origin.
func (j *Job) Source() provenance.Source {
	source := provenance.Source{Cluster: j.cluster, Gaps: j.seen.gaps, Decrypted: j.Decrypt}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(j.seen.files))) {
		if files.Within(abi.SourceDir, name) {
			source.Files = append(source.Files, files.FromRoot(name))
		}
	}
	return source
}

// learnUnparsed masks what looks like a Secret's value in the files of a step that failed. Its error
// may quote a file that never became an object.
func (j *Job) learnUnparsed(seen *observed) {
	if seen == nil {
		return
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(seen.files))) {
		for _, view := range seen.views {
			if contents, err := view.ReadFile(name, files.MaxFile); err == nil {
				j.Masker.LearnText(name, contents)
				break
			}
		}
	}
}
