//go:build ignore

// Reason: upstream downloads what a values schema refers to. The plugin asks the
// host for it, through the one hook that upstream exports.

//patch:remove jsonschema.go newHTTPURLLoader HTTPURLLoader.Load HTTPURLLoader
package util

type hookLoader struct{}

func newHTTPURLLoader() hookLoader { return hookLoader{} }

func (hookLoader) Load(address string) (any, error) { return URNResolver(address) }
