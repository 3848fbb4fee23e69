// Package host renders a project through sandboxed plugins, and applies the
// result to a cluster.
//
// [Open] a target, then [Project.Render] it. There is nothing to set up: plugins
// run in copies of the calling program, which this package takes over before
// main starts. The package prints nothing. Fields may be added to its structs.
package host

import (
	"context"
	"io"
	"time"
)

// Options adjust how a target is opened and rendered. The zero value is what
// `bulkhead render` does with no flags.
type Options struct {
	// Root is the project root, beyond which nothing can be read. If it is
	// empty, it is inferred from the target.
	Root string

	// Mounts are folders outside the root that its symbolic links may lead into.
	Mounts []string

	// Pipeline chooses among the pipelines of a manifest.
	Pipeline string
	// Pipelines are further patterns, for [OpenAll].
	Pipelines []string
	// Konfiguration is the path of a file with a Konfiguration, which is rendered as
	// the controller would. The target is then the folder that stands for its source.
	Konfiguration string

	// Vars are values for the variables that the manifest declares.
	Vars map[string]string

	// Policy is the path of a trusted file that caps what the target may use, and
	// adds validators to it.
	Policy string

	// Decrypt decrypts the SOPS files of a target that is not a manifest, as
	// `decrypt = true` does in a pipeline. NoDecrypt wins over both. The keys are
	// found as the sops command finds age keys.
	Decrypt, NoDecrypt bool

	// Jsonnet configures a target that is a jsonnet file.
	Jsonnet JsonnetOptions

	// LoadRestrictionsNone lets a target that is a kustomization load files
	// from anywhere in the project, as kustomize's switch of that name does.
	LoadRestrictionsNone bool

	// AllowFetch are URL prefixes that every step may fetch from, and that are
	// downloaded if they are not pinned. With none, a render uses no network.
	AllowFetch []string

	// ClusterName is the cluster that is rendered for, if the pipeline names none.
	ClusterName string

	// Namespace is that of the set, if it is not the pipeline's. A policy's validators are told.
	Namespace string
	// Namespaces, if set, returns the labels of the live Namespaces by their names,
	// as [Cluster.Namespaces] does, for the project with these settings. It is called
	// only if a step asks.
	Namespaces func(context.Context, Settings) (map[string]map[string]string, error)

	// Limits bound every plugin, and win over those in a manifest.
	Limits Limits

	// PrintOnly says that renderings will be neither applied nor kept, which spares finding out
	// what only that needs.
	PrintOnly bool
	// NoCache runs every plugin, and keeps no result. Compiled modules are
	// still kept.
	NoCache bool

	// Stdin is read for the target "-". If it is nil, os.Stdin is.
	Stdin io.Reader

	// Notify, if set, is given text for a person: why something takes long, and
	// what plugins logged. It is never called twice at once for one project.
	Notify func(text string)
}

// JsonnetOptions are the search paths and variables of a jsonnet file.
type JsonnetOptions struct {
	// Paths are searched for imports, first to last. They must lie in the project.
	Paths []string

	// External variables and top-level arguments, as strings or as code.
	ExtStr, ExtCode, TLAStr, TLACode map[string]string

	// Environment chooses among the inline environments of Tanka.
	Environment string
}

// Limits bound one run of a plugin. A field that is zero sets no limit of its own.
type Limits struct {
	Memory  int64 // in bytes, up to 4 GiB
	Output  int64 // in bytes
	Timeout time.Duration
}
