package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/agent/internal/config"

	"github.com/bulkhead/bulkhead/internal/images"
	"github.com/bulkhead/bulkhead/internal/renderflags"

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

  bulkhead bundle create --config agent.json --arch arm64 --key ops.key -o node.bundle
  bulkhead bundle create overlays/prod --key ops.key -o shop.bundle`,
		Flags: append(slices.Concat(projectFlags(), applicationFlags()), configFlag(),
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, TakesFile: true, Usage: "write the bundle to `FILE`"},
			&cli.StringFlag{Name: "key", TakesFile: true, Usage: "sign it with the private key in `FILE`"},
			&cli.StringFlag{Name: "split", Usage: "write it in parts of `SIZE`: FILE.000, FILE.001 and so on"},
			&cli.StringFlag{Name: "name", Usage: "call it `NAME`, which inspect shows"},
			&cli.StringSliceFlag{Name: "arch", Usage: "gather programs and images for `ARCH`, or for several with commas", DefaultText: runtime.GOARCH},
			factsFlag("for a node: run the steps with the facts in `FILE`"),
		),
		Action: createBundle,

		DisableSliceFlagSeparator: true, // a comma is part of a value
	}
}

func applicationFlags() []cli.Flag {
	const category = "For an application"
	return slices.Concat([]cli.Flag{
		&cli.StringSliceFlag{Category: category, Name: "image", Usage: "add the image `REFERENCE`, or with REFERENCE=FILE take it from an archive or an OCI layout"},
		&cli.StringSliceFlag{Category: category, Name: "skip-image", Usage: "leave out the images that match `PATTERN`, in which * stands for any text"},
		&cli.BoolFlag{Category: category, Name: "list-images", Usage: "only print the images that it would hold, each with an object that names it"},
		&cli.StringSliceFlag{Category: category, Name: "var", Usage: "fill a variable of plugins.toml: `NAME=VALUE`, or NAME to read the environment"},
		&cli.StringFlag{Category: category, Name: "cluster-name", Usage: "render for the cluster `NAME`, if the pipeline names none"},
		&cli.StringFlag{Category: category, Name: "namespace", Aliases: []string{"n"}, Usage: "render charts for a set in `NAMESPACE`"},
	}, renderflags.Engines(), renderflags.Chart())
}

func createBundle(ctx context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 0, 1); err != nil {
		return err
	}
	if cmd.Bool("list-images") && cmd.IsSet("config") {
		return problem.New("--list-images is for an application").Hint("`bulkhead node plan` shows a node's images")
	} else if cmd.Bool("list-images") {
		_, err := packApplication(ctx, cmd, "", nil)
		return err
	} else if !cmd.IsSet("output") {
		return cli.Exit(problem.New("%s needs a file to write", cmd.FullName()).Hint("pass -o FILE"), 2)
	}
	sign, err := signer(cmd)
	if err != nil {
		return err
	}
	output, err := openOutput(cmd.String("output"), cmd.String("key"), cmd.String("split"))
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
	manifest.Name = cmp.Or(cmd.String("name"), manifest.Name)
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

// architectures returns the values of --arch, or the given default.
func architectures(cmd *cli.Command, otherwise string) ([]string, error) {
	all := strings.Split(cmp.Or(strings.Join(cmd.StringSlice("arch"), ","), otherwise), ",")
	for _, arch := range all {
		if !slices.Contains([]string{"amd64", "arm64", "ppc64le", "s390x"}, arch) {
			return nil, fmt.Errorf("--arch is amd64, arm64, ppc64le or s390x, not %q", arch)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all))), nil
}

func packNode(ctx context.Context, cmd *cli.Command, into store.Store) (m bundle.Manifest, err error) {
	if cmd.IsSet("image") || cmd.IsSet("skip-image") {
		return m, problem.New("a node's images are its config's").Hint("list them under Images")
	}
	for _, flag := range applicationFlags() {
		if flag.IsSet() {
			return m, problem.New("--%s is for an application", flag.Names()[0]).Hint("for a node, set it in the pipeline's plugins.toml")
		}
	}
	c, err := readConfig(cmd, config.NeedsCluster, nil)
	if err != nil {
		return m, err
	}
	job := newJob(cmd)
	if job.Facts, err = readFacts(cmd); err != nil {
		return m, err
	}
	job.Facts = cmp.Or(job.Facts, &node.Facts{Hostname: "node", Architecture: runtime.GOARCH})
	all, err := architectures(cmd, job.Facts.Architecture)
	if err != nil {
		return m, err
	}
	return job.Pack(ctx, c, all, into)
}

func packApplication(ctx context.Context, cmd *cli.Command, into store.Store, by *signature.Signer) (m bundle.Manifest, err error) {
	notify := func(message string) { program.Tell(cmd, message) }
	chosen := pack.Images{Without: cmd.StringSlice("skip-image"), Archives: map[string][]string{}}
	if chosen.Architectures, err = architectures(cmd, runtime.GOARCH); err != nil {
		return m, err
	} else if cmd.Bool("list-images") {
		chosen.List = func(image images.Image) { say(cmd, "%s  %s", image.Reference, image.Object) }
	}
	for _, written := range cmd.StringSlice("image") {
		reference, archive, _ := strings.Cut(written, "=")
		chosen.Archives[reference] = slices.DeleteFunc(append(chosen.Archives[reference], archive), func(name string) bool { return name == "" })
	}
	options := host.Options{Root: cmd.String("root"), Pipeline: cmd.String("pipeline"), ClusterName: cmd.String("cluster-name"), Namespace: cmd.String("namespace"), Notify: notify}
	if options.Flags, err = renderflags.Read(cmd); err != nil {
		return m, err
	} else if options.Vars, err = program.Variables(cmd, "var"); err != nil {
		return m, err
	}
	return pack.Application(ctx, cmd.Args().First(), options, chosen, &gather.Gatherer{Into: into, Notify: notify}, by)
}
