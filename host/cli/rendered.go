package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/images"
	"github.com/bulkhead/bulkhead/internal/problem"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/command/author"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/release"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/text"
)

// renderTarget renders the command's pipelines, and shows what their steps said.
func renderTarget(ctx context.Context, cmd *cli.Command, purpose render.Purpose) (all []*command.Rendered, _ error) {
	err := withRendered(ctx, cmd, purpose, func(rendered []*command.Rendered) error { all = rendered; return nil })
	return all, err
}

// withRendered is like renderTarget. Until use returns, the pipelines can be rendered again.
func withRendered(ctx context.Context, cmd *cli.Command, purpose render.Purpose, use func([]*command.Rendered) error) error {
	o, err := targetOptions(cmd)
	if err != nil {
		return err
	}
	o.Grants.Decrypt = o.Grants.Decrypt && purpose != render.Write
	if purpose == render.Apply && o.Facts.Namespaces == nil {
		o.Facts.Namespaces = func(ctx context.Context, to provenance.Destination) (map[string]map[string]string, error) {
			client, _, err := connectTo(cmd, to)
			if err != nil {
				return nil, err
			}
			return client.NamespaceLabels(ctx)
		}
	}
	if purpose == render.Apply {
		o.Place = &release.Place{ForDigest: cmd.Name == "diff" || cmd.IsSet("expect"), Connect: func(to provenance.Destination) (cluster.Site, error) {
			client, set, err := connectTo(cmd, to)
			return cluster.Site{Client: client, Set: set, Adopt: cmd.Bool("adopt")}, err
		}}
	}
	if name := cmd.String("bundle"); name != "" {
		if cmd.NArg() > 0 || o.Source.Root+o.Pipeline()+o.Konfiguration != "" || o.All || len(o.Grants.Fetch)+len(o.Source.Mounts) > 0 {
			return errors.New("a bundle has its own target, pipeline and inputs, so no others can be named")
		} else if o.Bundle, err = bundle.OpenTrusted(ctx, cmd, name); err != nil {
			return err
		}
		defer o.Bundle.Close()
	} else if cmd.IsSet("skip-image") {
		return problem.New("--skip-image is for a bundle, and none is named").Hint("pass --bundle FILE")
	}
	var runtime render.Runtime
	defer runtime.Close()
	request, err := o.Open(ctx, cmd.Args().First())
	if err != nil {
		return err
	}
	defer request.Source.Close()
	if purpose == render.Apply && request.Source.Target.Kind == source.Chart { // its release is named like the set
		if _, _, err := connectTo(cmd, provenance.Destination{}); err != nil {
			return err
		}
	}
	all, err := o.RenderOpen(ctx, &runtime, request, purpose)
	for _, r := range all {
		showRemarks(cmd, r.Label, r.Logs, r.Findings, r.Err != nil)
		err = errors.Join(err, saveTrace(cmd, "", r))
		if o.Bundle != nil && purpose == render.Apply {
			err = errors.Join(err, checkImages(o.Bundle, r.Objects(), cmd.StringSlice("skip-image")))
		}
	}
	if runtime.Close(); err != nil {
		return err
	}
	return use(all)
}

// checkImages refuses objects that name an image which nobody has thought of.
func checkImages(b *bundle.Bundle, objects []object.Object, skipped []string) (failures error) {
	var found images.Finder
	for _, obj := range objects {
		found.Add(obj.JSON)
	}
	for _, image := range found.Images() {
		if !b.AccountsFor(image.Reference) && !images.Match(skipped, image.Reference) {
			failures = errors.Join(failures, fmt.Errorf("%s names the image %s, which the bundle neither holds nor has left out", image.Object, image.Reference))
		}
	}
	if failures != nil {
		return problem.Wrap(failures).Hint("create the bundle with these settings; or if the site has the image, pass --skip-image")
	}
	return nil
}

// saveTrace writes what --trace asks for. Each of several targets or pipelines has a folder.
func saveTrace(cmd *cli.Command, target string, r *command.Rendered) error {
	if r.Label != "" {
		target = r.Pipeline
	}
	return author.WriteTrace(filepath.Join(cmd.String("trace"), filepath.Join("/", target)), r.Steps)
}

// showRemarks shows a render's logs and findings. If it failed, its error has the findings that matter.
func showRemarks(cmd *cli.Command, label string, logs []string, findings []render.Finding, failed bool) {
	for _, log := range logs {
		program.Tell(cmd, label+log)
	}
	for _, finding := range findings {
		if !failed {
			program.Tell(cmd, label+finding.String())
		}
	}
	annotate(cmd, label, findings)
}

// annotate prints findings as the workflow commands of GitHub Actions, which reads
// them from stderr too.
func annotate(cmd *cli.Command, label string, findings []render.Finding) {
	if !cmd.Bool("github-annotations") {
		return
	}
	data := strings.NewReplacer("%", "%25", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\n", "%0A", ":", "%3A", ",", "%2C")
	for _, f := range findings {
		level := cmp.Or(map[abi.Severity]string{abi.SeverityWarning: "warning", abi.SeverityInfo: "notice"}[f.Severity], "error")
		place := ""
		if f.Source != "" && !strings.HasPrefix(f.Source, object.StepPrefix) {
			place = "file=" + property.Replace(text.Printable(f.Source)) + ","
		}
		message := strings.Join(slices.DeleteFunc([]string{f.Object, f.Field, f.Message}, func(part string) bool { return part == "" }), ": ")
		fmt.Fprintf(cmd.Root().ErrWriter, "::%s %stitle=%s::%s\n", level, place, property.Replace(text.Printable(label+f.Step)), data.Replace(text.Printable(message)))
	}
}
