//go:build ignore

// Reason: lookup needs a cluster, and links a client for one. Without it, the
// function finds nothing, as in `helm template`.

//patch:drop lookup_func.go
//patch:remove engine.go New RenderWithClient
package engine

import "context"

type ClientProvider any

func newLookupFunction(context.Context, ClientProvider) any { return funcMap()["lookup"] }
