package pipeline

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sops"
	"github.com/bulkhead/bulkhead/internal/text"
)

// CiphertextError says that objects were computed from values that had not been decrypted.
type CiphertextError struct {
	problem string
	// NamesOnly says that they only refer to a generated name of an object that is still encrypted.
	// The list is then consistent in itself, and can be written.
	NamesOnly bool
}

func (e *CiphertextError) Error() string { return e.problem }

// Encrypted returns the files that a job has read and that were still encrypted, by their paths
// from the root.
func (j *Job) Encrypted() map[string][]byte {
	encrypted := map[string][]byte{}
	for name, contents := range j.seen.encrypted {
		encrypted[files.FromRoot(name)] = contents
	}
	return encrypted
}

// FindCiphertext finds out whether the objects of a job that has run were computed from encrypted
// values, other than by carrying them along. A plugin does not tell, so it runs the job again on
// other values, and sees what changes.
func (j *Job) FindCiphertext(ctx context.Context, objects []resource.Object) *CiphertextError {
	plain := slices.DeleteFunc(slices.Clone(objects), sops.IsEncrypted)
	if len(j.seen.encrypted) == 0 || len(plain) == 0 || !j.computes {
		return nil
	}
	names := slices.Sorted(maps.Keys(j.seen.encrypted))
	blame := func(what string, names []string) *CiphertextError {
		var shown []string
		for _, name := range names[:min(len(names), 3)] {
			shown = append(shown, text.OneLine(files.FromRoot(name)))
		}
		if len(names) > len(shown) {
			shown = append(shown, "others")
		}
		return &CiphertextError{problem: fmt.Sprintf("%s computed from values that are still encrypted with SOPS, in %s", what, strings.Join(shown, " or "))}
	}

	// A value that reaches no object may have been compared with another, which no stand-in would show.
	if consumed := j.consumedFiles(objects); len(consumed) > 0 {
		other, err := j.again(ctx, j.Input, func(name string, contents []byte) []byte {
			if slices.Contains(consumed, name) {
				return []byte("}{ no parser takes this")
			}
			return contents
		})
		if err != nil || firstDifference(objects, other, nil) != "" {
			return blame("the objects are", consumed)
		}
	}

	other, err := j.again(ctx, j.Input, func(_ string, contents []byte) []byte { return sops.WithStandIns(contents) })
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

// consumedFiles returns the encrypted files that hold no objects, and of which some value is in no object.
func (j *Job) consumedFiles(objects []resource.Object) (consumed []string) {
	carried := map[string]bool{}
	for _, object := range objects {
		for _, value := range sops.EncryptedValuesOf(object) {
			carried[value] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.seen.encrypted)) {
		contents := j.seen.encrypted[name]
		if _, err := resource.Read(name, contents); err != nil && slices.ContainsFunc(sops.EncryptedValues(contents), func(value string) bool { return !carried[value] }) {
			consumed = append(consumed, name)
		}
	}
	return consumed
}

// renamed pairs the names of the objects that are still encrypted with their names in another run.
func renamed(objects, other []resource.Object) map[string]string {
	names := map[string]string{}
	for i, object := range objects[:min(len(objects), len(other))] {
		if other[i].Name != object.Name && sops.IsEncrypted(object) {
			names[object.Name] = other[i].Name
		}
	}
	return names
}

// firstDifference names an object that is not encrypted, and that another run lacks or makes
// differently, beyond the given names. It returns "" if there is none.
func firstDifference(objects, other []resource.Object, names map[string]string) string {
	made := make(map[resource.ID][]byte, len(other))
	for _, object := range other {
		made[object.ID()] = object.JSON
	}
	for _, object := range objects {
		expected := object.JSON
		for name, otherName := range names {
			expected = bytes.ReplaceAll(expected, []byte(name), []byte(otherName))
		}
		if !bytes.Equal(expected, made[object.ID()]) && !sops.IsEncrypted(object) {
			return object.ID().String() + " is"
		}
	}
	if len(objects) != len(other) {
		return "the number of objects is"
	}
	return ""
}
