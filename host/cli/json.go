package cli

import (
	"cmp"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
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
	Digest   string           `json:"digest,omitempty"`
	Revision int              `json:"revision,omitempty"`
	Restores int              `json:"restores,omitempty"`
	Rollback *runDocument     `json:"rollback,omitempty"`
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
	Hook      string          `json:"hook,omitempty"`
	Outcome   cluster.Outcome `json:"outcome"`
	Note      string          `json:"note,omitempty"`
	Lingering bool            `json:"lingering,omitempty"`
	Unchecked string          `json:"unchecked,omitempty"`
	Diff      string          `json:"diff,omitempty"`
	Health    health.Health   `json:"health,omitzero"`
	Error     string          `json:"error,omitempty"`
}

type statusDocument struct {
	Pipeline    string           `json:"pipeline,omitempty"`
	Set         string           `json:"set"`
	Targets     []string         `json:"targets"`
	Revision    string           `json:"revision,omitempty"`
	Unfinished  string           `json:"unfinished,omitempty"`
	LeaseHolder string           `json:"leaseHolder,omitempty"`
	Objects     []memberDocument `json:"objects"`
	Error       string           `json:"error,omitempty"`
}

type memberDocument struct {
	objectDocument
	Health health.Health    `json:"health"`
	Drift  cluster.Drift    `json:"drift"`
	Fields []fields.Drifted `json:"fields,omitempty"`
}

func (p *runPrinter) document(report *cluster.Report, err error) runDocument {
	report = cmp.Or(report, new(cluster.Report))
	document := runDocument{Set: p.set.String(), DryRun: p.dryRun, Changes: []changeDocument{}, Warnings: report.Warnings, Error: errorText(err)}
	document.Digest, document.Revision, document.Restores = report.Approval.Digest, report.Revision, report.Restores
	if report.Rollback != nil {
		document.Rollback = new(p.document(report.Rollback, nil))
	}
	for _, c := range report.Changes {
		document.Changes = append(document.Changes, changeDocument{
			objectDocument{c.APIVersion, c.ID.Kind, c.ID.Namespace, c.ID.Name, c.Source},
			c.Action, c.Hook, c.Outcome, c.Note, c.Lingering, c.Unchecked, c.Diff, c.Health, errorText(c.Err),
		})
	}
	return document
}

func newStatusDocument(set inventory.Set, status *cluster.SetStatus) statusDocument {
	document := statusDocument{Set: set.String(), Targets: append([]string{}, status.Targets...), Revision: status.Revision, Unfinished: status.Unfinished, LeaseHolder: status.Holder, Objects: []memberDocument{}}
	for _, o := range status.Objects {
		document.Objects = append(document.Objects, memberDocument{
			objectDocument{o.APIVersion, o.ID.Kind, o.ID.Namespace, o.ID.Name, o.Source}, o.Health, o.Drift, o.Fields,
		})
	}
	return document
}

type revisionDocument struct {
	Number   int               `json:"number"`
	Time     time.Time         `json:"time"`
	Source   string            `json:"source,omitempty"`
	By       string            `json:"by,omitempty"`
	Outcome  inventory.Outcome `json:"outcome"`
	Counts   map[string]int    `json:"counts,omitempty"`
	Restores int               `json:"restores,omitempty"`
	Partial  bool              `json:"partial,omitempty"`
}

func newRevisionDocument(r inventory.Revision) revisionDocument {
	return revisionDocument{r.Number, time.Unix(r.Time, 0).UTC(), r.Source, r.By, r.Outcome, r.Counts, r.Restores, r.Partial}
}

type setDocument struct {
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	Targets   []string          `json:"targets"`
	Source    string            `json:"source,omitempty"`
	Objects   int               `json:"objects"`
	Revision  *revisionDocument `json:"revision,omitempty"`
	Error     string            `json:"error,omitempty"`
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return problem.Format(err)
}
