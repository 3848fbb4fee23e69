package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/command/pinning"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/store"
	"github.com/bulkhead/bulkhead/internal/text"
)

func lockCommand() *cli.Command {
	return &cli.Command{
		Name:      "lock",
		Usage:     "pin a target's remote plugins and inputs in plugins.lock, and download them",
		ArgsUsage: "[TARGET]",
		Description: `Runs every pipeline of the target, to find the bases, files and charts that it fetches.
What is pinned stays as it is, until its source is edited or it is updated.

  bulkhead lock
  bulkhead lock overlays/prod
  bulkhead lock --update policy --update https://charts.example.com
  bulkhead lock --check`,
		Flags: append(slices.DeleteFunc(append(targetFlags(), followFlags("also pin the sources of what they deliver")...), func(flag cli.Flag) bool {
			return slices.Contains([]string{"pipeline", "no-cache", "konfiguration"}, flag.Names()[0])
		}),
			&cli.StringSliceFlag{Name: "update", Usage: "pin anew the plugin of a `NAME`, or the inputs under a URL"},
			&cli.BoolFlag{Name: "update-all", Usage: "pin everything anew"},
			&cli.BoolFlag{Name: "check", Usage: "fail if the lock file does not match the target, or a source has changed, and leave it as it is"},
			&cli.BoolFlag{Name: "offline", Usage: "with --check, do not ask the sources"},
		),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			update, all, check := cmd.StringSlice("update"), cmd.Bool("update-all"), cmd.Bool("check")
			if check && (all || len(update) > 0) || cmd.Bool("offline") && !check {
				return errors.New("--check cannot update, and --offline goes only with --check")
			}
			return withPins(ctx, cmd, func(t *pinning.Target) ([]pinning.Change, error) {
				if check {
					return t.Check(ctx, cmd.Bool("offline"))
				}
				return t.Lock(ctx, update, all)
			})
		},
	}
}

func pullCommand() *cli.Command {
	return &cli.Command{
		Name:      "pull",
		Usage:     "download what plugins.lock pins, after which no network is needed",
		ArgsUsage: "[TARGET | oci://…@sha256:…]",
		Description: `  bulkhead pull
  bulkhead pull --base origin/main --policy ci/policy.toml
  bulkhead pull oci://registry.example/acme/policy@sha256:…`,
		Flags: []cli.Flag{
			rootFlag(), policyFlag(),
			&cli.StringFlag{Name: "base", Usage: "also download what the git revision `REV` pins"},
			allowReadFlag(), followFlag("take a target that was locked with --follow"),
			// A hint may name the target with these.
			&cli.StringSliceFlag{Name: "jpath", Aliases: []string{"J"}, Hidden: true}, &cli.StringFlag{Name: "load-restrictor", Hidden: true},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			reference := cmd.Args().First()
			if !strings.HasPrefix(reference, "oci://") || cmd.NArg() > 1 {
				return withPins(ctx, cmd, func(t *pinning.Target) ([]pinning.Change, error) { return t.Pull(ctx) })
			}
			downloads, err := store.Downloads()
			if err != nil {
				return err
			}
			if err := remote.PullPinned(ctx, downloads, reference); err != nil {
				return err
			}
			program.Tell(cmd, "downloaded "+reference)
			return nil
		},
	}
}

// withPins works on the target's pins, and with --base on that revision's too.
func withPins(ctx context.Context, cmd *cli.Command, work func(*pinning.Target) ([]pinning.Change, error)) error {
	options, err := targetOptions(cmd)
	if err != nil {
		return err
	}
	return pinning.Open(ctx, cmd.Args().First(), cmd.String("base"), options, func(t *pinning.Target) error {
		changes, err := work(t)
		for _, change := range changes {
			program.Tell(cmd, fmt.Sprintf("%-10s  %s  %s", change.Action, text.OneLine(change.Name), cmp.Or(change.Digest, "no such file")))
		}
		if err == nil && len(changes) == 0 {
			program.Tell(cmd, "the target has no remote plugins or inputs")
		}
		return err
	})
}

// lockFlagsOf repeats, for a hint, the flags without which lock might not render the target. A variable that
// looks secret is left to the environment.
func lockFlagsOf(cmd *cli.Command) (words []string) {
	for _, name := range strings.Fields("mount var ext-str ext-code tla-str tla-code ext-str-file ext-code-file tla-str-file tla-code-file source api-versions") {
		for _, value := range cmd.StringSlice(name) {
			if variable, _, _ := strings.Cut(value, "="); looksSecret(variable) && !strings.HasSuffix(name, "-file") && name != "mount" && name != "source" {
				value = variable
			}
			words = append(words, "--"+name, value)
		}
	}
	for _, name := range strings.Fields("cluster-name namespaces environment max-stack kube-version argocd-kustomize-options") {
		if cmd.IsSet(name) {
			words = append(words, fmt.Sprintf("--%s=%v", name, cmd.Value(name)))
		}
	}
	return words
}

func looksSecret(name string) bool {
	return slices.ContainsFunc([]string{"pass", "pw", "secret", "token", "key", "cred", "auth", "cert"}, func(part string) bool { return strings.Contains(strings.ToLower(name), part) })
}
