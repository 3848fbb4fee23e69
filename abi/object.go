package abi

// Object is one resource, as decoded JSON. Its numbers are [encoding/json.Number],
// so that large integers stay exact.
type Object map[string]any

// APIVersion returns the object's apiVersion.
func (o Object) APIVersion() string { return o.text("apiVersion") }

// Kind returns the object's kind.
func (o Object) Kind() string { return o.text("kind") }

// Name returns metadata.name.
func (o Object) Name() string { return o.text("metadata", "name") }

// Namespace returns metadata.namespace, which is empty if the object names none.
func (o Object) Namespace() string { return o.text("metadata", "namespace") }

// Labels returns a copy of metadata.labels. Change them with [Object.Set].
func (o Object) Labels() map[string]string { return o.texts("metadata", "labels") }

// Annotations returns a copy of metadata.annotations. Change them with [Object.Set].
func (o Object) Annotations() map[string]string { return o.texts("metadata", "annotations") }

// Get returns the value under a path of field names, or nil if there is none.
func (o Object) Get(path ...string) any {
	var value any = map[string]any(o)
	for _, name := range path {
		value = fields(value)[name]
	}
	return value
}

// Set stores a value under a path of field names. Where the path meets
// anything but a map, it puts a new map there. An empty path changes nothing.
func (o Object) Set(value any, path ...string) {
	parent := map[string]any(o)
	for i, name := range path {
		if i == len(path)-1 {
			parent[name] = value
			return
		}
		child := fields(parent[name])
		if child == nil {
			child = map[string]any{}
		}
		parent[name] = child
		parent = child
	}
}

// fields views the maps that JSON decodes to, and those that a plugin is
// likely to store, as one type. A map of strings is copied.
func fields(value any) map[string]any {
	switch value := value.(type) {
	case map[string]any:
		return value
	case Object:
		return value
	case map[string]string:
		copied := make(map[string]any, len(value))
		for name, text := range value {
			copied[name] = text
		}
		return copied
	}
	return nil
}

func (o Object) text(path ...string) string {
	text, _ := o.Get(path...).(string)
	return text
}

func (o Object) texts(path ...string) map[string]string {
	texts := map[string]string{}
	for name, value := range fields(o.Get(path...)) {
		texts[name], _ = value.(string)
	}
	return texts
}
