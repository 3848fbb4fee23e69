package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/internal/bundle"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/command/outdir"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
)

func renderCommand() *cli.Command {
	return &cli.Command{
		Name:      "render",
		Usage:     "print the objects of a target",
		ArgsUsage: "[TARGET...]",
		Description: `A TARGET is a folder with a plugins.toml, a kustomization, a kpt package, a jsonnet file, a chart,
a YAML or JSON file or folder, or - for standard input. The default is the current folder.

  bulkhead render overlays/prod
  bulkhead render -J vendor -V env=prod main.jsonnet
  bulkhead render charts/web -f prod.yaml --set replicas=3
  bulkhead render apps/* --output-dir out
  bulkhead render --all --var tag=v1.4.2 --output-dir out`,
		Flags: append(slices.Concat(renderFlags(), program.Grouped(bundleFlags, bundle.Flags()...), followFlags("also print what they deliver")), failOnGapFlag(),
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: "yaml", Usage: "print `FORMAT`: yaml, or json for one List"},
			&cli.StringFlag{Name: "namespace", Aliases: []string{"n"}, Usage: "render charts for a set in `NAMESPACE`"},
			&cli.StringFlag{Name: "output-dir", TakesFile: true, Usage: "write to `DIR`: a folder for each target, and a file for each object"},
		),
		Action: printTarget,
	}
}

func printTarget(ctx context.Context, cmd *cli.Command) error {
	encode := map[string]func([]object.Object) ([]byte, error){"yaml": object.PrintYAML, "json": object.PrintList}[cmd.String("output")]
	if encode == nil {
		return problem.New("-o is yaml or json, not %q", cmd.String("output")).Hint("to write files, use --output-dir")
	}
	filter, err := object.ParseFilter(cmd.StringSlice("only"))
	switch toFolder := cmd.String("output-dir") != ""; {
	case err != nil:
		return err
	case toFolder && cmd.Bool("decrypt"):
		return problem.New("what is decrypted is never written to a folder").Hint("drop --decrypt, or --output-dir")
	case toFolder && cmd.Bool("follow"):
		return problem.New("delivered objects may be for several clusters, so their files in --output-dir could clash").Hint("print to standard output instead")
	case toFolder && len(filter) > 0:
		return problem.New("--only would remove the other objects' files from --output-dir").Hint("print to standard output instead")
	case toFolder && cmd.IsSet("bundle"):
		return problem.New("a bundle's objects are only printed").Hint("drop --output-dir")
	case toFolder && cmd.Bool("all"):
		return renderAllToFolder(ctx, cmd)
	case toFolder:
		return renderToFolder(ctx, cmd)
	case cmd.NArg() > 1:
		return problem.New("several targets cannot share standard output").Hint("add --output-dir DIR")
	}

	all, err := renderTarget(ctx, cmd, render.Print)
	if err != nil {
		return err
	}
	var objects []object.Object
	gaps := 0
	for _, r := range all {
		objects = append(objects, r.Chosen(filter, r.Destination.Namespace)...)
		for _, d := range r.Deliveries {
			gaps += len(d.Gaps)
		}
	}
	if err := cmp.Or(filter.Check(), checkGaps(cmd, gaps)); err != nil {
		return err
	}
	if cmd.Bool("all") {
		program.Tell(cmd, fmt.Sprintf("pipelines: %d, objects: %d", len(all), len(objects)))
	}
	encoded, err := encode(objects)
	if err != nil {
		return err
	}
	_, err = cmd.Root().Writer.Write(encoded)
	return err
}

// renderToFolder renders every target, side by side, and reports every failure.
// The folder of a target that fails is left as it was.
func renderToFolder(ctx context.Context, cmd *cli.Command) error {
	targets := cmd.Args().Slice()
	if len(targets) == 0 {
		targets = []string{"."}
	}
	folders, err := outdir.Folders(cmd.String("output-dir"), targets)
	if err != nil {
		return err
	}
	options, err := commandOptions(cmd)
	if err != nil {
		return err
	}
	options.Grants.Decrypt = false
	var runtime render.Runtime
	defer runtime.Close()
	failures := make([]error, len(targets))
	command.Each(targets, func(i int, target string) {
		options := options
		options.Notify = func(message string) { program.Tell(cmd, target+": "+message) }
		rendered, err := options.Render(ctx, &runtime, target, render.Write)
		for _, r := range rendered {
			showRemarks(cmd, target+": ", r.Logs, r.Findings, r.Err != nil)
			err = errors.Join(err, saveTrace(cmd, target, r))
		}
		if err == nil {
			err = outdir.WriteResult(ctx, folders[i], rendered[0].Result, cmd.String("output"))
		}
		if err != nil {
			failures[i] = fmt.Errorf("%s: %w", target, err)
		}
	})
	return cmp.Or(context.Cause(ctx), command.JoinFailures(failures, "targets failed"))
}

func renderAllToFolder(ctx context.Context, cmd *cli.Command) error {
	all, err := renderTarget(ctx, cmd, render.Write)
	if err != nil {
		return err
	}
	objects, err := outdir.WritePipelines(ctx, cmd.String("output-dir"), all, cmd.String("output"))
	if err == nil {
		program.Tell(cmd, fmt.Sprintf("pipelines: %d, objects: %d", len(all), objects))
	}
	return err
}
