//go:build ignore

// Reason: this one call links HTTP and TLS, all of which is loaded on every run.
// The plugin opens archives without it.

//patch:edit archive.go `http.DetectContentType(buffer)` `""`
package archive
