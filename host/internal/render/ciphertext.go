package render

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/host/internal/object/sops"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/text"
)

// findCiphertext finds out whether the objects were computed from encrypted
// values, other than by carrying them along. A plugin does not tell, so it runs the steps again on
// other values, and sees what changes.
func (r *run) findCiphertext(ctx context.Context) *provenance.CiphertextError {
	objects := r.result.Objects()
	plain := slices.DeleteFunc(slices.Clone(objects), sops.IsEncrypted)
	if len(r.seen.encrypted) == 0 || len(plain) == 0 || !r.computes {
		return nil
	}
	names := slices.Sorted(maps.Keys(r.seen.encrypted))
	blame := func(what string, names []string) *provenance.CiphertextError {
		var shown []string
		for _, name := range names[:min(len(names), 3)] {
			shown = append(shown, text.OneLine(files.FromRoot(name)))
		}
		if len(names) > len(shown) {
			shown = append(shown, "others")
		}
		return &provenance.CiphertextError{Message: fmt.Sprintf("%s computed from values that are still encrypted with SOPS, in %s", what, strings.Join(shown, " or "))}
	}

	// A value that reaches no object may have been compared with another, which no stand-in would show.
	if consumed := r.consumedFiles(objects); len(consumed) > 0 {
		other, err := r.again(ctx, func(name string, contents []byte) []byte {
			if slices.Contains(consumed, name) {
				return []byte("}{ no parser takes this")
			}
			return contents
		})
		if err != nil || firstDifference(objects, other, nil) != "" {
			return blame("the objects are", consumed)
		}
	}

	other, err := r.again(ctx, func(_ string, contents []byte) []byte { return sops.WithStandIns(contents) })
	if err != nil {
		return blame("the objects are", names)
	}
	what := firstDifference(objects, other, nil)
	if what == "" {
		return nil
	}
	found := blame(what, names)
	found.NamesOnly = firstDifference(objects, other, renamed(objects, other)) == ""
	return found
}

// again reruns the steps on altered files, with no notices.
func (r *run) again(ctx context.Context, alter func(name string, contents []byte) []byte) ([]object.Object, error) {
	request := r.Request
	request.Purpose, request.Notify = Compare, nil
	other := r.runtime.newRun(request, new(secret.Masker))
	other.lookups, other.alter = r.lookups, alter
	err := other.runPipeline(ctx)
	return other.result.Objects(), err
}

// consumedFiles returns the encrypted files that hold no objects, and of which some value is in no object.
func (r *run) consumedFiles(objects []object.Object) (consumed []string) {
	carried := map[string]bool{}
	for _, obj := range objects {
		for _, value := range sops.EncryptedValuesOf(obj) {
			carried[value] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.seen.encrypted)) {
		contents := r.seen.encrypted[name]
		if _, err := object.Read(name, contents); err != nil && slices.ContainsFunc(sops.EncryptedValues(contents), func(value string) bool { return !carried[value] }) {
			consumed = append(consumed, name)
		}
	}
	return consumed
}

// renamed pairs the names of the objects that are still encrypted with their names in another run.
func renamed(objects, other []object.Object) map[string]string {
	names := map[string]string{}
	for i, obj := range objects[:min(len(objects), len(other))] {
		if other[i].Name != obj.Name && sops.IsEncrypted(obj) {
			names[obj.Name] = other[i].Name
		}
	}
	return names
}

// firstDifference names an object that is not encrypted, and that another run lacks or makes
// differently, beyond the given names. It returns "" if there is none.
func firstDifference(objects, other []object.Object, names map[string]string) string {
	made := make(map[object.ID][]byte, len(other))
	for _, obj := range other {
		made[obj.ID()] = obj.JSON
	}
	for _, obj := range objects {
		expected := obj.JSON
		for name, otherName := range names {
			expected = bytes.ReplaceAll(expected, []byte(name), []byte(otherName))
		}
		if !bytes.Equal(expected, made[obj.ID()]) && !sops.IsEncrypted(obj) {
			return obj.ID().String() + " is"
		}
	}
	if len(objects) != len(other) {
		return "the number of objects is"
	}
	return ""
}
