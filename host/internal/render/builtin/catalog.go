package builtin

import (
	"slices"
	"strings"
)

// CatalogModule holds all the Functions. Its arguments are a function's name and its version.
const CatalogModule = "catalog"

// Functions lists the functions from kpt's catalog that are built in.
var Functions = []string{
	"apply-replacements", "apply-setters", "ensure-name-substring", "search-replace", "set-annotations", "set-image", "set-labels", "set-namespace", "starlark",
}

// registries are where the catalog's images are, and have been.
var registries = []string{"ghcr.io/kptdev/krm-functions-catalog/", "gcr.io/kpt-fn/", "gcr.io/kpt-functions/"}

// otherNames maps other names of functions to their built-in names.
var otherNames = map[string]string{"set-label": "set-labels", "set-annotation": "set-annotations", "builtins/gen-pkg-context": "gen-pkg-context"}

// SplitImage returns an image's name, and its tag or else its digest, which may be empty.
func SplitImage(image string) (name, tag string) {
	name, digest, _ := strings.Cut(image, "@")
	if i := strings.LastIndex(name, ":"); i > strings.LastIndex(name, "/") {
		return name[:i], name[i+1:]
	}
	return name, digest
}

// FunctionOf returns the built-in function that an image or a short name stands for, or "", and the tag.
func FunctionOf(image string) (function, tag string) {
	name, tag := SplitImage(image)
	for _, registry := range registries {
		name = strings.TrimPrefix(name, registry)
	}
	if slices.Contains(Functions, name) {
		return name, tag
	}
	return otherNames[name], tag
}

// Has reports whether a name or an image refers to a built-in plugin.
func Has(name string) bool {
	function, _ := FunctionOf(name)
	return function != "" || slices.Contains(Names, name)
}
