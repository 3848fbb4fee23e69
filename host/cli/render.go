package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host"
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
  bulkhead render apps/* --output-dir out`,
		Flags: append(targetFlags(),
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
	if cmd.String("output-dir") != "" {
		return renderToFolder(ctx, cmd)
	}
	if cmd.NArg() > 1 {
		return errors.New("several targets cannot share standard output\nhint: add --output-dir DIR")
	}

	rendering, err := renderTarget(ctx, cmd, false)
	if err != nil {
		return err
	}
	encoded, err := encode(rendering)
	if err != nil {
		return err
	}
	_, err = cmd.Root().Writer.Write(encoded)
	return err
}
