package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/command/krm"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/size"
)

func fnCommand() *cli.Command {
	return &cli.Command{
		Name:      "fn",
		Usage:     "run as a KRM function, under kpt or kustomize",
		ArgsUsage: "[PLUGIN]",
		Description: `Reads a ResourceList on standard input, and writes one. PLUGIN is a name, a .wasm file or
a pinned oci:// reference. Without --role it replaces the items only if it returns some of
them. With no PLUGIN, a pipeline of the package's plugins.toml runs.

  exec: bulkhead fn -p prod
  exec: bulkhead fn policy.wasm --read policies
  exec: bulkhead fn jsonnet --role generate`,
		Flags: slices.Concat([]cli.Flag{
			pipelineFlag(), rootFlag(), noCacheFlag(), clusterNameFlag(), namespacesFlag(), varFlag(),
			&cli.StringFlag{Name: "manifest", TakesFile: true, Usage: "use `FILE` in place of plugins.toml, named from the package's folder"},
			&cli.StringFlag{Name: "dir", TakesFile: true, Usage: "take `DIR` as the package's folder, where the caller does not tell"},
			&cli.StringFlag{Name: "role", Usage: "run PLUGIN in the `ROLE` generate, transform, expand or validate"},
			&cli.StringFlag{Name: "input", Usage: "give PLUGIN its input as `FORMAT`: json, or yaml with its comments"},
			&cli.StringFlag{Name: "judge", Usage: "judge PLUGIN by `WHAT`: results, or exit-status alone"},
			&cli.StringSliceFlag{Name: "read", TakesFile: true, Usage: "let PLUGIN read `PATH`"},
		}, limitFlags()),
		Metadata: map[string]any{program.WithoutArguments: program.Offer(hasInput)},
		Action:   runFunction,
	}
}

// hasInput is true for the older kustomize, which can give a function no
// arguments, and not for a person or a script that only wants the help.
func hasInput(root *cli.Command) bool {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	input := bufio.NewReader(root.Reader)
	root.Reader = input
	_, err := input.Peek(1)
	return err == nil
}

func runFunction(ctx context.Context, cmd *cli.Command) error {
	if cmd.NArg() > 1 {
		return problem.New("fn takes one plugin, and got %d", cmd.NArg()).Hint("list them as steps of a pipeline in plugins.toml")
	}
	target, err := commandOptions(cmd)
	if err != nil {
		return err
	}
	options := krm.Options{
		Function: render.Function{Plugin: cmd.Args().First(), Role: abi.Role(cmd.String("role")), Pipeline: target.Pipeline(), Manifest: cmd.String("manifest"), Vars: target.Source.Vars},
		Target:   target,
		Dir:      cmd.String("dir"),
		// kpt copies standard error into the Kptfile, which a second render must not change.
		Quiet: !term.IsTerminal(int(os.Stderr.Fd())),
	}
	options.Input, options.Judge = abi.Format(cmd.String("input")), abi.Judge(cmd.String("judge"))
	if cmd.IsSet("read") {
		options.Read = cmd.StringSlice("read")
	}

	// A read of a terminal cannot be cancelled, so it gets a pipe that can.
	stdin, feed := io.Pipe()
	go func() {
		_, err := io.Copy(feed, cmd.Root().Reader)
		feed.CloseWithError(err)
	}()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(context.Cause(ctx)) })()
	input, err := size.ReadAll(stdin, 0, files.MaxFile)
	if err != nil {
		return fmt.Errorf("standard input: %w", err)
	}

	output, failure := krm.Run(ctx, input, options)
	if _, err := cmd.Root().Writer.Write(output); err != nil {
		return err
	}
	return failure
}
