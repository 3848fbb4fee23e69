package sops

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/resource"
)

func isSealed(text []byte) bool {
	return bytes.Contains(text, []byte(marker)) && sealedValue().Match(text)
}

func isSecret(object resource.Object) bool {
	return object.Kind == "Secret" && object.APIVersion == "v1"
}

// IsEncrypted reports whether an object has an encrypted value, or is a Secret that was
// generated from an encrypted file.
func IsEncrypted(object resource.Object) bool {
	if isSealed(object.JSON) {
		return true
	}
	var secret struct{ Data map[string]string }
	if isSecret(object) {
		_ = json.Unmarshal(object.JSON, &secret) // the values that are strings are still filled in
	}
	for _, value := range secret.Data {
		if plain, _ := base64.StdEncoding.DecodeString(value); isSealed(plain) {
			return true
		}
	}
	return false
}

// StandIns gives each encrypted Secret the shape that it has once decrypted, so that a
// validator can check a pull request that has no keys.
func StandIns(objects []resource.Object) []resource.Object {
	objects = slices.Clone(objects)
	for i, object := range objects {
		if !isSecret(object) || !isSealed(object.JSON) {
			continue
		}
		fields, _ := resource.Decode(object.JSON) // it is an object's
		delete(fields, "sops")
		data := resource.Field[map[string]any](fields, "data")
		for key := range data {
			if isSealed([]byte(resource.Field[string](data, key))) {
				data[key] = base64.StdEncoding.EncodeToString([]byte("encrypted"))
			}
		}
		objects[i].JSON, _ = json.Marshal(fields) // it was JSON
	}
	return objects
}
