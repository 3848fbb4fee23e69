package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/command/rollout"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "apply a target to a cluster, and prune what has left it",
		ArgsUsage: "[TARGET]",
		Description: `TARGET is a folder, a file or a chart; by default it is the current folder.
Bulkhead records the objects under a name, as a set, and prunes only what that set applied.
It writes nothing unless the whole target renders and passes a dry run. It never prompts.

  bulkhead apply overlays/prod --applyset shop -n shop
  bulkhead apply charts/web -f prod.yaml --applyset web -n web --wait
  bulkhead apply -p shop-prod --var tag=v1.4.2`,
		Flags: slices.Concat(clusterFlags(), []cli.Flag{
			&cli.BoolFlag{Name: "dry-run", Usage: "show the plan, and write nothing"},
			&cli.BoolFlag{Name: "wait", Usage: "wait until every object is healthy, and prune only then"},
			&cli.StringFlag{Category: rolloutFlags, Name: "expect", Usage: "write nothing unless the plan has the `DIGEST` that diff printed"},
			&cli.BoolFlag{Category: rolloutFlags, Name: "rollback-on-failure", Usage: "wait, and return to the last good revision if a write, a hook or the wait fails"},
			historyFlag(), trustStoredFlag(), timeoutFlag(),
		}, planFlags(), renderFlags()),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			_, err := converge(ctx, cmd)
			return err
		},
	}
}

const (
	rolloutFlags = "Pruning, hooks and history"
	bundleFlags  = "Bundles"
)

// planFlags decide the plan, which apply and diff share.
func planFlags() []cli.Flag {
	skipImage := &cli.StringSliceFlag{Name: "skip-image", Usage: "with --bundle, allow the images that match `PATTERN`, although it does not have them"}
	return append(guardFlags(), program.Grouped(bundleFlags, append(bundle.Flags(), skipImage)...)...)
}

// guardFlags are those of them that a rollback has too.
func guardFlags() []cli.Flag {
	return []cli.Flag{
		noHooksFlag(),
		&cli.BoolFlag{Category: rolloutFlags, Name: "prune", Value: true, Usage: "delete the set's objects that have left the target; --prune=false keeps them"},
		&cli.BoolFlag{Category: rolloutFlags, Name: "validate", Value: true, Usage: "have the server check every change before the first write; --validate=false skips that"},
		&cli.BoolFlag{Name: "adopt", Usage: "take over objects that another tool, set or person made"},
		&cli.BoolFlag{Name: "force", Usage: "recreate an object whose change is immutable"},
		&cli.BoolFlag{Category: rolloutFlags, Name: "prune-first", Usage: "prune an object before the apply, if it blocks its successor"},
		allowDeletesFlag("allow up to `N` deletes, even of data or of most objects"),
	}
}

func noHooksFlag() cli.Flag {
	return &cli.BoolFlag{Category: rolloutFlags, Name: "no-hooks", Usage: "run no hook"}
}

func trustStoredFlag() cli.Flag {
	return &cli.BoolFlag{Category: rolloutFlags, Name: "trust-stored", Usage: "write stored objects even if they reach beyond the set's namespace, or grant rights"}
}

func historyFlag() cli.Flag {
	return &cli.IntFlag{Category: rolloutFlags, Name: "history", Value: cluster.DefaultHistory, Usage: "keep the last `N` revisions", Config: cli.IntegerConfig{Base: 10}, Validator: notNegative}
}

func notNegative(n int) error {
	if n < 0 {
		return errors.New("it cannot be negative")
	}
	return nil
}

func allowDeletesFlag(usage string) cli.Flag {
	return &cli.IntFlag{Name: "allow-deletes", Usage: usage, HideDefault: true, Config: cli.IntegerConfig{Base: 10}, Validator: notNegative}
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

// runOptions reads the flags of a command that writes to a set, or plans to.
func runOptions(cmd *cli.Command, out *runPrinter) cluster.Options {
	o := cluster.Options{
		Adopt: cmd.Bool("adopt"), Force: cmd.Bool("force"), PruneFirst: cmd.Bool("prune-first"), NoPrune: !cmd.Bool("prune"), NoValidate: !cmd.Bool("validate"),
		AllowDeletes: allowedDeletes(cmd), NoHooks: cmd.Bool("no-hooks"), TrustStored: cmd.Bool("trust-stored"), RollbackOnFailure: cmd.Bool("rollback-on-failure"),
		Timeout: cmd.Duration("timeout"), Diff: out.diff || cmd.IsSet("expect"), Events: out.event,
	}
	if o.Wait = cmd.Bool("wait") || o.RollbackOnFailure && !cmd.IsSet("wait"); cmd.IsSet("history") {
		o.History = new(cmd.Int("history"))
	}
	return o
}

// converge applies, or for a diff and a dry run only plans.
func converge(ctx context.Context, cmd *cli.Command) (runs []*rollout.Run, err error) {
	if cmd.Bool("all") && cmd.IsSet("applyset") {
		return nil, problem.New("pipelines under one --applyset would prune each other").Hint("set applyset in each pipeline")
	} else if cmd.Bool("rollback-on-failure") && cmd.Int("history") == 0 {
		return nil, problem.New("--history 0 keeps no revision to roll back to").Hint("drop one of the two flags")
	}
	filter, err := object.ParseFilter(cmd.StringSlice("only"))
	if err != nil {
		return nil, err
	}
	err = withRendered(ctx, cmd, render.Apply, func(all []*command.Rendered) error {
		c := newConsole(cmd)
		var printers []*runPrinter
		for _, rendered := range all {
			r, out, err := newRun(cmd, c, rendered, filter)
			if err != nil {
				return err
			} else if len(filter) == 0 || len(r.Chosen(filter, r.Set.Namespace)) > 0 {
				runs, printers = append(runs, r), append(printers, out)
			}
		}
		if err := cmp.Or(filter.Check(), rollout.CheckSets(runs)); err != nil {
			return err
		} else if cmd.Bool("all") {
			return convergeAll(ctx, cmd, c, runs, printers)
		}
		return convergeOne(ctx, cmd, runs[0], printers[0])
	})
	return runs, err
}

func newRun(cmd *cli.Command, c *console, rendered *command.Rendered, filter object.Filter) (_ *rollout.Run, _ *runPrinter, err error) {
	r := &rollout.Run{Rendered: rendered}
	if r.Client, r.Set, err = connectTo(cmd, r.Destination); err != nil {
		return nil, nil, r.Blame(err)
	} else if r.Destination.NoPrune && cmd.IsSet("prune") && cmd.Bool("prune") {
		return nil, nil, problem.New("the Konfiguration does not prune, so --prune is refused").Hint("drop the flag, or set spec.prune")
	}
	out := newRunPrinter(c, r.Set, r.Label)
	r.Options = runOptions(cmd, out)
	if r.Options.Provenance = r.Record; len(filter) > 0 {
		r.Options.Only = func(o object.Object) bool { return filter.Chooses(o.ID(), r.Set.Namespace) }
	}
	return r, out, nil
}

func convergeOne(ctx context.Context, cmd *cli.Command, r *rollout.Run, out *runPrinter) error {
	if cmd.IsSet("expect") {
		r.Options.Expect = &cluster.Approval{Digest: strings.TrimSpace(cmd.String("expect"))}
	}
	if out.dryRun {
		r.Plan(ctx)
	} else {
		r.Apply(ctx)
	}
	if out.markdown {
		return out.printMarkdown([]*rollout.Run{r}, cmp.Or(r.Report, new(cluster.Report)).Approval.Digest, r.Err)
	}
	return out.finish(r.Report, r.Err)
}

func convergeAll(ctx context.Context, cmd *cli.Command, c *console, runs []*rollout.Run, printers []*runPrinter) error {
	// Unless it is a dry run, the apply tells all that the plan would.
	err := rollout.PlanAll(ctx, runs, !c.dryRun)
	if err == nil && cmd.IsSet("expect") {
		err = rollout.Approve(runs, strings.TrimSpace(cmd.String("expect")))
	}
	if err != nil || c.dryRun {
		c.dryRun = true
	} else {
		err = rollout.ApplyAll(ctx, runs)
	}
	if c.markdown {
		return c.printMarkdown(runs, rollout.Digest(runs), err)
	}
	return c.finishAll(runs, printers, err)
}
