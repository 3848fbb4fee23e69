package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// Finding is a plugin's result, traced to its source.
type Finding struct {
	Step     string           `json:"step"`
	Severity abi.Severity     `json:"severity,omitempty"`
	Source   string           `json:"source,omitempty"` // the file or the step that the object came from
	Object   string           `json:"object,omitempty"`
	Ref      *abi.ResourceRef `json:"-"`
	Field    string           `json:"field,omitempty"`
	Message  string           `json:"message"`

	id          object.ID
	destination abi.Destination
	hazard      *abi.Hazard
	gap         *abi.Gap
}

// String words the finding for a person.
func (f Finding) String() string { return f.Step + ": " + f.Describe() }

// Describe words the finding, without its step.
func (f Finding) Describe() string {
	severity := ""
	if !f.Severity.Fails() {
		severity = string(f.Severity)
	}
	parts := []string{severity, text.OneLine(f.Source), f.Object, text.OneLine(f.Field), text.Quoted(f.Message)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func locate(results []abi.Result, step string, objects []object.Object) []Finding {
	if len(results) == 0 {
		return nil
	}
	sources := make(map[object.ID][]string, len(objects))
	for _, obj := range objects {
		sources[obj.ID()] = append(sources[obj.ID()], obj.Source)
	}
	findings := make([]Finding, len(results))
	for i, result := range results {
		f := Finding{Step: step, Severity: result.Severity, Message: strings.TrimSpace(result.Message), hazard: result.Hazard, gap: result.Gap}
		if result.Destination != nil {
			f.destination = *result.Destination
		}
		if result.File != nil {
			f.Source = result.File.Path
		}
		if result.Field != nil {
			f.Field = result.Field.Path
		}
		if ref := result.ResourceRef; ref != nil {
			id := object.ID{Group: object.Group(ref.APIVersion), Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
			f.Object, f.Ref, f.id = id.String(), ref, id
			if known := sources[id]; known != nil && !slices.Contains(known, f.Source) {
				f.Source = known[0]
			}
		}
		findings[i] = f
	}
	return findings
}

func describeFindings(findings []Finding) error {
	if len(findings) == 1 {
		return problem.Parse(findings[0].Describe())
	}
	var page strings.Builder
	fmt.Fprintf(&page, "%d findings", len(findings))
	for _, f := range findings {
		page.WriteString("\n  " + strings.ReplaceAll(f.Describe(), "\n", "\n    "))
	}
	return errors.New(page.String())
}

func (f Finding) withoutSeverity() string {
	f.Severity = ""
	return f.Describe()
}
