package install

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/check"
	"github.com/bulkhead/bulkhead/agent/internal/config"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// preview is what converging would do.
type preview struct {
	changes  []node.Change
	upgrades bool // the control plane would be upgraded
}

// preview reads the journal afresh, since a dry run writes in it.
func (j *Job) preview(ctx context.Context, g *converge.Generation) (p preview, err error) {
	journal := converge.NewJournal()
	if j.Facts == nil {
		if journal, err = converge.ReadJournal(); err != nil {
			return p, err
		}
	}
	run := j.run(journal)
	run.Dry, run.AssumeEmpty = true, j.Facts != nil
	p.changes, err = run.Converge(ctx, g)
	p.upgrades = run.Upgrades()
	return p, err
}

// plan changes nothing, and so takes no lock.
func (j *Job) plan(ctx context.Context, c node.Config, needs config.Needs) (journal *converge.Journal, g *converge.Generation, err error) {
	if journal = converge.NewJournal(); j.Facts == nil {
		if err = needsRoot(); err == nil {
			journal, err = converge.ReadJournal()
		}
	}
	if err == nil {
		err = j.settle(c, needs)
	}
	if err == nil {
		err = j.render(ctx)
	}
	if err != nil {
		return nil, nil, err
	} else if cause, fix := check.Packages(j.packages(), j.facts, j.Facts != nil); cause != "" {
		return nil, nil, problem.New("%s", cause).Hint("%s", fix)
	}
	g, err = j.generation(ctx, journal, "")
	return journal, g, err
}

// Plan returns what Apply would change.
func (j *Job) Plan(ctx context.Context, c node.Config) (node.Result, error) {
	needs := config.NeedsCredential
	if j.Facts != nil {
		needs = config.NeedsCluster
	}
	_, g, err := j.plan(ctx, c, needs)
	if err != nil {
		return node.Result{}, err
	}
	p, err := j.preview(ctx, g)
	return node.Result{MachineName: c.MachineName, Changes: p.changes}, err
}

// Outlook is a plan, with what a rollout needs to know beside it.
type Outlook struct {
	Changes []node.Change
	Config  node.Config  // with its defaults, and no credential
	Pending bool         // there is work, which may be no more than to finish a run
	Lacks   []store.Blob // the contents that the machine's store lacks
	CanLoad bool         // the node's containerd runs, so images can be loaded ahead
}

// Look plans for a machine whose cluster may not exist yet, or may be about to change. It also runs the
// checks: all of them with askServer, and otherwise only the ones that need no API server.
func (j *Job) Look(ctx context.Context, c node.Config, askServer bool) (o Outlook, _ error) {
	journal, g, err := j.plan(ctx, c, config.NeedsNoCluster)
	if err != nil {
		return o, err
	}
	p, err := j.preview(ctx, g)
	o.Changes, o.Config, o.Pending = p.changes, g.Config, hasWork(journal, g, p)
	if err != nil || !o.Pending {
		return o, err
	}
	for _, file := range slices.Concat(slices.Collect(maps.Values(g.Artifacts))...) {
		if !slices.Contains(o.Lacks, file.Blob) && !converge.Store.Has(file.Blob) {
			o.Lacks = append(o.Lacks, file.Blob)
		}
	}
	o.CanLoad = journal.Current != nil && journal.PlaceOf(journal.Current).IsActive(ctx, "containerd.service")
	preflight := j.preflight(journal, g)
	preflight.AskServer = preflight.AskServer && askServer
	return o, failures(preflight.Run(ctx, j.Skip))
}

// Check runs the preflight checks.
func (j *Job) Check(ctx context.Context, c node.Config) ([]check.Result, error) {
	if err := errors.Join(needsRoot(), j.settle(c, config.NeedsCredential)); err != nil {
		return nil, err
	} else if err := j.render(ctx); err != nil {
		return nil, err
	}
	journal, err := converge.ReadJournal()
	if err != nil {
		return nil, err
	}
	return j.preflight(journal, nil).Run(ctx, j.Skip), nil
}

func (j *Job) preflight(journal *converge.Journal, g *converge.Generation) *check.Preflight {
	p := &check.Preflight{Config: j.config, Facts: j.facts, Kubeconfig: j.kubeconfig, Packages: j.packages(), Goal: j.controlPlane(), Pulled: j.alwaysPulled(), Installed: converge.Exists()}
	if journal.ControlPlane == nil { // or else the server may be what is to be repaired
		p.Starts = p.Goal != nil && !j.joins()
		p.AskServer = !p.Starts
	}
	if g != nil {
		for _, file := range slices.Concat(slices.Collect(maps.Values(g.Artifacts))...) {
			p.Space += file.Size
		}
	}
	return p
}
