package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host"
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
  bulkhead apply --wait --timeout 10m`,
		Flags: slices.Concat(planFlags(), []cli.Flag{
			&cli.BoolFlag{Name: "dry-run", Usage: "show the plan, and write nothing"},
			&cli.BoolFlag{Name: "wait", Usage: "wait until every object is healthy, and prune only then"},
			timeoutFlag(),
		}, clusterFlags(), targetFlags()),
		Action: apply,
	}
}

// planFlags decide the plan, which apply and diff share.
func planFlags() []cli.Flag {
	return append(bundle.Flags(),
		&cli.BoolFlag{Name: "prune", Value: true, Usage: "delete the set's objects that have left the target; --prune=false keeps them"},
		&cli.BoolFlag{Name: "validate", Value: true, Usage: "have the server check every change before the first write; --validate=false skips that"},
		&cli.BoolFlag{Name: "adopt", Usage: "take objects over from another set, or from kubectl, Helm, Flux and the like"},
		&cli.BoolFlag{Name: "force", Usage: "recreate an object whose change is immutable"},
		&cli.BoolFlag{Name: "prune-first", Usage: "prune a Service or a webhook configuration before the apply, if it blocks the apply"},
		allowDeletesFlag("allow up to `N` deletes, even from an empty render, of over half of the set, or from another target"),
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

func planOptions(cmd *cli.Command, out *runPrinter) host.ApplyOptions {
	return host.ApplyOptions{
		Adopt: cmd.Bool("adopt"), Force: cmd.Bool("force"), PruneFirst: cmd.Bool("prune-first"),
		NoPrune: !cmd.Bool("prune"), NoValidate: !cmd.Bool("validate"),
		AllowDeletes: allowedDeletes(cmd), Events: out.event,
	}
}

// renderForCluster renders the target, and connects to where it is meant to go.
func renderForCluster(ctx context.Context, cmd *cli.Command) (*host.Rendering, *host.Cluster, host.Set, error) {
	r, err := renderTarget(ctx, cmd, true)
	if err != nil {
		return nil, nil, host.Set{}, err
	}
	cluster, set, err := connect(cmd, host.Settings{Target: r.Target, ApplySet: r.ApplySet, Namespace: r.Namespace, Context: r.Context})
	return r, cluster, set, err
}

func apply(ctx context.Context, cmd *cli.Command) error {
	rendering, cluster, set, err := renderForCluster(ctx, cmd)
	if err != nil {
		return err
	}
	out := newRunPrinter(cmd, set, cmd.Bool("dry-run"))
	options := planOptions(cmd, out)
	options.Wait, options.Timeout = cmd.Bool("wait"), cmd.Duration("timeout")
	if cmd.Bool("dry-run") {
		return out.finish(cluster.Plan(ctx, set, rendering, options))
	}
	return out.finish(cluster.Apply(ctx, set, rendering, options))
}
