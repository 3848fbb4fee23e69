package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/urfave/cli/v3"
	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/host/internal/outdir"
	"github.com/bulkhead/bulkhead/host/internal/resource"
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

	projects, failures := make([]*host.Project, len(targets)), make([]error, len(targets))
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0)) // some print while others are in the sandbox
	for i, target := range targets {
		group.Go(func() error {
			options := options
			options.Notify = func(message string) { tell(cmd, target+": "+message) }
			if projects[i], failures[i] = host.Open(target, options); failures[i] == nil {
				failures[i] = writeTarget(ctx, projects[i], folders[i], cmd.String("output"), options.Notify)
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

func writeTarget(ctx context.Context, project *host.Project, folder, format string, notify func(string)) error {
	rendering, err := project.Render(ctx)
	if err != nil {
		return err
	}
	for _, finding := range rendering.Findings {
		notify(finding.String())
	}
	objects := make([]resource.Object, len(rendering.Objects))
	for i, object := range rendering.Objects {
		objects[i] = resource.Object(object)
	}
	return outdir.Write(folder, objects, format)
}
