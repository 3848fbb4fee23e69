package install

import (
	"context"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Status is what is installed, and how it is.
type Status struct {
	MachineName string `json:"machineName"`
	NodeName    string `json:"nodeName"`
	Generation  int    `json:"generation"`
	Previous    int    `json:"previous,omitempty"`
	Unfinished  bool   `json:"unfinished,omitempty"` // a run was cut off, or failed to go back
	Runtime     string `json:"runtime"`
	Slot        string `json:"slot,omitempty"`
	Version     string `json:"version"`

	Healthy bool          `json:"healthy"`
	Health  string        `json:"health"`
	Drift   []node.Change `json:"drift"`
}

// ReadStatus changes nothing.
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
		s.Health, err = health.Check(ctx)
	}
	if s.Healthy = err == nil; err != nil {
		s.Health = problem.Format(err)
	}
	s.Drift, err = preview(ctx, g)
	return s, err
}
