package object

import (
	"bytes"
)

// HookKeys are the annotations that make an object a hook. The first that an object has wins. Each key has two
// companions, with the suffixes -weight and -delete-policy.
var HookKeys = []string{"bulkhead.dev/hook", "helm.sh/hook"}

// HookKey returns the first of [HookKeys] that annotations has, or "".
func HookKey(annotations map[string]string) string {
	for _, key := range HookKeys {
		if _, found := annotations[key]; found {
			return key
		}
	}
	return ""
}

// Hook returns the events at which the object is run, as written. It is empty for any other object.
func (o Object) Hook() string {
	if !bytes.Contains(o.JSON, []byte("/hook")) {
		return ""
	}
	_, annotations, _ := o.Metadata() // an object that does not parse has no annotations
	return annotations[HookKey(annotations)]
}
