//go:build ignore

// Reason: upstream links all of client-go only to read its version, and package
// testing to tell whether it is a test. apimachinery is of the same release.

//patch:edit clientgo.go `_ "k8s.io/client-go/kubernetes"` ``
//patch:edit clientgo.go `m.Path == "k8s.io/client-go"` `m.Path == "k8s.io/apimachinery"`
//patch:edit version.go `testing.Testing()` `false`
package version
