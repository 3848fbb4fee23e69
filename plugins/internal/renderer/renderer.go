// Package renderer has what the built-in renderers share: errors, and the passing of JSON between them.
package renderer

import (
	"errors"
	"regexp"
)

// ErrUnpatched is the failure of a renderer that lacks its engine's patches.
var ErrUnpatched = errors.New("this plugin was built without its engine patches\nhint: build it with `make build`")

// WithoutCredentials removes the user and password from any URL in a message.
func WithoutCredentials(message string) string {
	return regexp.MustCompile(`(https?:/+)[^/\s]+@`).ReplaceAllString(message, "$1")
}
