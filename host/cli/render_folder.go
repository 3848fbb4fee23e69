package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/urfave/cli/v3"
	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/host/internal/outdir"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/internal/program"
)

// renderToFolder renders every target, side by side, and reports every failure.
// The folder of a target that fails is left as it was.
func renderToFolder(ctx context.Context, cmd *cli.Command) error {
	targets := cmd.Args().Slice()
	if len(targets) == 0 {
		targets = []string{"."}
	}
	folders, err := outdir.Folders(cmd.String("output-dir"), targets)
	if err != nil {
		return err
	}
	options, err := targetOptions(cmd)
	if err != nil {
		return err
	}

	options.NoDecrypt = true

	projects, failures := make([]*host.Project, len(targets)), make([]error, len(targets))
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0)) // some print while others are in the sandbox
	for i, target := range targets {
		group.Go(func() error {
			options := options
			options.Notify = func(message string) { program.Tell(cmd, target+": "+message) }
			if projects[i], failures[i] = host.Open(target, options); failures[i] == nil {
				failures[i] = writeTarget(ctx, cmd, projects[i], folders[i], target+": ")
			}
			return nil
		})
	}
	_ = group.Wait() // failures holds the errors, in the order of the targets

	var failed []error
	for i, project := range projects {
		if project != nil {
			project.Close() // only now, so that all targets share the workers
		}
		if failures[i] != nil {
			failed = append(failed, fmt.Errorf("%s: %w", targets[i], failures[i]))
		}
	}
	if len(failed) > 0 && len(targets) > 1 {
		failed = append([]error{fmt.Errorf("%d of %d targets failed", len(failed), len(targets))}, failed...)
	}
	return cmp.Or(context.Cause(ctx), errors.Join(failed...))
}

func writeTarget(ctx context.Context, cmd *cli.Command, project *host.Project, folder, label string) error {
	rendering, err := project.Render(ctx)
	if showFindings(cmd, label, rendering, err); err != nil {
		return err
	}
	if err := checkWritable(rendering); err != nil {
		return err
	}
	return writeFolder(ctx, cmd, folder, rendering)
}

func checkWritable(rendering *host.Rendering) error {
	if err := rendering.CheckDecrypted(); err != nil {
		return fmt.Errorf("%w\nhint: --output-dir never decrypts; print the objects instead, or keep encrypted values to the Secrets that carry them", err)
	}
	return nil
}

func writeFolder(ctx context.Context, cmd *cli.Command, folder string, rendering *host.Rendering) error {
	objects := make([]resource.Object, len(rendering.Objects))
	for i, object := range rendering.Objects {
		objects[i] = resource.Object(object)
	}
	return outdir.Write(ctx, folder, objects, cmd.String("output"))
}

// renderAllToFolder gives each pipeline a folder of its name, if all of them render.
func renderAllToFolder(ctx context.Context, cmd *cli.Command) error {
	all, err := renderTarget(ctx, cmd, false)
	if err != nil {
		return err
	}
	taken, objects := map[string]bool{}, 0
	for _, r := range all {
		name := strings.ToLower(r.settings.Pipeline)
		if name != "" && (!filepath.IsLocal(name) || filepath.Clean(name) != filepath.FromSlash(name)) || taken[name] {
			return fmt.Errorf("the pipeline %q cannot have a folder of its name\nhint: rename it", r.settings.Pipeline)
		}
		if err := checkWritable(r.Rendering); err != nil {
			return r.blame(err)
		}
		taken[name], objects = true, objects+len(r.Objects)
	}
	for _, r := range all {
		if err := writeFolder(ctx, cmd, filepath.Join(cmd.String("output-dir"), r.settings.Pipeline), r.Rendering); err != nil {
			return r.blame(err)
		}
	}
	program.Tell(cmd, fmt.Sprintf("pipelines: %d, objects: %d", len(all), objects))
	return nil
}
