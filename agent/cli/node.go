package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/config"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/agent/internal/install"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/text"
)

func configFlag() cli.Flag {
	return &cli.StringFlag{Name: "config", TakesFile: true, Usage: "read the AgentConfig from `FILE`"}
}

func factsFlag(usage string) cli.Flag {
	return &cli.StringFlag{Name: "facts", TakesFile: true, Usage: usage}
}

func skipFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "skip", Usage: "leave out the check `NAME`"}
}

func timeoutFlag() cli.Flag {
	return &cli.DurationFlag{Name: "timeout", Value: 3 * time.Minute, Usage: "give the kubelet `DURATION` to join"}
}

func imagesFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "images", TakesFile: true, Usage: "load and pin the images of the application's bundle `FILE`"}
}

func projectFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "pipeline", Aliases: []string{"p"}, OnlyOnce: true, Usage: "run the pipeline `NAME` of the target's plugins.toml"},
		&cli.StringFlag{Name: "root", TakesFile: true, Usage: "let plugins read `DIR`, in place of the inferred project root"},
	}
}

func nodeCommand() *cli.Command {
	// Three commands need no config, and accept one, so that one command line serves all.
	unused := func() []cli.Flag {
		return []cli.Flag{&cli.StringFlag{Name: "config", Hidden: true}, program.FormatFlag()}
	}
	return &cli.Command{
		Name: "node", Usage: "make machines Kubernetes workers and control planes",
		Commands: []*cli.Command{
			{
				Name: "check", Usage: "check that this machine can join, and change nothing",
				Description: "  bulkhead node check --config agent.json",
				Flags:       append(bundle.Flags(), imagesFlag(), configFlag(), skipFlag()), Action: checkNode,
			},
			{
				Name: "plan", Usage: "show what apply would change", ArgsUsage: "[TARGET]",
				Description: "A TARGET is a folder with a plugins.toml. With none, the default steps run.\n\n" +
					"  bulkhead node plan --config agent.json --bundle node.bundle --key ops.pub\n  bulkhead node plan --config agent.json --facts facts.json",
				Flags:  slices.Concat(bundle.Flags(), projectFlags(), []cli.Flag{imagesFlag(), configFlag(), program.FormatFlag(), factsFlag("plan for a bare machine with the facts in `FILE`")}),
				Action: withConfig(planNode),
			},
			{
				Name: "apply", Usage: "install, upgrade or repair the node, or else leave it as it was", ArgsUsage: "[TARGET]",
				Description: "  bulkhead node apply --config agent.json --bundle node.bundle --key ops.pub",
				Flags:       slices.Concat(bundle.Flags(), projectFlags(), []cli.Flag{imagesFlag(), configFlag(), program.FormatFlag(), skipFlag(), timeoutFlag()}, drainFlags()),
				Action: withConfig(func(ctx context.Context, cmd *cli.Command, job *install.Job, c node.Config) error {
					result, err := job.Apply(ctx, c)
					return finish(cmd, result, err)
				}),
			},
			rolloutCommand(), remoteCommand(),
			{
				Name: "load", Usage: "load the images of a coming upgrade, and change nothing else", ArgsUsage: "[TARGET]",
				Description: "Run it on every machine before the control plane is upgraded. A rollout does that itself.\n\n  bulkhead node load --config agent.json --bundle node.bundle --key ops.pub",
				Flags:       slices.Concat(bundle.Flags(), projectFlags(), []cli.Flag{imagesFlag(), configFlag(), program.FormatFlag()}),
				Action: withConfig(func(ctx context.Context, cmd *cli.Command, job *install.Job, c node.Config) error {
					result, err := job.Load(ctx, c)
					return finish(cmd, result, err)
				}),
			},
			{
				Name: "status", Usage: "show what is installed, its health and its drift",
				Description: "Exits 1 unless the node is healthy, and has not drifted.\n\n  bulkhead node status",
				Flags:       unused(), Action: showStatus,
			},
			{
				Name: "rollback", Usage: "return to the previous generation",
				Description: "It needs no config, no bundle and no token.\n\n  bulkhead node rollback",
				Flags:       slices.Concat(unused(), []cli.Flag{skipFlag(), timeoutFlag()}, drainFlags()),
				Action: func(ctx context.Context, cmd *cli.Command) (err error) {
					if err := program.WantArguments(cmd, 0, 0); err != nil {
						return err
					}
					job := newJob(cmd)
					if job.Drain, err = readDrain(cmd); err != nil {
						return err
					}
					result, err := job.Rollback(ctx)
					return finish(cmd, result, err)
				},
			},
			{
				Name: "reset", Usage: "stop the node, delete its data, and put back what was changed",
				Description: "  bulkhead node reset --dry-run\n  bulkhead node reset",
				Flags: append(unused(), &cli.BoolFlag{Name: "dry-run", Usage: "only show what would be done"},
					&cli.BoolFlag{Name: "destroy-cluster", Usage: "reset the last control plane, and so lose the cluster"}), Action: resetNode,
			},
			{
				Name: "snapshot", Usage: "save etcd's data and the control plane's keys, and print the folder",
				Description: "  bulkhead node snapshot", Action: saveSnapshot,
			},
			{
				Name: "restore", Usage: "return the cluster to a snapshot", ArgsUsage: "SNAPSHOT",
				Description: "All that the cluster has stored since is lost.\n\n  bulkhead node restore /var/backups/bulkhead/20270102T030405Z-v1.34.3",
				Flags:       []cli.Flag{program.FormatFlag(), timeoutFlag()}, Action: restoreSnapshot,
			},
			{
				Name: "pipeline", Usage: "print the default steps, for editing",
				Description: "  bulkhead node pipeline > plugins.toml",
				Action: func(_ context.Context, cmd *cli.Command) error {
					_, err := fmt.Fprint(cmd.Root().Writer, goals.DefaultPipeline)
					return err
				},
			},
			{
				Name: "facts", Usage: "print what the steps may know of this machine",
				Description: "  bulkhead node facts > facts.json",
				Action: func(_ context.Context, cmd *cli.Command) error {
					if err := install.NeedsLinux(); err != nil {
						return err
					}
					gathered, err := system.Facts()
					if err != nil {
						return err
					}
					return program.PrintJSON(cmd.Root().Writer, gathered)
				},
			},
		},
	}
}

func newJob(cmd *cli.Command) *install.Job {
	return &install.Job{
		ConfigFile: cmd.String("config"), Target: cmd.Args().First(), Pipeline: cmd.String("pipeline"), Root: cmd.String("root"),
		Skip: cmd.StringSlice("skip"), Timeout: cmd.Duration("timeout"),
		Notify: func(message string) { program.Tell(cmd, message) },
		Report: func(change node.Change) { program.Tell(cmd, describe(change)) },
	}
}

func readConfig(cmd *cli.Command, needs config.Needs, from *bundle.Bundle) (node.Config, error) {
	if cmd.String("config") == "" {
		return node.Config{}, cli.Exit(problem.New("%s needs the node's config", cmd.FullName()).Hint("pass --config agent.json"), 2)
	}
	var made bundle.Versions
	if from != nil {
		made = from.Versions
	}
	return config.Read(cmd.String("config"), needs, made)
}

// readFacts reads the file that --facts names. Without the flag, it returns nil.
func readFacts(cmd *cli.Command) (*node.Facts, error) {
	name := cmd.String("facts")
	if name == "" {
		return nil, nil
	}
	data, err := size.ReadFile(name, config.MaxSize)
	if err == nil {
		data, err = text.Decode(data)
	}
	var saved node.Facts
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err == nil && (saved.Hostname == "" || saved.Architecture == "") {
		err = errors.New("it has no hostname, or no architecture")
	}
	if err != nil {
		return nil, problem.New("--facts %s: %w", name, err).Hint("`bulkhead node facts` prints them, on the machine")
	}
	return &saved, nil
}

func withConfig(work func(context.Context, *cli.Command, *install.Job, node.Config) error) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) (err error) {
		if err := program.WantArguments(cmd, 0, 1); err != nil {
			return err
		}
		job := newJob(cmd)
		if job.Facts, err = readFacts(cmd); err != nil {
			return err
		}
		if name := cmd.String("bundle"); name != "" {
			if job.Bundle, err = bundle.OpenTrusted(ctx, cmd, name); err != nil {
				return err
			}
			defer job.Bundle.Close()
		} else if cmd.IsSet("key") && !cmd.IsSet("images") {
			return problem.New("--key verifies a bundle, and none is named, so this would download").Hint("pass --bundle FILE")
		}
		job.Images, err = openImages(ctx, cmd)
		defer closeAll(job.Images)
		if err != nil {
			return err
		} else if job.Drain, err = readDrain(cmd); err != nil {
			return err
		}
		needs := config.NeedsCredential
		if job.Facts != nil || cmd.Name == "load" {
			needs = config.NeedsCluster
		}
		c, err := readConfig(cmd, needs, job.Bundle)
		if err != nil {
			return err
		}
		return work(ctx, cmd, job, c)
	}
}

func checkNode(ctx context.Context, cmd *cli.Command) error {
	return withConfig(func(ctx context.Context, cmd *cli.Command, job *install.Job, c node.Config) error {
		results, err := job.Check(ctx, c)
		if err != nil {
			return err
		}
		return showChecks(cmd, results)
	})(ctx, cmd)
}

func planNode(ctx context.Context, cmd *cli.Command, job *install.Job, c node.Config) error {
	result, err := job.Plan(ctx, c)
	if err != nil {
		return err
	}
	return showPlan(cmd, result)
}

func resetNode(ctx context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 0, 0); err != nil {
		return err
	}
	result, err := newJob(cmd).Reset(ctx, cmd.Bool("dry-run"), cmd.Bool("destroy-cluster"))
	if err == nil && cmd.Bool("dry-run") {
		return showPlan(cmd, result)
	}
	return finish(cmd, result, err)
}

func saveSnapshot(ctx context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 0, 0); err != nil {
		return err
	}
	dir, err := newJob(cmd).Snapshot(ctx)
	if err == nil {
		say(cmd, "%s", dir)
	}
	return err
}

func restoreSnapshot(ctx context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 1, 1); err != nil {
		return err
	}
	result, err := newJob(cmd).Restore(ctx, cmd.Args().First())
	return finish(cmd, result, err)
}

// openImages opens the bundles of --images. On an error, it still returns the open ones, to be closed.
func openImages(ctx context.Context, cmd *cli.Command) (opened []*bundle.Bundle, _ error) {
	for _, name := range cmd.StringSlice("images") {
		b, err := bundle.OpenTrusted(ctx, cmd, name)
		if err != nil {
			return opened, err
		}
		opened = append(opened, b)
	}
	return opened, nil
}

func closeAll(bundles []*bundle.Bundle) {
	for _, b := range bundles {
		b.Close()
	}
}
