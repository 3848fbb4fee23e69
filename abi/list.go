package abi

import "fmt"

// ResourceList is a plugin's input and its output.
type ResourceList struct {
	APIVersion     string   `json:"apiVersion"`
	Kind           string   `json:"kind"`
	Items          []Object `json:"items"`
	FunctionConfig Object   `json:"functionConfig,omitempty"`
	Results        []Result `json:"results,omitempty"`
}

// Errorf reports a finding that fails the step. The item may be nil, and the
// field, a dotted path, may be empty.
func (l *ResourceList) Errorf(item Object, field, format string, args ...any) {
	l.report(SeverityError, item, field, fmt.Sprintf(format, args...))
}

// Warnf is like [ResourceList.Errorf], but the step still succeeds.
func (l *ResourceList) Warnf(item Object, field, format string, args ...any) {
	l.report(SeverityWarning, item, field, fmt.Sprintf(format, args...))
}

func (l *ResourceList) report(severity Severity, item Object, field, message string) {
	result := Result{Message: message, Severity: severity}
	if item != nil {
		result.ResourceRef = &ResourceRef{
			APIVersion: item.APIVersion(),
			Kind:       item.Kind(),
			Name:       item.Name(),
			Namespace:  item.Namespace(),
		}
		if path := item.text("metadata", "annotations", PathAnnotation); path != "" {
			result.File = &File{Path: path}
		}
	}
	if field != "" {
		result.Field = &Field{Path: field}
	}
	l.Results = append(l.Results, result)
}

// Result is one finding of a plugin.
type Result struct {
	Message     string       `json:"message"`
	Severity    Severity     `json:"severity,omitempty"`
	ResourceRef *ResourceRef `json:"resourceRef,omitempty"`
	Field       *Field       `json:"field,omitempty"`
	File        *File        `json:"file,omitempty"`
	// Destination is read from the result's tags.
	Destination *Destination `json:"tags,omitempty"`
	// Hazard, on a warning, keeps the objects from being applied.
	Hazard *Hazard `json:"hazard,omitempty"`
	// Gap, on a warning of a plugin that follows a delivery object, says that something cannot be known.
	Gap *Gap `json:"gap,omitempty"`
}

// Gap is what is not known of the objects that a delivery object stands for.
type Gap struct {
	// Incomplete says that objects may be missing. Otherwise they are all there, and some values may be wrong.
	Incomplete bool `json:"incomplete,omitempty"`
	// Failed says that the tool which delivers them would fail.
	Failed bool `json:"failed,omitempty"`
	// Folder is one from the project root that they may be made from. So may any other file that is not for people.
	Folder string `json:"folder,omitempty"`
}

// Hazard marks output that is what an engine gives, and not what its source asks for. The host prints it,
// and refuses to apply it. The result's message should have the fix.
type Hazard struct {
	// UnlessNamespace, if set, lifts the refusal where the result's object goes to this namespace, or to none.
	UnlessNamespace string `json:"unlessNamespace,omitempty"`
}

// Destination says which cluster a plugin's objects are for. The host applies them to no other.
type Destination struct {
	// Server is the URL of the API server.
	Server string `json:"bulkhead.dev/server,omitempty"`
	// Context is a regular expression that the whole name of the kubeconfig's context must match.
	Context string `json:"bulkhead.dev/context,omitempty"`
}

// Severity says how much a [Result] matters.
type Severity string

// The severities. A result with none, or with any other, counts as an error.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
	SeverityInfo    Severity = "info"
)

// Fails reports whether a result of this severity fails its step.
func (s Severity) Fails() bool { return s != SeverityWarning && s != SeverityInfo }

// ResourceRef names the object that a [Result] is about.
type ResourceRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	Namespace  string `json:"namespace,omitempty"`
}

// Field names the field that a [Result] is about.
type Field struct {
	Path string `json:"path"`
}

// File names the file that a [Result] is about, as a path from the project root.
type File struct {
	Path string `json:"path"`
}
