package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/command/rollout"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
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

// converge applies, or for a diff and a dry run only plans.
func converge(ctx context.Context, cmd *cli.Command) (runs []*rollout.Run, err error) {
	if cmd.Bool("all") && cmd.IsSet("applyset") {
		return nil, problem.New("pipelines under one --applyset would prune each other").Hint("set applyset in each pipeline")
	}
	filter, err := object.ParseFilter(cmd.StringSlice("only"))
	if err != nil {
		return nil, err
	}
	all, err := renderTarget(ctx, cmd, render.Apply)
	if err != nil {
		return nil, err
	}
	c := newConsole(cmd)
	var printers []*runPrinter
	for _, rendered := range all {
		r := &rollout.Run{Rendered: rendered}
		if r.Client, r.Set, err = connectTo(cmd, r.Destination); err != nil {
			return nil, r.Blame(err)
		} else if r.Destination.NoPrune && cmd.IsSet("prune") && cmd.Bool("prune") {
			return nil, problem.New("the Konfiguration does not prune, so --prune is refused").Hint("drop the flag, or set spec.prune")
		}
		out := newRunPrinter(c, r.Set, r.Label)
		r.Options = cluster.Options{
			Provenance: r.Record, Adopt: cmd.Bool("adopt"), Force: cmd.Bool("force"), PruneFirst: cmd.Bool("prune-first"),
			NoPrune: !cmd.Bool("prune"), NoValidate: !cmd.Bool("validate"), AllowDeletes: allowedDeletes(cmd),
			Wait: cmd.Bool("wait"), Timeout: cmd.Duration("timeout"), Diff: c.diff, Events: out.event,
		}
		if len(filter) > 0 {
			r.Options.Only = func(o object.Object) bool { return filter.Chooses(o.ID(), r.Set.Namespace) }
		}
		if len(filter) == 0 || len(r.Chosen(filter, r.Set.Namespace)) > 0 {
			runs, printers = append(runs, r), append(printers, out)
		}
	}
	switch err = cmp.Or(filter.Check(), rollout.CheckSets(runs)); {
	case err != nil:
		return nil, err
	case cmd.Bool("all"):
		// Unless it is a dry run, the apply tells all that the plan would.
		if err = rollout.PlanAll(ctx, runs, !c.dryRun); err != nil || c.dryRun {
			c.dryRun = true
		} else {
			err = rollout.ApplyAll(ctx, runs)
		}
		return runs, c.finishAll(runs, printers, err)
	case c.dryRun:
		runs[0].Plan(ctx)
	default:
		runs[0].Apply(ctx)
	}
	return runs, printers[0].finish(runs[0].Report, runs[0].Err)
}
