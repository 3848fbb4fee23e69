package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/remote"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/size"
)

func pushCommand() *cli.Command {
	return &cli.Command{
		Name: "push", Usage: "publish a plugin in an OCI registry, with Docker's credentials", ArgsUsage: "FILE oci://REGISTRY/REPOSITORY:TAG",
		Description: "Prints the reference that pins what was pushed.\n\n" +
			"Example:\n  bulkhead plugin push team-label.wasm oci://registry.example/acme/team-label:0.1.0 --key cosign.key",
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
	name := cmd.Args().First()
	module, err := plugin.ReadModule(name)
	if err == nil {
		_, err = plugin.FromModule(name, module)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	signed, err := signatureFor(cmd, module)
	if err != nil {
		return err
	}
	pinned, err := remote.Push(ctx, cmd.Args().Get(1), module, signed)
	if err == nil {
		_, err = fmt.Fprintln(cmd.Root().Writer, pinned)
	}
	return err
}

func signatureFor(cmd *cli.Command, module []byte) (string, error) {
	key, file := cmd.String("key"), cmd.String("signature")
	if key != "" && file != "" {
		return "", errors.New("--key makes a signature and --signature gives one; use one of them")
	} else if key == "" && file == "" {
		return "", nil
	}
	data, err := size.ReadFile(key+file, signature.MaxKey)
	if err != nil {
		return "", fmt.Errorf("%s: %w", key+file, err)
	}
	if file != "" {
		signed, err := signature.Parse(data)
		if err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
		return signed, nil
	}
	signed, err := signature.Sign(data, []byte(os.Getenv(signature.PasswordVariable)), module)
	if err != nil {
		return "", fmt.Errorf("%s: %w\nhint: if the key has a password, put that in COSIGN_PASSWORD", key, err)
	}
	return signed, nil
}
