package configs

import "encoding/json"

// FieldSpec names a field in some kinds of object, as in kustomize.
type FieldSpec struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
	Path    string `json:"path"`
	Create  bool   `json:"create"`
}

// ApplyReplacements has kustomize's replacements.
type ApplyReplacements struct {
	Replacements []json.RawMessage `json:"replacements"`
}

// EnsureNameSubstring is the config of that function.
type EnsureNameSubstring struct {
	Substring  string      `json:"substring"`
	EditMode   string      `json:"editMode"`
	Additional []FieldSpec `json:"additionalNameFields"`
	FieldSpecs []FieldSpec `json:"fieldSpecs"`
}

// SearchReplace is the config of that function.
type SearchReplace struct {
	ByValue      string `json:"by-value"`
	ByValueRegex string `json:"by-value-regex"`
	ByPath       string `json:"by-path"`
	ByFilePath   string `json:"by-file-path"`
	PutValue     string `json:"put-value"`
	PutComment   string `json:"put-comment"`
}

// SetAnnotations is the config of that function.
type SetAnnotations struct {
	Annotations map[string]string `json:"annotations"`
	Additional  []FieldSpec       `json:"additionalAnnotationFields"`
	FieldSpecs  []FieldSpec       `json:"fieldSpecs"`
}

// SetImage is the config of that function.
type SetImage struct {
	Image      Image       `json:"image"`
	Additional []FieldSpec `json:"additionalImageFields"`
}

// Image says what becomes of the images of one name.
type Image struct {
	Name    string `json:"name"`
	NewName string `json:"newName"`
	NewTag  string `json:"newTag"`
	Digest  string `json:"digest"`
}

// SetLabels is the config of that function.
type SetLabels struct {
	Labels     map[string]string `json:"labels"`
	Additional []FieldSpec       `json:"additionalLabelFields"`
	FieldSpecs []FieldSpec       `json:"fieldSpecs"`
}

// SetNamespace is the config of that function.
type SetNamespace struct {
	Namespace  string      `json:"namespace"`
	Matcher    string      `json:"namespaceMatcher"`
	Additional []FieldSpec `json:"additionalNamespaceFields"`
	FieldSpecs []FieldSpec `json:"fieldSpecs"`
}

// Starlark has a script, or the path of one.
type Starlark struct {
	Source string          `json:"source"`
	Path   string          `json:"path"`
	Params json.RawMessage `json:"params"`
}
