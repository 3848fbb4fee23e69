// Package abi holds what a plugin and the host say to each other.
//
// A plugin is a WASI preview 1 command and a KRM function: it reads one
// [ResourceList] from standard input and writes one to standard output. Plugin
// authors start with package guest; docs/abi.md is the contract for other
// languages. What version 1 of the ABI promises stays true in later releases.
package abi

// Version is the version of the ABI that this package describes.
const Version = 1

// The apiVersion and kind of a [ResourceList].
const (
	ListAPIVersion = "config.kubernetes.io/v1"
	ListKind       = "ResourceList"
)

// The apiVersion and kind of the functionConfig whose spec is a step's config.
const (
	ConfigAPIVersion = "bulkhead.dev/v1"
	ConfigKind       = "Config"
)

// SourceDir is where a plugin finds the project files that it was granted.
const SourceDir = "/src"

// RemoteDir holds what a plugin has fetched.
const RemoteDir = "/remote"

// Annotations that the host puts on the items that it hands to a plugin, and
// removes from those that it gets back.
const (
	// PathAnnotation is the file that an item came from, as a path from the
	// project root. A plugin may set it on the items that it makes.
	PathAnnotation = "internal.config.kubernetes.io/path"

	// IDAnnotation lets the host recognise an item that was renamed. A plugin
	// must not change it.
	IDAnnotation = "internal.config.kubernetes.io/id"
)
