package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/agent/internal/pack"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/size"
)

func bundleCommand() *cli.Command {
	return &cli.Command{
		Name: "bundle", Usage: "carry a node or an application across an air gap, in one signed file",
		Commands: []*cli.Command{
			createCommand(),
			{
				Name: "verify", Usage: "check a bundle's signature, and every byte of it", ArgsUsage: "FILE",
				Description: "Example:\n  bulkhead bundle verify node.bundle --key ops.pub",
				Flags:       bundle.TrustFlags(),
				Action: withBundle(1, func(_ context.Context, cmd *cli.Command, _ *bundle.Bundle) error {
					if !cmd.IsSet("key") {
						say(cmd, "the bundle is whole; who made it was not checked")
					} else {
						say(cmd, "the bundle is whole, and was signed by that key")
					}
					return nil
				}),
			},
			{
				Name: "inspect", Usage: "show what a bundle says that it holds, without verifying it", ArgsUsage: "FILE",
				Description: "Example:\n  bulkhead bundle inspect node.bundle",
				Flags:       []cli.Flag{program.FormatFlag()}, Action: inspectBundle,
			},
			{
				Name: "push", Usage: "load a bundle's images into a registry", ArgsUsage: "FILE REGISTRY[/PATH]",
				Description: "Example:\n  bulkhead bundle push shop.bundle registry.internal --key ops.pub",
				Flags:       bundle.TrustFlags(),
				Action: withBundle(2, func(ctx context.Context, cmd *cli.Command, b *bundle.Bundle) error {
					return pack.Push(ctx, b, cmd.Args().Get(1), func(from, to string) { say(cmd, "%s  %s", from, to) })
				}),
			},
		},
	}
}

func withBundle(arguments int, work func(context.Context, *cli.Command, *bundle.Bundle) error) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		if err := program.WantArguments(cmd, arguments, arguments); err != nil {
			return err
		}
		b, err := bundle.OpenTrusted(ctx, cmd, cmd.Args().First())
		if err != nil {
			return err
		}
		defer b.Close()
		return work(ctx, cmd, b)
	}
}

func inspectBundle(_ context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 1, 1); err != nil {
		return err
	}
	b, err := bundle.Open(cmd.Args().First(), nil)
	if err != nil {
		return err
	}
	defer b.Close()
	if cmd.String("output") == "json" {
		return program.PrintJSON(cmd.Root().Writer, b.Manifest)
	}
	signed := "none"
	if b.Signed {
		signed = "present, and not checked"
	} else if b.KeyFile != "" {
		signed = "counts as none, since " + b.KeyFile + " holds the key that made it; replace that key"
	}
	say(cmd, "kind       %s, for %s", b.Kind, b.Architecture)
	say(cmd, "signature  %s", signed)
	if b.Target != "" {
		say(cmd, "project    %s, in %d files and folders, with %d downloads", b.Target, len(b.Project), len(b.Downloads))
	}
	for _, file := range b.Project {
		if file.Link != "" {
			say(cmd, "%-10s link %s to %s", "", file.Name, file.Link)
		} else if file.Digest != "" {
			say(cmd, "%-10s file %s", size.Bytes(file.Size), file.Name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(b.Artifacts)) {
		var total size.Bytes
		for _, file := range b.Artifacts[key] {
			total += size.Bytes(file.Size)
		}
		say(cmd, "%-10s %s", total, key)
	}
	return nil
}
