package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/command/author"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/text"
)

// renderTarget renders the command's pipelines, and shows what their steps said.
func renderTarget(ctx context.Context, cmd *cli.Command, purpose render.Purpose) ([]*command.Rendered, error) {
	o, err := targetOptions(cmd)
	if err != nil {
		return nil, err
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
	if name := cmd.String("bundle"); name != "" {
		if cmd.NArg() > 0 || o.Source.Root+o.Pipeline()+o.Konfiguration != "" || o.All || len(o.Grants.Fetch)+len(o.Source.Mounts) > 0 {
			return nil, errors.New("a bundle has its own target, pipeline and inputs, so no others can be named")
		} else if o.Bundle, err = bundle.OpenTrusted(ctx, cmd, name); err != nil {
			return nil, err
		}
		defer o.Bundle.Close()
	}
	var runtime render.Runtime
	defer runtime.Close()
	all, err := o.Render(ctx, &runtime, cmd.Args().First(), purpose)
	for _, r := range all {
		showRemarks(cmd, r.Label, r.Logs, r.Findings, r.Err != nil)
		err = errors.Join(err, saveTrace(cmd, "", r))
	}
	return all, err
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
