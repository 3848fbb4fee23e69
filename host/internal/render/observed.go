package render

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/object/sops"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/text"
)

// observed is what a step, or a whole run, took from its source.
type observed struct {
	byHost bool // the host reads the files itself, so each object names its own file

	views          []*files.View
	files          []string // that are not empty
	kptfiles       []string // that a files step came across
	kustomizations []string // the folders that it left to kustomize
	gaps           []provenance.Gap
	encrypted      map[string][]byte // the files that still hold encrypted values
	clusterName    bool              // a plugin asked for the cluster's name
	revision       bool              // or, in vain, for the set's revision

	seeded, random bool // a plugin could make values from the seed, and has asked for them
	passing        bool // a plugin got a seed or a time that no later render will get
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
	o.kustomizations, o.revision = append(o.kustomizations, other.kustomizations...), o.revision || other.revision
	o.seeded, o.random, o.passing = o.seeded || other.seeded, o.random || other.random, o.passing || other.passing
	if o.clusterName = o.clusterName || other.clusterName; o.encrypted == nil && other.encrypted != nil {
		o.encrypted = map[string][]byte{}
	}
	maps.Copy(o.encrypted, other.encrypted)
}

// isBlank reports whether a file is as a failed export leaves it: each document is empty, a null, or a list with
// no items. A file with comments was emptied on purpose, so it is not blank.
func isBlank(contents []byte) bool {
	const longest, longestWithoutList = 1024, 32
	if len(contents) > longest {
		return false
	}
	decoded, err := text.Decode(contents)
	if decoded = bytes.Trim(decoded, " \t\r\n\x00"); err != nil || bytes.Contains(decoded, []byte("#")) {
		return false
	} else if rest := bytes.Trim(decoded, " \t\r\n-"); len(rest) == 0 || len(rest) > longestWithoutList && !bytes.Contains(rest, []byte("List")) {
		return len(rest) == 0
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(decoded)); ; {
		var document any
		if err := decoder.Decode(&document); err != nil {
			return errors.Is(err, io.EOF)
		}
		if strings.HasSuffix(object.Field[string](document, "kind"), "List") && object.Field[string](document, "metadata", "name") == "" {
			document = object.Field[any](document, "items")
		}
		if items, isList := document.([]any); document != nil && (!isList || len(items) > 0) {
			return false
		}
	}
}

// keep adds what a step observed to the run's record.
func (r *run) keep(seen *observed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen.add(seen)
	for _, view := range r.seen.views {
		if r.alter == nil {
			view.Keep()
		}
	}
	r.seen.views = nil
}

// noteClusters is told the input of a step that asked for the cluster's name.
func (r *run) noteClusters(input []object.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Cluster.Name = r.clusterName()
	for _, obj := range input {
		if id := obj.ID(); id.Group == object.ClusterGroup && id.Kind == object.ClusterKind {
			r.result.Cluster.Known = append(r.result.Cluster.Known, id.Name)
		}
	}
}

// learnUnparsed masks what looks like a Secret's value in the files of a step that failed. Its error
// may quote a file that never became an object.
func (r *run) learnUnparsed(seen *observed) {
	if seen == nil {
		return
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(seen.files))) {
		for _, view := range seen.views {
			if contents, err := view.ReadFile(name, files.MaxFile); err == nil {
				r.secrets.LearnText(name, contents)
				break
			}
		}
	}
}
