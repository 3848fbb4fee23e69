package object

import "encoding/json"

// WithAnnotation returns a copy of the object with an annotation set.
func (o Object) WithAnnotation(key, value string) Object {
	body, _ := Decode(o.JSON) // an Object holds valid JSON, and has a name
	metadata := Field[map[string]any](body, "metadata")
	annotations := Field[map[string]any](metadata, "annotations")
	if annotations == nil {
		annotations = map[string]any{}
	}
	metadata["annotations"], annotations[key] = annotations, value
	o.JSON, _ = json.Marshal(body)
	return o
}

// SubstitutionsKey lists the fields that are filled from other live objects, as in kpt and Config Sync.
const SubstitutionsKey = "config.kubernetes.io/apply-time-mutation"
