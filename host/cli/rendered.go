package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/only"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/text"
)

// rendered is one pipeline's result.
type rendered struct {
	*host.Rendering
	settings host.Settings
	needs    []string
	label    string // what messages about it start with, if there are others
}

func (r *rendered) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s%w", r.label, err)
}

func (r *rendered) chosen(filter only.Filter, home string) []host.Object {
	return slices.DeleteFunc(slices.Clone(r.Objects), func(o host.Object) bool { return !filter.Chooses(resource.Object(o).ID(), home) })
}

// renderTarget renders the command's pipelines side by side, shows their findings, and
// reports every failure.
func renderTarget(ctx context.Context, cmd *cli.Command, connects bool) ([]*rendered, error) {
	projects, release, err := openTarget(ctx, cmd, connects)
	if err != nil {
		return nil, err
	}
	defer release()
	all, failures := make([]*rendered, len(projects)), make([]error, len(projects))
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, project := range projects {
		all[i] = &rendered{settings: project.Settings(), needs: project.Needs()}
		group.Go(func() error { all[i].Rendering, failures[i] = project.Render(ctx); return nil })
	}
	if _ = group.Wait(); ctx.Err() != nil { // failures holds the errors
		return nil, context.Cause(ctx)
	}

	for i, r := range all {
		if cmd.Bool("all") {
			r.label = manifest.Label(r.settings.Pipeline)
		}
		showFindings(cmd, r.label, r.Rendering, failures[i])
		failures[i] = r.blame(failures[i])
		if r.Rendering == nil {
			continue
		}
		r.settings.Destinations = r.Destinations
		if made, ok := cmd.Metadata[bundleSource].(bundled); ok {
			r.Revision, r.Origin = made.revision, made.origin
		}
	}
	return all, joinFailures(failures, "did not render, so nothing was written")
}

// joinFailures joins the errors of pipelines, of which some may be nil, under a count.
func joinFailures(failures []error, what string) error {
	failed := slices.DeleteFunc(slices.Clone(failures), func(err error) bool { return err == nil })
	if len(failed) > 0 && len(failures) > 1 {
		failed = slices.Insert(failed, 0, fmt.Errorf("%d of %d pipelines %s", len(failed), len(failures), what))
	}
	return errors.Join(failed...)
}

// showFindings shows those of a render. If it failed, its error has the ones that matter.
func showFindings(cmd *cli.Command, label string, rendering *host.Rendering, err error) {
	if failed, ok := errors.AsType[*host.RenderError](err); ok {
		annotate(cmd, label, failed.Findings)
	} else if err == nil {
		for _, finding := range rendering.Findings {
			program.Tell(cmd, label+finding.String())
		}
		annotate(cmd, label, rendering.Findings)
	}
}

// annotate prints findings as the workflow commands of GitHub Actions, which reads
// them from stderr too.
func annotate(cmd *cli.Command, label string, findings []host.Finding) {
	if !cmd.Bool("github-annotations") {
		return
	}
	data := strings.NewReplacer("%", "%25", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\n", "%0A", ":", "%3A", ",", "%2C")
	for _, f := range findings {
		level := cmp.Or(map[abi.Severity]string{abi.SeverityWarning: "warning", abi.SeverityInfo: "notice"}[f.Severity], "error")
		place := ""
		if f.Source != "" && !strings.HasPrefix(f.Source, resource.StepPrefix) {
			place = "file=" + property.Replace(text.Printable(f.Source)) + ","
		}
		message := strings.Join(slices.DeleteFunc([]string{f.Object, f.Field, f.Message}, func(part string) bool { return part == "" }), ": ")
		fmt.Fprintf(cmd.Root().ErrWriter, "::%s %stitle=%s::%s\n", level, place, property.Replace(text.Printable(label+f.Step)), data.Replace(text.Printable(message)))
	}
}
