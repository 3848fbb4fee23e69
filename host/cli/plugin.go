package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/command/author"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/text"
)

func pluginCommand() *cli.Command {
	moduleFlag := func() cli.Flag {
		return &cli.StringFlag{Name: "module", TakesFile: true, Usage: "take the module from `FILE`, which another compiler made, and run no compiler"}
	}
	return &cli.Command{
		Name:  "plugin",
		Usage: "write, test, inspect and publish plugins",
		Commands: []*cli.Command{
			{
				Name: "new", Usage: "start a plugin in Go or Rust, with a test case", ArgsUsage: "DIR",
				Description: "  bulkhead plugin new team-label",
				Flags:       []cli.Flag{&cli.StringFlag{Name: "lang", Value: "go", Usage: "write it in `LANGUAGE`: go or rust"}},
				Action:      newPlugin,
			},
			{
				Name: "test", Usage: "run the cases under DIR/testdata in the sandbox", ArgsUsage: "[DIR]",
				Description: "  bulkhead plugin test team-label --update",
				Flags:       []cli.Flag{moduleFlag(), &cli.BoolFlag{Name: "update", Usage: "make what each case gives what is expected of it"}},
				Action:      testPlugin,
			},
			{
				Name: "build", Usage: "build a plugin reproducibly, with its descriptor", ArgsUsage: "[DIR]",
				Description: "  bulkhead plugin build team-label -o team-label.wasm",
				Flags:       []cli.Flag{moduleFlag(), &cli.StringFlag{Name: "output", Aliases: []string{"o"}, TakesFile: true, Usage: "write `FILE`", DefaultText: "DIR/NAME.wasm"}},
				Action:      buildPlugin,
			},
			inspectCommand(),
			listCommand(),
			pushCommand(),
		},
	}
}

func newPlugin(_ context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 1, 1); err != nil {
		return err
	}
	dir := cmd.Args().First()
	name, err := author.New(dir, cmd.String("lang"))
	if err == nil {
		program.Tell(cmd, fmt.Sprintf("wrote the plugin %s in %s\nnext: edit its %s, and try it with `bulkhead plugin test`", name, dir, map[string]string{"go": "main.go", "rust": "src/main.rs"}[cmd.String("lang")]))
	}
	return err
}

func built(ctx context.Context, cmd *cli.Command) (dir string, p *plugin.Plugin, err error) {
	if err := program.WantArguments(cmd, 0, 1); err != nil {
		return "", nil, err
	}
	dir = cmp.Or(cmd.Args().First(), ".")
	p, err = author.Build(ctx, dir, cmd.String("module"))
	return dir, p, err
}

func buildPlugin(ctx context.Context, cmd *cli.Command) error {
	dir, p, err := built(ctx, cmd)
	if err != nil {
		return err
	}
	module, err := p.Module.Bytes(ctx, func(text string) { program.Tell(cmd, text) })
	if err != nil {
		return err
	}
	output := cmp.Or(cmd.String("output"), filepath.Join(dir, p.Module.Name+".wasm"))
	if err := os.MkdirAll(filepath.Dir(output), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(output, module, 0o644); err != nil {
		return err
	}
	program.Tell(cmd, fmt.Sprintf("built %s  sha256:%s", output, p.Module.Digest))
	return nil
}

func testPlugin(ctx context.Context, cmd *cli.Command) error {
	dir, p, err := built(ctx, cmd)
	if err != nil {
		return err
	}
	verdicts, err := author.Test(ctx, dir, p, cmd.Bool("update"), func(message string) { program.Tell(cmd, message) })
	failed := 0
	for _, v := range verdicts {
		line := "ok       " + v.Case + "\n"
		if v.Updated {
			line = "updated  " + v.Case + "\n"
		} else if v.Diff != "" {
			line = "FAIL     " + v.Case + "\n" + v.Diff
			failed++
		}
		if v.Log != "" && v.Diff != "" {
			line += "it logged:\n" + v.Log + "\n"
		}
		fmt.Fprint(cmd.Root().Writer, text.Printable(line))
	}
	if err == nil && failed > 0 {
		err = problem.New("%d of %d cases failed", failed, len(verdicts)).Hint("if the new results are right, run again with --update")
	}
	return err
}

func pushCommand() *cli.Command {
	return &cli.Command{
		Name: "push", Usage: "publish a plugin in an OCI registry, with Docker's credentials", ArgsUsage: "FILE oci://REGISTRY/REPOSITORY:TAG",
		Description: "Prints the reference that pins what was pushed.\n\n" +
			"  bulkhead plugin push team-label.wasm oci://registry.example/acme/team-label:0.1.0 --key cosign.key",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "key", TakesFile: true, Usage: "sign it with the private key in `FILE`, whose password is in COSIGN_PASSWORD"},
			&cli.StringFlag{Name: "signature", TakesFile: true, Usage: "publish the signature in `FILE`, as cosign sign-blob wrote it"},
		},
		Action: pushPlugin,
	}
}

func pushPlugin(ctx context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 2, 2); err != nil {
		return err
	}
	pinned, err := author.Push(ctx, cmd.Args().First(), cmd.Args().Get(1), cmd.String("key"), cmd.String("signature"))
	if err == nil {
		_, err = fmt.Fprintln(cmd.Root().Writer, pinned)
	}
	return err
}
