package cli

import (
	"cmp"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// These types are the output of -o json, which programs rely on.

type runDocument struct {
	Pipeline string           `json:"pipeline,omitempty"`
	Set      string           `json:"set"`
	DryRun   bool             `json:"dryRun"`
	Changes  []changeDocument `json:"changes"`
	Warnings []string         `json:"warnings,omitempty"`
	Error    string           `json:"error,omitempty"`
}

type objectDocument struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	Source     string `json:"source,omitempty"`
}

type changeDocument struct {
	objectDocument
	Action    cluster.Action  `json:"action"`
	Outcome   cluster.Outcome `json:"outcome"`
	Note      string          `json:"note,omitempty"`
	Lingering bool            `json:"lingering,omitempty"`
	Unchecked string          `json:"unchecked,omitempty"`
	Diff      string          `json:"diff,omitempty"`
	Health    health.Health   `json:"health,omitzero"`
	Error     string          `json:"error,omitempty"`
}

type statusDocument struct {
	Set         string           `json:"set"`
	Targets     []string         `json:"targets"`
	Revision    string           `json:"revision,omitempty"`
	Unfinished  string           `json:"unfinished,omitempty"`
	LeaseHolder string           `json:"leaseHolder,omitempty"`
	Objects     []memberDocument `json:"objects"`
}

type memberDocument struct {
	objectDocument
	Health health.Health `json:"health"`
	Drift  cluster.Drift `json:"drift"`
}

func (p *runPrinter) document(report *cluster.Report, err error) runDocument {
	report = cmp.Or(report, new(cluster.Report))
	document := runDocument{Set: p.set.String(), DryRun: p.dryRun, Changes: []changeDocument{}, Warnings: report.Warnings, Error: errorText(err)}
	for _, c := range report.Changes {
		document.Changes = append(document.Changes, changeDocument{
			objectDocument{c.APIVersion, c.ID.Kind, c.ID.Namespace, c.ID.Name, c.Source},
			c.Action, c.Outcome, c.Note, c.Lingering, c.Unchecked, c.Diff, c.Health, errorText(c.Err),
		})
	}
	return document
}

func newStatusDocument(set inventory.Set, status *cluster.SetStatus) statusDocument {
	document := statusDocument{set.String(), append([]string{}, status.Targets...), status.Revision, status.Unfinished, status.Holder, []memberDocument{}}
	for _, o := range status.Objects {
		document.Objects = append(document.Objects, memberDocument{
			objectDocument{o.APIVersion, o.ID.Kind, o.ID.Namespace, o.ID.Name, o.Source}, o.Health, o.Drift,
		})
	}
	return document
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return problem.Format(err)
}
