package sops

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

func isSealed(text []byte) bool {
	return bytes.Contains(text, []byte(marker)) && sealedValue().Match(text)
}

func isSecret(obj object.Object) bool {
	return obj.Kind == "Secret" && obj.APIVersion == "v1"
}

// HasEncryptedValues reports whether a file has a value that sops encrypted.
func HasEncryptedValues(contents []byte) bool { return isSealed(contents) }

// EncryptedValues returns a file's encrypted values as they are written, without its comments and its MAC.
func EncryptedValues(contents []byte) (values []string) {
	check := regexp.MustCompile(`(^|[\s"{,]|sops_)mac"?\s*[:=]\s*["'\x60]*$`)
	for _, at := range sealedValue().FindAllSubmatchIndex(contents, -1) {
		if kind := contents[at[8]:at[9]]; string(kind) != "comment" && !check.Match(contents[max(0, at[0]-32):at[0]]) {
			values = append(values, string(contents[at[0]:at[1]]))
		}
	}
	return values
}

// WithStandIns returns a file in which each encrypted value is another value of its type.
func WithStandIns(contents []byte) []byte {
	return sealedValue().ReplaceAllFunc(contents, func(sealed []byte) []byte {
		switch string(sealedValue().FindSubmatch(sealed)[4]) {
		case "bool":
			return []byte("false")
		case "int", "float":
			return []byte("7919")
		}
		return fmt.Appendf(nil, "standinx%.8x", sha256.Sum256(sealed)) // valid both as a name and as base64
	})
}

// texts returns an object's JSON and, for a Secret, each value of its data.
func texts(obj object.Object) [][]byte {
	all := [][]byte{obj.JSON}
	var secret struct{ Data map[string]string }
	if isSecret(obj) {
		_ = json.Unmarshal(obj.JSON, &secret) // the values that are strings are still filled in
	}
	for _, value := range secret.Data {
		plain, _ := base64.StdEncoding.DecodeString(value) // what is not base64 has been seen as it is
		all = append(all, plain)
	}
	return all
}

// IsEncrypted reports whether an object has an encrypted value, or is a Secret that was
// generated from an encrypted file.
func IsEncrypted(obj object.Object) bool { return slices.ContainsFunc(texts(obj), isSealed) }

// EncryptedValuesOf returns the values that make an object encrypted.
func EncryptedValuesOf(obj object.Object) (values []string) {
	for _, text := range texts(obj) {
		if isSealed(text) {
			values = append(values, sealedValue().FindAllString(string(text), -1)...)
		}
	}
	return values
}

// StandIns gives each encrypted Secret the shape that it has once decrypted, so that a
// validator can check a pull request that has no keys.
func StandIns(objects []object.Object) []object.Object {
	objects = slices.Clone(objects)
	for i, obj := range objects {
		if !isSecret(obj) || !isSealed(obj.JSON) {
			continue
		}
		fields, _ := object.Decode(obj.JSON) // an Object holds valid JSON
		delete(fields, "sops")
		data := object.Field[map[string]any](fields, "data")
		for key := range data {
			if isSealed([]byte(object.Field[string](data, key))) {
				data[key] = base64.StdEncoding.EncodeToString([]byte("encrypted"))
			}
		}
		objects[i].JSON, _ = json.Marshal(fields) // it was JSON
	}
	return objects
}
