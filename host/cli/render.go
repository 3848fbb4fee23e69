package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/host/internal/only"
	"github.com/bulkhead/bulkhead/internal/program"
)

func renderCommand() *cli.Command {
	return &cli.Command{
		Name:      "render",
		Usage:     "print the objects of a target",
		ArgsUsage: "[TARGET...]",
		Description: `A TARGET is a folder with a plugins.toml, a kustomization, a jsonnet file, a YAML or
JSON file or folder, or - for standard input. The default is the current folder.

Examples:
  bulkhead render overlays/prod
  bulkhead render -J vendor -V env=prod main.jsonnet
  bulkhead render apps/* --output-dir out
  bulkhead render --all --var tag=v1.4.2 --output-dir out`,
		Flags: append(renderFlags(),
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: "yaml", Usage: "print `FORMAT`: yaml, or json for one List"},
			&cli.StringFlag{Name: "output-dir", TakesFile: true, Usage: "write to `DIR`: a folder for each target, and a file for each object"},
		),
		Action: render,
	}
}

func render(ctx context.Context, cmd *cli.Command) error {
	encode := (*host.Rendering).YAML
	switch format := cmd.String("output"); format {
	case "yaml":
	case "json":
		encode = (*host.Rendering).JSON
	default:
		return fmt.Errorf("-o is yaml or json, not %q\nhint: to write files, use --output-dir", format)
	}
	filter, err := only.Parse(cmd.StringSlice("only"))
	switch toFolder := cmd.String("output-dir") != ""; {
	case err != nil:
		return err
	case toFolder && cmd.Bool("decrypt"):
		return errors.New("what is decrypted is never written to a folder\nhint: drop --decrypt, or --output-dir")
	case toFolder && len(filter) > 0:
		return errors.New("--only would remove the other objects' files from --output-dir\nhint: print to standard output instead")
	case toFolder && cmd.Bool("all"):
		return renderAllToFolder(ctx, cmd)
	case toFolder:
		return renderToFolder(ctx, cmd)
	case cmd.NArg() > 1:
		return errors.New("several targets cannot share standard output\nhint: add --output-dir DIR")
	}

	all, err := renderTarget(ctx, cmd, false)
	if err != nil {
		return err
	}
	rendering := new(host.Rendering)
	for _, r := range all {
		rendering.Objects = append(rendering.Objects, r.chosen(filter, r.Namespace)...)
	}
	if err := filter.Check(); err != nil {
		return err
	}
	if cmd.Bool("all") {
		program.Tell(cmd, fmt.Sprintf("pipelines: %d, objects: %d", len(all), len(rendering.Objects)))
	}
	encoded, err := encode(rendering)
	if err != nil {
		return err
	}
	_, err = cmd.Root().Writer.Write(encoded)
	return err
}
