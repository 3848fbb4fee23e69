package install

import (
	"cmp"
	"context"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"
	"github.com/bulkhead/bulkhead/agent/internal/system"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Status describes the installed node, its health and its drift.
type Status struct {
	MachineName string `json:"machineName"`
	NodeName    string `json:"nodeName"`
	Generation  int    `json:"generation"`
	Previous    int    `json:"previous,omitempty"`
	Unfinished  bool   `json:"unfinished,omitempty"` // a run was cut off, or failed to go back
	Runtime     string `json:"runtime"`
	Slot        string `json:"slot,omitempty"`
	Version     string `json:"version"`

	// Certificates are a control plane's, in the order in which they expire.
	Certificates []kubeadm.Certificate `json:"certificates,omitempty"`

	Healthy bool          `json:"healthy"`
	Health  string        `json:"health"`
	Drift   []node.Change `json:"drift"`
}

// ReadStatus returns this machine's status. It changes nothing.
func ReadStatus(ctx context.Context) (s Status, err error) {
	if err := needsRoot(); err != nil {
		return s, err
	}
	journal, err := converge.ReadJournal()
	if err != nil {
		return s, err
	}
	g := journal.Current
	if g == nil && journal.Unfinished {
		return s, problem.New("the first install has not finished").Hint("if it is not running, run `bulkhead node apply` again, or `node reset`")
	} else if g == nil {
		return s, errNotInstalled
	}
	place := journal.PlaceOf(g)
	s = Status{
		MachineName: g.Config.MachineName, NodeName: g.Config.NodeName, Generation: g.Number, Unfinished: journal.Unfinished,
		Runtime: node.RuntimeHost, Slot: string(place), Version: g.Config.Cluster.Version,
	}
	if place != "" {
		s.Runtime = node.RuntimeMachine
	}
	if journal.Previous != nil {
		s.Previous = journal.Previous.Number
	}
	health, err := healthOf(g, place)
	if err == nil {
		s.Health, err = checkHealth(ctx, health, new(Job).run(journal))
	}
	p, refusal := new(Job).preview(ctx, g)
	if s.Drift = p.changes; journal.ControlPlane != nil { // a reason to refuse an apply is reported as bad health
		s.Certificates, err, refusal = kubeadm.Certificates(), cmp.Or(refusal, err), nil
	}
	if s.Healthy = err == nil; err != nil {
		s.Health = problem.Format(err)
	}
	return s, refusal
}

// Settled returns the journal, once no other run is changing it.
func (j *Job) Settled(ctx context.Context) (*converge.Journal, error) {
	journal, unlock, err := j.lock(ctx)
	if err == nil {
		unlock()
	}
	return journal, err
}

// Works reports whether the installed kubelet has joined.
func Works(ctx context.Context, journal *converge.Journal) bool {
	health, err := healthOf(journal.Current, journal.PlaceOf(journal.Current))
	if err == nil {
		_, err = health.Check(ctx)
	}
	return err == nil
}

// StoredToken returns the bootstrap token that the node was installed with, or "". Reusing it changes no file, although the
// token may have expired long ago.
func StoredToken() (string, error) {
	journal, err := converge.ReadJournal()
	if err != nil || journal.Current == nil {
		return "", err
	}
	health, err := healthOf(journal.Current, system.Host)
	if err != nil || len(health.Kubeconfig) == 0 {
		return "", err
	}
	as, err := clientcmd.RESTConfigFromKubeConfig(health.Kubeconfig)
	if err != nil {
		return "", err
	}
	return as.BearerToken, nil
}
