package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/install"
	"github.com/bulkhead/bulkhead/agent/internal/remote"
	"github.com/bulkhead/bulkhead/agent/internal/rollout"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/text"
)

func rolloutCommand() *cli.Command {
	return &cli.Command{
		Name: "rollout", Usage: "install or upgrade many machines, over ssh",
		Description: `It shows every machine's plan, takes the control planes one at a time and then the workers,
and stops at the first failure. Run again, it goes on.

  bulkhead node rollout --hosts hosts.yaml --bundle cluster.bundle --key ops.pub --dry-run
  bulkhead node rollout --hosts hosts.yaml --bundle cluster.bundle --key ops.pub --images shop.bundle`,
		Flags: slices.Concat([]cli.Flag{&cli.StringFlag{Name: "hosts", TakesFile: true, Usage: "read the list of machines from `FILE`"}}, bundle.Flags(), []cli.Flag{
			imagesFlag(),
			&cli.BoolFlag{Name: "dry-run", Usage: "only show the plans, with their diffs"},
			&cli.UintFlag{Name: "batch", Usage: "change `N` workers at once", DefaultText: "a tenth of them, or 10 new ones"},
			&cli.StringFlag{Name: "ssh-config", TakesFile: true, Usage: "give ssh the config `FILE`, in place of your own"},
			&cli.StringSliceFlag{Name: "binary", TakesFile: true, Usage: "send `FILE` to the machines whose processor it is built for"},
			program.FormatFlag(), skipFlag(), timeoutFlag(),
		}, drainFlags()),
		Action: rollOut,
	}
}

func rollOut(ctx context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 0, 0); err != nil {
		return err
	} else if cmd.String("hosts") == "" || cmd.String("bundle") == "" {
		return cli.Exit(problem.New("%s needs the machines and their bundle", cmd.FullName()).Hint("pass --hosts FILE and --bundle FILE"), 2)
	}
	drain, err := readDrain(cmd)
	if err != nil {
		return err
	}
	r := &rollout.Rollout{
		Binaries: cmd.StringSlice("binary"), SSHConfig: cmd.String("ssh-config"), Admin: drain.Admin, Drain: drain.DrainOptions, NoDrain: drain.Off,
		Batch: int(cmd.Uint("batch")), Skip: cmd.StringSlice("skip"), Timeout: cmd.Duration("timeout"), DryRun: cmd.Bool("dry-run"),
		Notify:   func(line string) { program.Tell(cmd, text.OneLine(line)) },
		ShowPlan: func(plans []rollout.Outcome) { showPlans(cmd, plans) },
	}
	if r.PublicKey, err = bundle.TrustedKeys(cmd); err != nil {
		return err
	} else if r.Bundle, err = bundle.OpenTrusted(ctx, cmd, cmd.String("bundle")); err != nil {
		return err
	}
	defer r.Bundle.Close()
	if r.Bundle.Kind != bundle.ForNode {
		return problem.New("%s has an application, not a node", cmd.String("bundle")).Hint("pass it as --images")
	}
	r.Images, err = openImages(ctx, cmd)
	defer closeAll(r.Images)
	if err != nil {
		return err
	} else if r.Hosts, err = rollout.ReadHosts(cmd.String("hosts"), r.Bundle.Versions); err != nil {
		return err
	}

	outcomes, err := r.Run(ctx)
	if cmd.String("output") == "json" {
		return errors.Join(err, program.PrintJSON(cmd.Root().Writer, struct {
			Machines []rollout.Outcome `json:"machines"`
		}{append([]rollout.Outcome{}, outcomes...)}))
	} else if r.DryRun {
		return err
	}
	for _, o := range outcomes {
		say(cmd, "%s: %s", o.Host, summary(o.Result))
	}
	return err
}

// showPlans prints diffs only in a dry run, since they are much the same for every machine.
func showPlans(cmd *cli.Command, plans []rollout.Outcome) {
	if cmd.String("output") == "json" {
		return
	}
	for _, plan := range plans {
		role := "worker"
		if plan.ControlPlane {
			role = "control plane"
		}
		say(cmd, "%s, the %s %s: %s to make", plan.Host, role, plan.NodeName, count(plan.Changes))
		changes := slices.Clone(plan.Changes)
		for i := range changes {
			if !cmd.Bool("dry-run") {
				changes[i].Diff = ""
			}
		}
		showChanges(cmd, "  ", changes)
	}
}

// remoteCommand is what a rollout runs on each machine.
func remoteCommand() *cli.Command {
	return &cli.Command{
		Name: "remote", Hidden: true,
		Action: func(ctx context.Context, cmd *cli.Command) error {
			// This bypasses the program's own writers, which would interrupt a change when the connection drops.
			tell := func(line string) { fmt.Fprintln(os.Stderr, line) }
			job := &install.Job{Notify: tell, Report: func(change node.Change) { tell(describe(change)) }}
			return json.NewEncoder(cmd.Root().Writer).Encode(remote.Serve(ctx, cmd.Root().Reader, job))
		},
	}
}
