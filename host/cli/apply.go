package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/host/internal/only"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/internal/bundle"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "apply a target to a cluster, and prune what has left it",
		ArgsUsage: "[TARGET]",
		Description: `Objects are recorded under a named set. Only what that set applied is ever pruned, and
nothing is written unless the whole target renders and passes a dry run. It never prompts.

  bulkhead apply
  bulkhead apply --applyset shop -n shop overlays/prod
  bulkhead apply --wait --timeout 10m
  bulkhead apply --all -p '*-prod' --var tag=v1.4.2
  bulkhead apply -p shop-prod --only deployment/web`,
		Flags: slices.Concat(planFlags(), []cli.Flag{
			&cli.BoolFlag{Name: "dry-run", Usage: "show the plan, and write nothing"},
			&cli.BoolFlag{Name: "wait", Usage: "wait until every object is healthy, and prune only then"},
			timeoutFlag(),
		}, clusterFlags(), renderFlags()),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			_, err := converge(ctx, cmd)
			return err
		},
	}
}

// planFlags decide the plan, which apply and diff share.
func planFlags() []cli.Flag {
	return append(bundle.Flags(),
		&cli.BoolFlag{Name: "prune", Value: true, Usage: "delete the set's objects that have left the target; --prune=false keeps them"},
		&cli.BoolFlag{Name: "validate", Value: true, Usage: "have the server check every change before the first write; --validate=false skips that"},
		&cli.BoolFlag{Name: "adopt", Usage: "take objects over from another set or tool, and overwrite those that were made by hand"},
		&cli.BoolFlag{Name: "force", Usage: "recreate an object whose change is immutable"},
		&cli.BoolFlag{Name: "prune-first", Usage: "prune an object before the apply, if it blocks its successor"},
		allowDeletesFlag("allow up to `N` deletes, even if they destroy data or look like an accident"),
	)
}

func allowDeletesFlag(usage string) cli.Flag {
	return &cli.IntFlag{Name: "allow-deletes", Usage: usage, HideDefault: true, Config: cli.IntegerConfig{Base: 10}, Validator: func(n int) error {
		if n < 0 {
			return errors.New("it cannot be negative")
		}
		return nil
	}}
}

func timeoutFlag() cli.Flag {
	return &cli.DurationFlag{Name: "timeout", Value: 5 * time.Minute, Usage: "give up on any one wait after `DURATION`", Validator: func(d time.Duration) error {
		if d <= 0 {
			return errors.New("it must be more than zero")
		}
		return nil
	}}
}

func allowedDeletes(cmd *cli.Command) *int {
	if !cmd.IsSet("allow-deletes") {
		return nil
	}
	return new(cmd.Int("allow-deletes"))
}

// run is a rendered pipeline on its way to a cluster.
type run struct {
	*rendered
	destination
	out     *runPrinter
	options host.ApplyOptions
	report  *host.Report
	err     error
}

func newRun(cmd *cli.Command, c *console, r *rendered) (*run, error) {
	to, err := connect(cmd, r.settings)
	if err != nil {
		return nil, r.blame(err)
	}
	if k := r.settings.Konfiguration; k != nil && !k.Prune && cmd.IsSet("prune") && cmd.Bool("prune") {
		return nil, errors.New("the Konfiguration does not prune, so --prune is refused\nhint: drop the flag, or set spec.prune")
	}
	out := newRunPrinter(c, to.set, r.label)
	return &run{rendered: r, destination: to, out: out, options: host.ApplyOptions{
		Adopt: cmd.Bool("adopt"), Force: cmd.Bool("force"), PruneFirst: cmd.Bool("prune-first"),
		NoPrune: !cmd.Bool("prune"), NoValidate: !cmd.Bool("validate"), AllowDeletes: allowedDeletes(cmd),
		Wait: cmd.Bool("wait"), Timeout: cmd.Duration("timeout"), Diff: c.diff, Events: out.event,
	}}, nil
}

func (r *run) plan(ctx context.Context) {
	r.report, r.err = r.cluster.Plan(ctx, r.set, r.Rendering, r.options)
}

func (r *run) apply(ctx context.Context) {
	r.report, r.err = r.cluster.Apply(ctx, r.set, r.Rendering, r.options)
}

func (r *run) changes() []host.Change {
	if r.report == nil {
		return nil
	}
	return r.report.Changes
}

// converge applies, or for a diff and a dry run only plans.
func converge(ctx context.Context, cmd *cli.Command) (runs []*run, err error) {
	if cmd.Bool("all") && cmd.IsSet("applyset") {
		return nil, errors.New("pipelines under one --applyset would prune each other\nhint: set applyset in each pipeline")
	}
	filter, err := only.Parse(cmd.StringSlice("only"))
	if err != nil {
		return nil, err
	}
	all, err := renderTarget(ctx, cmd, true)
	if err != nil {
		return nil, err
	}
	c := newConsole(cmd)
	for _, one := range all {
		r, err := newRun(cmd, c, one)
		if err != nil {
			return nil, err
		}
		if len(filter) > 0 {
			r.options.Only = func(o host.Object) bool { return filter.Chooses(resource.Object(o).ID(), r.set.Namespace) }
			if len(r.chosen(filter, r.set.Namespace)) == 0 {
				continue
			}
		}
		runs = append(runs, r)
	}
	if err := filter.Check(); err != nil {
		return nil, err
	}

	if cmd.Bool("all") {
		return runs, convergeAll(ctx, c, runs)
	} else if c.dryRun {
		runs[0].plan(ctx)
	} else {
		runs[0].apply(ctx)
	}
	return runs, runs[0].out.finish(runs[0].report, runs[0].err)
}
