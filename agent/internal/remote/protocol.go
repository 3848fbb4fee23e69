// Package remote is a machine's side of a rollout. It answers one request, which comes on standard input so that
// no command line has a secret. Both sides must be the same release.
package remote

import (
	"encoding/json"
	"time"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/admin"
	"github.com/bulkhead/bulkhead/agent/internal/install"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Verb says what a request asks for.
type Verb string

// What any machine does.
const (
	Survey  Verb = "survey"  // describe the machine, and list the Blobs that it lacks
	Receive Verb = "receive" // store the Blobs, which follow the request
	Plan    Verb = "plan"
	Load    Verb = "load"
	Apply   Verb = "apply"
)

// What a control plane does for the cluster.
const (
	Wake       Verb = "wake"  // start the kubelet, and do not wait
	Await      Verb = "await" // wait for the API server
	Invite     Verb = "invite"
	Revoke     Verb = "revoke"
	CheckDrain Verb = "check-drain"
	Drain      Verb = "drain"
	Uncordon   Verb = "uncordon"
)

// Request has the fields that its verb needs.
type Request struct {
	Version string // of Bulkhead
	Verb    Verb
	Blobs   []store.Blob

	Config    json.RawMessage
	Bundle    bundle.Head
	Images    []bundle.Head
	PublicKey []byte
	AskServer bool
	Joins     bool // plan a join, even if the cluster and its CA do not exist yet
	Skip      []string
	Timeout   time.Duration

	Node         string
	Drain        admin.DrainOptions
	NoDrain      bool
	ControlPlane bool // the token is for a joining control plane
	Token        string
}

// Response is the last line of standard output.
type Response struct {
	Error string // with its hints

	Machine Machine
	Outlook install.Outlook
	Result  node.Result

	Token, CertificateKey string
}

// Machine is what a survey finds.
type Machine struct {
	ID         string // detects a machine that is listed twice
	Installed  bool   // it has a generation that has worked
	Unfinished bool
	Healthy    bool

	// ControlPlane is set from kubeadm's first run, and Member once that has finished.
	ControlPlane, Joins, Member bool

	// HasCluster says that the machine holds a cluster's data or a kubelet's credential, from any installer.
	HasCluster bool
	CA         []byte // of that cluster, if it is known
	Server     string // the API server that a worker has joined

	Lacks []store.Blob
}
