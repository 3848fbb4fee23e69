package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/text"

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
				Description: "  bulkhead bundle verify node.bundle --key ops.pub",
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
				Description: "  bulkhead bundle inspect node.bundle",
				Flags:       []cli.Flag{program.FormatFlag()}, Action: inspectBundle,
			},
			{
				Name: "push", Usage: "load a bundle's images into a registry", ArgsUsage: "FILE REGISTRY[/PATH]",
				Description: "  bulkhead bundle push shop.bundle registry.internal --key ops.pub",
				Flags: append(bundle.TrustFlags(),
					&cli.StringFlag{Name: "ca-file", TakesFile: true, Usage: "also trust the certificates in `FILE`"},
					&cli.BoolFlag{Name: "plain-http", Usage: "reach the registry without TLS"},
					&cli.BoolFlag{Name: "by-registry", Usage: "put each image under the name of its own registry, as in PATH/quay.io/team/web"},
					&cli.BoolFlag{Name: "replace", Usage: "take a tag from an image that is not known to be a version of the same"},
				),
				Action: withBundle(2, pushBundle),
			},
		},
	}
}

func pushBundle(ctx context.Context, cmd *cli.Command, b *bundle.Bundle) (err error) {
	site := pack.Site{Prefix: cmd.Args().Get(1), ByRegistry: cmd.Bool("by-registry"), Replace: cmd.Bool("replace"), PlainHTTP: cmd.Bool("plain-http")}
	if cmd.IsSet("ca-file") {
		if site.CA, err = size.ReadFile(cmd.String("ca-file"), size.MiB); err == nil {
			site.CA, err = text.Decode(site.CA)
		}
		if err != nil {
			return fmt.Errorf("--ca-file: %w", err)
		}
	}
	for _, reference := range b.LeftOut {
		program.Tell(cmd, "warning: the bundle's maker has left out "+text.OneLine(reference))
	}
	return pack.Push(ctx, b, site, func(from, to string) { say(cmd, "%s  %s", from, to) })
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
		b.Flags = b.Flags.Masked()
		return program.PrintJSON(cmd.Root().Writer, b.Manifest)
	}
	signed := "none"
	if b.Signed {
		signed = "present, and not checked"
	} else if b.KeyFile != "" {
		signed = "counts as none, since " + b.KeyFile + " holds the key that made it; replace that key"
	}
	v := b.Versions
	if v.Assumed {
		v = bundle.Versions{}
	}
	flags, _ := json.Marshal(b.Flags.Masked()) // it is plain data
	for _, fact := range [][2]string{
		{"name", b.Name}, {"kind", fmt.Sprintf("%s, for %s", b.Kind, strings.Join(b.Architectures(), " and "))}, {"revision", b.Revision}, {"made by", b.MadeBy},
		{"kubernetes", v.Kubernetes}, {"containerd", v.Containerd}, {"runc", v.Runc}, {"cni", v.CNI},
		{"flags", strings.TrimSuffix(string(flags[1:]), "}")}, {"namespace", b.Namespace}, {"cluster", b.ClusterName},
	} {
		if fact[1] != "" {
			say(cmd, "%-10s %s", fact[0], fact[1])
		}
	}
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
	for _, architecture := range b.Architectures() {
		artifacts, suffix := b.For(architecture), ""
		if b.Others != nil {
			suffix = ", for " + architecture
		}
		for _, key := range slices.Sorted(maps.Keys(artifacts)) {
			var total size.Bytes
			for _, file := range artifacts[key] {
				total += size.Bytes(file.Size)
			}
			say(cmd, "%-10s %s%s", total, key, suffix)
		}
	}
	for _, reference := range b.LeftOut {
		say(cmd, "%-10s image %s", "left out", reference)
	}
	return nil
}
