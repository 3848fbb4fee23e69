//go:build ignore

// Reason: a field that only an installed release fills links much of apimachinery.

//patch:edit info.go `s map[string][]runtime.Object` `s map[string][]any`
//patch:edit info.go `runtime.Object` `any`
package v1
