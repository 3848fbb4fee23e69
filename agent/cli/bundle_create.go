package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/agent/internal/pack"
	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
	"github.com/bulkhead/bulkhead/internal/text"
)

func createCommand() *cli.Command {
	return &cli.Command{
		Name: "create", Usage: "gather all that a node or an application needs", ArgsUsage: "[TARGET]",
		Description: `With --config, the bundle is a node's, and TARGET is its pipeline, if not the default one.
Without, it is TARGET's, for "bulkhead apply --bundle". The key's password is in COSIGN_PASSWORD.

Examples:
  bulkhead bundle create --config agent.json --arch arm64 --key ops.key -o node.bundle
  bulkhead bundle create overlays/prod --key ops.key -o shop.bundle`,
		Flags: append(projectFlags(), configFlag(),
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Required: true, TakesFile: true, Usage: "write the bundle to `FILE`"},
			&cli.StringFlag{Name: "key", TakesFile: true, Usage: "sign it with the private key in `FILE`"},
			&cli.StringFlag{Name: "arch", Usage: "gather programs and images for `ARCH`", DefaultText: runtime.GOARCH},
			factsFlag("for a node: run the steps with the facts in `FILE`"),
			&cli.StringSliceFlag{Name: "image", Usage: "for an application: add the image `REFERENCE`, or with REFERENCE=FILE take it from an archive"},
			&cli.StringSliceFlag{Name: "var", Usage: "for an application: fill a variable of the manifest, `NAME=VALUE`, which the bundle keeps"},
			&cli.StringSliceFlag{Name: "skip-image", Usage: "for an application: leave out the image `REFERENCE`"},
		),
		Action: createBundle,

		DisableSliceFlagSeparator: true, // a comma is part of a value
	}
}

func createBundle(ctx context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 0, 1); err != nil {
		return err
	}
	sign, err := signer(cmd)
	if err != nil {
		return err
	}
	output, err := openOutput(cmd.String("output"), cmd.String("key"))
	if err != nil {
		return err
	}
	defer output.close()
	var by *signature.Signer
	if cmd.IsSet("key") {
		by = new(signature.Signer)
		if by.Signature, err = sign(by.Data); err != nil {
			return err
		}
	}
	var manifest bundle.Manifest
	if cmd.IsSet("config") {
		manifest, err = packNode(ctx, cmd, output.scratch)
	} else {
		manifest, err = packApplication(ctx, cmd, output.scratch, by)
	}
	if err == nil && by != nil {
		err = refuseKey(manifest, *by, output.scratch)
	}
	if err != nil {
		return err
	}
	progress, done := bundle.ShowProgress(cmd.Root().ErrWriter, "write")
	err = output.write(func(w io.Writer) error { return bundle.Write(ctx, w, manifest, output.scratch, sign, progress) })
	if done(); err == nil && by == nil {
		program.Tell(cmd, "warning: the bundle is not signed, so it can be used only with --insecure-skip-signature")
	}
	return err
}

func refuseKey(manifest bundle.Manifest, by signature.Signer, from store.Store) error {
	names, err := manifest.FilesWithKey(by, from.Copy)
	if err == nil && names != nil {
		err = problem.New("the bundle would hold the key that signs it, since it needs %s", text.OneLine(names[0])).Hint("sign with a key that is kept outside the project")
	}
	return err
}

// signer tries the key at once, so that a wrong password does not wait for the downloads.
func signer(cmd *cli.Command) (func([]byte) (string, error), error) {
	if !cmd.IsSet("key") {
		return func([]byte) (string, error) { return "", nil }, nil
	}
	key, err := size.ReadFile(cmd.String("key"), signature.MaxKey)
	sign := func(manifest []byte) (string, error) {
		return signature.Sign(key, []byte(os.Getenv(signature.PasswordVariable)), manifest)
	}
	if err == nil {
		_, err = sign(nil)
	}
	if err != nil {
		return nil, problem.New("--key %s: %w", cmd.String("key"), err).Hint("give a private key, and its password in COSIGN_PASSWORD")
	}
	return sign, nil
}

func architecture(cmd *cli.Command) (string, error) {
	switch arch := cmp.Or(cmd.String("arch"), runtime.GOARCH); arch {
	case "amd64", "arm64", "ppc64le", "s390x":
		return arch, nil
	default:
		return "", fmt.Errorf("--arch is amd64, arm64, ppc64le or s390x, not %q", arch)
	}
}

func packNode(ctx context.Context, cmd *cli.Command, into store.Store) (m bundle.Manifest, err error) {
	if cmd.IsSet("image") || cmd.IsSet("skip-image") {
		return m, problem.New("a node's images are its config's").Hint("list them under Images")
	}
	c, err := readConfig(cmd, false)
	if err != nil {
		return m, err
	}
	job := newJob(cmd)
	if job.Facts, err = readFacts(cmd); err != nil {
		return m, err
	}
	if job.Facts == nil || cmd.IsSet("arch") {
		job.Facts = cmp.Or(job.Facts, &node.Facts{Hostname: "node"})
		if job.Facts.Architecture, err = architecture(cmd); err != nil {
			return m, err
		}
	}
	return job.Pack(ctx, c, into)
}

func packApplication(ctx context.Context, cmd *cli.Command, into store.Store, by *signature.Signer) (m bundle.Manifest, err error) {
	notify := func(message string) { program.Tell(cmd, message) }
	gatherer := &gather.Gatherer{Into: into, Notify: notify}
	if gatherer.Architecture, err = architecture(cmd); err != nil {
		return m, err
	}
	images := pack.Images{Without: cmd.StringSlice("skip-image"), Archives: map[string]string{}}
	for _, written := range cmd.StringSlice("image") {
		reference, archive, _ := strings.Cut(written, "=")
		images.Archives[reference] = archive
	}
	options := host.Options{Root: cmd.String("root"), Pipeline: cmd.String("pipeline"), Notify: notify}
	if options.Vars, err = program.Variables(cmd, "var"); err != nil {
		return m, err
	}
	return pack.Application(ctx, cmd.Args().First(), options, images, gatherer, by)
}
