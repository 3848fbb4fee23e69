package delivery

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// Live is an object among those that have been rendered so far.
type Live[Spec any] struct {
	Kind     string
	Metadata Metadata
	Spec     Spec

	Data, StringData map[string]any // a stand-in or ciphertext may have changed a value's type
}

// Metadata is the part of an object's metadata that a reader needs.
type Metadata struct {
	Name, Namespace     string
	Labels, Annotations map[string]string
}

// List returns the objects that a query names.
func List[Spec any](query abi.Lookup) ([]Live[Spec], error) {
	request, _ := json.Marshal(struct { // it holds only strings
		Op string `json:"op"`
		abi.Lookup
	}{"lookup", query})
	var answer struct{ Items []Live[Spec] }
	text, err := guest.Request(request)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	return answer.Items, err
}

// Find returns the one object of a name, or nil. The version in apiVersion does not count.
func Find[Spec any](apiVersion, kind, namespace, name string) (*Live[Spec], error) {
	found, err := List[Spec](abi.Lookup{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name})
	if len(found) == 0 || name == "" {
		return nil, err
	}
	return &found[0], err
}

// Values returns the data of a ConfigMap or a Secret.
func (l *Live[Spec]) Values() map[string]string {
	values := map[string]string{}
	for key, value := range l.Data {
		values[key] = fmt.Sprint(value)
		if plain, err := base64.StdEncoding.DecodeString(values[key]); err == nil && l.Kind == "Secret" {
			values[key] = string(plain)
		}
	}
	for key, value := range l.StringData {
		values[key] = fmt.Sprint(value)
	}
	return values
}

// IsEncrypted reports whether a value is, or holds, SOPS's ciphertext.
func IsEncrypted(value string) bool { return strings.Contains(value, "ENC[AES256_GCM,") }
