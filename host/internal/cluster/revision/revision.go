// Package revision stores the objects of a set's revisions in Secrets, compressed and in pieces.
//
// The set's parent lists them, and is written before and after, so a revision is whole or is not
// listed. Whoever can write those Secrets decides what is read back: see package cluster for the rules.
package revision

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strict "sigs.k8s.io/json"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const (
	// Format is the version of the encoding.
	Format = 1
	// NamePrefix starts the name of every piece.
	NamePrefix = "bulkhead-rev-"
	// Label has the id of the set that a piece belongs to.
	Label = "bulkhead.dev/revision-of"

	secretType     = "bulkhead.dev/revision"
	pieceSize      = 768 << 10
	maxDecodedSize = 1 << 30
	maxPieces      = 512
)

// Document is all that it takes to apply a revision again.
type Document struct {
	Set     string           `json:"set"`
	Target  string           `json:"target,omitempty"`
	Origin  string           `json:"origin,omitempty"`
	Cluster string           `json:"cluster,omitempty"`
	Files   []string         `json:"files,omitempty"`
	Facts   provenance.Facts `json:"facts,omitzero"`
	Items   []Item           `json:"items"`
	Holes   []Hole           `json:"holes,omitempty"`
}

// Item is one object.
type Item struct {
	Source string          `json:"source,omitempty"`
	Secret secret.Fields   `json:"secret,omitempty"` // the fields that are never shown
	Object json.RawMessage `json:"object"`
}

// Encode returns a document's pieces, and the sum that the parent keeps of them.
func Encode(doc Document) (pieces [][]byte, sum string, _ error) {
	plain, err := json.Marshal(doc)
	if err != nil {
		return nil, "", err
	}
	data, err := inventory.Compress(plain)
	if err != nil {
		return nil, "", err
	}
	if len(plain) > maxDecodedSize || len(data) > maxPieces*pieceSize {
		return nil, "", fmt.Errorf("it is larger than the limit of %d MiB, or %d MiB once compressed", maxDecodedSize>>20, maxPieces*pieceSize>>20)
	}
	return slices.Collect(slices.Chunk(data, pieceSize)), sumOf(data), nil
}

func sumOf(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

func decode(data []byte) (doc Document, _ error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxDecodedSize))
	if err != nil {
		return doc, err
	}
	defer decoder.Close()
	plain, err := decoder.DecodeAll(data, nil)
	if err != nil {
		return doc, err
	}
	unknown, err := strict.UnmarshalStrict(plain, &doc, strict.DisallowUnknownFields)
	if len(unknown) > 0 {
		err = problem.New("a later release has written it: %w", unknown[0]).Hint("upgrade bulkhead")
	}
	return doc, err
}

// Store is where one set's revisions are.
type Store struct {
	Client *kube.Client
	Set    inventory.Set
}

func (s Store) ref(number, piece int) kube.Ref {
	name := s.Set.Name
	if len(name) > 200 {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return kube.Secrets.Ref(s.Set.Namespace, fmt.Sprintf("%s%s.%d.%d", NamePrefix, name, number, piece))
}

// Allowed reports whether the client may read and delete a revision. If not, none should be written.
func (s Store) Allowed(ctx context.Context, number int) (bool, error) {
	if may, err := s.Client.May(ctx, "get", s.ref(number, 0)); !may {
		return false, err
	}
	return s.Client.May(ctx, "delete", s.ref(number, 0))
}

// Write stores pieces. It replaces any that a lost parent has left under their names.
func (s Store) Write(ctx context.Context, number int, pieces [][]byte) error {
	for i, piece := range pieces {
		ref := s.ref(number, i)
		stored := corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{Name: ref.Name, Labels: map[string]string{Label: s.Set.ID()}},
			Type:       secretType, Immutable: new(true),
			Data: map[string][]byte{"format": []byte(strconv.Itoa(Format)), "piece": piece},
		}
		_, err := s.Client.Create(ctx, ref, stored, kube.WriteOptions{})
		for attempt := 0; attempt < 2 && apierrors.IsAlreadyExists(err); attempt++ {
			if err = s.remove(ctx, ref); err == nil {
				_, err = s.Client.Create(ctx, ref, stored, kube.WriteOptions{})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Read returns a revision that the parent lists.
func (s Store) Read(ctx context.Context, stored inventory.Stored) (Document, error) {
	doc, err := s.read(ctx, stored)
	if err != nil {
		return doc, fmt.Errorf("cannot read revision %d of set %s: %w", stored.Number, s.Set, err)
	}
	return doc, nil
}

func (s Store) read(ctx context.Context, stored inventory.Stored) (none Document, _ error) {
	var data []byte
	for i := range min(stored.Pieces, maxPieces) {
		var piece corev1.Secret
		ref := s.ref(stored.Number, i)
		if found, err := s.Client.GetInto(ctx, ref, &piece); err != nil {
			return none, err
		} else if !found {
			return none, fmt.Errorf("its Secret %s is gone", ref.Name)
		} else if format := string(piece.Data["format"]); format != strconv.Itoa(Format) {
			return none, problem.New("it has format %q, and this program reads format %d", format, Format).Hint("upgrade bulkhead")
		}
		data = append(data, piece.Data["piece"]...)
	}
	if sumOf(data) != stored.Sum {
		return none, problem.New("its Secrets are not those that the set's parent lists").Hint("restore both from one backup")
	}
	doc, err := decode(data)
	if err == nil && doc.Set != s.Set.String() {
		err = fmt.Errorf("it belongs to set %q", doc.Set)
	}
	return doc, err
}

// Delete removes what there is of a revision.
func (s Store) Delete(ctx context.Context, stored inventory.Stored) error {
	for i := range min(stored.Pieces, maxPieces) {
		if err := s.remove(ctx, s.ref(stored.Number, i)); err != nil {
			return err
		}
	}
	return nil
}

// DeleteUnlisted removes the pieces that a lost parent has left, if Secrets may be listed.
func (s Store) DeleteUnlisted(ctx context.Context) error {
	pieces, err := s.Client.ListMeta(ctx, kube.Secrets, s.Set.Namespace, Label+"="+s.Set.ID())
	if apierrors.IsForbidden(err) {
		return nil
	}
	for _, piece := range pieces {
		if err == nil && strings.HasPrefix(piece.Name, NamePrefix) {
			err = s.remove(ctx, kube.Secrets.Ref(piece.Namespace, piece.Name))
		}
	}
	return err
}

func (s Store) remove(ctx context.Context, ref kube.Ref) error {
	live, err := s.Client.GetMeta(ctx, ref)
	if live != nil && live.Labels[Label] == s.Set.ID() {
		_, err = s.Client.Delete(ctx, ref, live)
	}
	return err
}
