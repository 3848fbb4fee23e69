package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/render/cache"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/store"
)

func cacheCommand() *cli.Command {
	return &cli.Command{
		Name:  "cache",
		Usage: "show or clear the caches",
		Description: `BULKHEAD_CACHE_DIR moves the caches, and BULKHEAD_CACHE_SIZE caps the renders.

  bulkhead cache
  bulkhead cache clear --renders`,
		Action: showCache,
		Commands: []*cli.Command{
			{Name: "show", Usage: "show where the caches are, and their sizes", Description: "  bulkhead cache show", Action: showCache},
			{
				Name:        "clear",
				Usage:       "remove cached renders and compiled modules",
				Description: "  bulkhead cache clear --renders",
				Flags: []cli.Flag{
					&cli.BoolFlag{Name: "renders", Usage: "keep the compiled modules"},
					&cli.BoolFlag{Name: "downloads", Usage: "also remove the downloads, which only a pull brings back"},
				},
				Action: clearCache,
			},
		},
	}
}

func showCache(_ context.Context, cmd *cli.Command) error {
	if cmd.NArg() > 0 {
		return problem.New("cache has no command %q", cmd.Args().First()).Hint("its commands are show and clear")
	}
	base, err := store.CacheDir()
	if err != nil {
		return err
	}
	limit, err := cache.Cap()
	if err != nil {
		return err
	}
	usage, err := cache.Measure(base)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.Root().Writer, "folder            %s\nrenders           %s of at most %s\ncompiled modules  %s\ndownloads         %s\n",
		base, usage.Renders, limit, usage.Compiled, usage.Downloads)
	return err
}

func clearCache(_ context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 0, 0); err != nil {
		return err
	}
	base, err := store.CacheDir()
	if err != nil {
		return err
	}
	before, err := cache.Measure(base)
	if err != nil {
		return err
	}
	freed, compiled := before.Renders, !cmd.Bool("renders")
	if compiled {
		freed += before.Compiled
	}
	if cmd.Bool("downloads") {
		freed += before.Downloads
	}
	if err := cache.Clear(base, compiled, cmd.Bool("downloads")); err != nil {
		return err
	}
	program.Tell(cmd, fmt.Sprintf("freed %s in %s", freed, base))
	return nil
}
