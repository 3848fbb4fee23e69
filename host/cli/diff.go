package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/command/review"
	"github.com/bulkhead/bulkhead/host/internal/command/rollout"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/terminal"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name:      "diff",
		Usage:     "show what apply would change and prune, or what changed since a revision",
		ArgsUsage: "[TARGET]",
		Description: `It makes the same plan as apply, and writes nothing. With --base it needs no cluster, and follows
Flux's and Argo CD's objects. Secrets are masked. It exits 0 with no difference, 1 with one, and 2 on an error
or if apply would refuse.

  bulkhead diff overlays/prod --applyset shop -n shop
  bulkhead diff clusters/prod --base origin/main...
  bulkhead diff --all --base origin/main... --policy ci/policy.toml -o markdown`,
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "base", Usage: "compare with the git revision `REV`; REV... is the commit at which HEAD left it"},
		}, clusterFlags("markdown", "html"), followFlags("with --base, also compare what they deliver; --follow=false does not"),
			planFlags(), renderFlags(), []cli.Flag{allowReadFlag(), failOnGapFlag()}),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			compare := diffWithCluster
			if cmd.IsSet("base") {
				compare = diffWithBase
			}
			switch differs, err := compare(ctx, cmd); {
			case err != nil:
				return cli.Exit(err, 2)
			case differs:
				return cli.Exit("", 1)
			}
			return nil
		},
	}
}

func allowReadFlag() cli.Flag {
	return &cli.StringSliceFlag{Category: projectFlags, Name: "allow-read", TakesFile: true, Usage: "with --base, let the change read `PATH` although git ignores it"}
}

func diffWithCluster(ctx context.Context, cmd *cli.Command) (differs bool, err error) {
	if cmd.String("output") == "html" {
		return false, problem.New("-o html goes with --base").Hint("use -o markdown for a plan")
	}
	runs, err := converge(ctx, cmd)
	return slices.ContainsFunc(runs, (*rollout.Run).Differs), err
}

func diffWithBase(ctx context.Context, cmd *cli.Command) (differs bool, err error) {
	switch {
	case cmd.String("base") == "":
		return false, problem.New("--base is empty").Hint("name a revision, such as origin/main")
	case cmd.Bool("decrypt"):
		return false, problem.New("--base never decrypts").Hint("drop --decrypt")
	case cmd.IsSet("bundle") || cmd.IsSet("konfiguration") || cmd.Args().First() == "-" || cmd.IsSet("repo") || strings.Contains(cmd.Args().First(), "://"):
		return false, errors.New("--base compares files in a git checkout, not a bundle, a Konfiguration, a remote chart or standard input")
	}
	options, err := targetOptions(cmd)
	if err != nil {
		return false, err
	}
	only, err := object.ParseFilter(cmd.StringSlice("only"))
	if err != nil {
		return false, err
	}
	r, err := review.Compare(ctx, cmd.Args().First(), cmd.String("base"), options, only)
	if r == nil {
		return false, err
	}
	for _, p := range r.Pipelines {
		showRemarks(cmd, p.Label(), p.Logs, p.Findings, p.Error != "")
	}
	return r.Differs(), cmp.Or(printReview(cmd, r), err, checkGaps(cmd, len(r.Gaps)))
}

func printReview(cmd *cli.Command, r *review.Review) (err error) {
	switch stdout := cmd.Root().Writer; cmd.String("output") {
	case "json":
		return program.PrintJSON(stdout, r)
	case "markdown":
		_, err = io.WriteString(stdout, r.Markdown())
	case "html":
		err = r.HTML(stdout)
	default:
		for _, assumed := range r.Assumed {
			program.Tell(cmd, "assumed: "+assumed)
		}
		_, err = fmt.Fprint(stdout, r.Text(terminal.StyleFor(stdout)))
		program.Tell(cmd, r.Summary())
	}
	return err
}
