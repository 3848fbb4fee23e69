package abi

// ImportModule is the module from which a plugin may import the functions
// request and response, to ask the host for something.
const ImportModule = "bulkhead_v1"

// Refusal is the host's answer to a request that it does not carry out. On the
// wire it is the value of the key "error".
type Refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Cause is, for [CodeFailed], the code with which the called plugin was refused a fetch or a fact.
	Cause string `json:"cause,omitempty"`
}

// Error returns the message.
func (r *Refusal) Error() string { return r.Message }

// The codes of a [Refusal].
const (
	// CodeInvalid means that the request, or what it carries, is malformed.
	CodeInvalid = "invalid"
	// CodeUnsupported means that the host has no such op, or not for this input.
	CodeUnsupported = "unsupported"
	// CodeLimit means that the request is past a limit that the message names.
	CodeLimit = "limit"
	// CodeDenied means that the step lacks the grant.
	CodeDenied = "denied"
	// CodeUnavailable means that the host does not have what was asked for: it
	// is not pinned, could not be downloaded, or is not known on this run.
	CodeUnavailable = "unavailable"
	// CodeNotFound means that an optional file does not exist.
	CodeNotFound = "not-found"
	// CodeFailed means that a plugin was called, and failed.
	CodeFailed = "failed"
)

// Remote names something that a plugin asks the host to fetch.
type Remote struct {
	URL string `json:"url"`

	// As says what the URL is. It is [RemoteFile] if empty.
	As RemoteKind `json:"as,omitempty"`

	// Ref is a git branch, tag or commit, or a chart's version or range of
	// versions. If it is empty, it is HEAD, or the latest release. For git, and for an
	// archive in a registry, "semver:RANGE" is the latest tag in a range.
	Ref string `json:"ref,omitempty"`

	// Chart is the name of a chart in the repository at URL.
	Chart string `json:"chart,omitempty"`

	// Submodules includes those of a git repository.
	Submodules bool `json:"submodules,omitempty"`

	// Optional lets the absence of a file be pinned, as a search through
	// several places needs.
	Optional bool `json:"optional,omitempty"`
}

// RemoteKind is a kind of [Remote]. All but a file arrive as a folder.
type RemoteKind string

// The kinds.
const (
	RemoteFile    RemoteKind = "file"
	RemoteArchive RemoteKind = "archive" // a .tar.gz, at a URL or in an OCI artifact
	RemoteGit     RemoteKind = "git"
	RemoteChart   RemoteKind = "chart" // from a Helm repository, or an OCI registry
)

// The facts that a plugin can ask for.
const (
	// FactClusterName is a string.
	FactClusterName = "cluster-name"
	// FactNamespaces maps the names of the live Namespaces to their labels.
	FactNamespaces = "namespaces"
	// FactNode is the Facts of package node.
	FactNode = "node"
	// FactVars maps the names of the pipeline's variables to their values.
	FactVars = "vars"
	// FactRequired is a [Required] for a validator that a policy requires, and null for any
	// other step. It needs no grant.
	FactRequired = "required"

	// FactSet is a [Set]. Like the next two, it needs no grant, and is unavailable where a command has no cluster.
	// It is known there too if the pipeline or a flag names the namespace.
	FactSet = "set"
	// FactCluster is a [Cluster].
	FactCluster = "cluster"
	// FactRevision is a [Revision].
	FactRevision = "revision"
)

// Set names the set that the objects are rendered for.
type Set struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Cluster is what the API server says of itself.
type Cluster struct {
	GitVersion string `json:"gitVersion"`
	Major      string `json:"major"`
	Minor      string `json:"minor"`
	// APIVersions has each "group/version", and each "group/version/Kind".
	APIVersions []string `json:"apiVersions"`
}

// Revision describes the revision that is being rendered. It stays the same for as long as the objects do.
type Revision struct {
	Number int `json:"number"`
	// Install says that no earlier revision has succeeded.
	Install bool `json:"install"`
}

// Lookup names a live object. With no name it names all of a kind, and then with no namespace those of all namespaces.
type Lookup struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// SharedKey is an annotation. An object that has it with the value "true" is applied, but belongs to no set: it is never
// pruned, and several sets may have it.
const SharedKey = "bulkhead.dev/shared"

// Required tells a validator that its list comes from a change that is not trusted. Nothing
// in the list may then decide which rules apply, and a rule that cannot be checked has failed.
type Required struct {
	// Namespace is where objects that name none will go, if that is known.
	Namespace string `json:"namespace,omitempty"`
}
