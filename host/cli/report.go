package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/internal/text"
)

// verbs words each action, in the order of a summary.
var verbs = []struct {
	action        host.Action
	planned, done string
}{
	{host.ActionCreate, "to create", "created"},
	{host.ActionUpdate, "to update", "updated"},
	{host.ActionAdopt, "to adopt", "adopted"},
	{host.ActionReplace, "to replace", "replaced"},
	{host.ActionDelete, "to delete", "deleted"},
	{host.ActionRelease, "to release", "released"},
	{host.ActionKeep, "kept", "kept"},
	{host.ActionIgnore, "ignored", "ignored"},
	{host.ActionUnchanged, "unchanged", "unchanged"},
}

func changesCluster(action host.Action) bool {
	return action != host.ActionUnchanged && action != host.ActionKeep && action != host.ActionIgnore
}

// runPrinter shows an apply, a diff or a delete. What was done goes to stdout,
// a line at a time as it happens; waits, warnings and failures go to stderr.
type runPrinter struct {
	stdout, stderr     io.Writer
	progress           *terminal.Line
	set                host.Set
	json, dryRun, diff bool
	shown              map[host.ObjectRef]bool
	writeErr           error
}

func newRunPrinter(cmd *cli.Command, set host.Set, dryRun bool) *runPrinter {
	root := cmd.Root()
	return &runPrinter{
		stdout: root.Writer, stderr: root.ErrWriter, progress: terminal.NewLine(root.ErrWriter),
		set: set, json: cmd.String("output") == "json", dryRun: dryRun, shown: map[host.ObjectRef]bool{},
	}
}

func (p *runPrinter) print(w io.Writer, text string) {
	p.progress.Clear()
	if _, err := io.WriteString(w, text+"\n"); w == p.stdout && p.writeErr == nil {
		p.writeErr = err
	}
}

func (p *runPrinter) event(event host.Event) {
	switch {
	case event.Phase != "":
		p.progress.Progress(event.Phase, event.Done, event.Total)
	case event.Warning != "":
		p.print(p.stderr, "warning: "+oneLine(event.Warning))
	case event.Waiting != "":
		p.print(p.stderr, oneLine(event.Waiting))
	case event.Change != nil && !p.json:
		p.change(*event.Change)
	}
}

// verb says in a word or two what is to become, or became, of an object.
func verb(c host.Change) string {
	switch c.Outcome {
	case host.OutcomeFailed:
		return "failed"
	case host.OutcomeSkipped:
		return "not done"
	}
	for _, v := range verbs {
		if v.action == c.Action && c.Outcome == host.OutcomeDone {
			return v.done
		} else if v.action == c.Action {
			return v.planned
		}
	}
	return string(c.Action)
}

func (p *runPrinter) change(c host.Change) {
	if p.shown[c.ObjectRef] || c.Action == host.ActionUnchanged && c.Note == "" && c.Outcome != host.OutcomeFailed {
		return
	}
	p.shown[c.ObjectRef] = true

	word := strings.TrimPrefix(verb(c), "to ")
	line := fmt.Sprintf("%-9s %s", word, c.ObjectRef)
	switch c.Outcome {
	case host.OutcomeFailed:
		cause, _, _ := strings.Cut(c.Error, "\nhint: ")
		p.print(p.stderr, oneLine(line+": "+cause))
		return
	case host.OutcomeSkipped:
		p.print(p.stderr, oneLine(line+": "+c.Note))
		return
	}
	if c.Note != "" {
		line += " (" + c.Note + ")"
	}
	if c.Unchecked != "" {
		line += " (not checked by the server beforehand: " + c.Unchecked + ")"
	}
	switch {
	case !p.diff:
		p.print(p.stdout, oneLine(line))
	case !changesCluster(c.Action): // stdout stays empty if there is no difference
		p.print(p.stderr, oneLine(line))
	default:
		p.print(p.stdout, oneLine(line)+"\n"+terminal.ColorDiff(p.stdout, text.Printable(c.Diff)))
	}
}

// finish prints what is left to say of a run, and returns its error.
func (p *runPrinter) finish(report *host.Report, err error) error {
	p.progress.Clear()
	if p.json {
		return cmp.Or(err, p.finishJSON(report, err))
	}
	if report == nil {
		return err
	}
	changes := report.Changes
	if p.diff { // deletions first, where a reviewer will see them
		changes = slices.Clone(changes)
		slices.SortStableFunc(changes, func(a, b host.Change) int { return rank(a) - rank(b) })
	}
	// The error tells of the first failure, so one alone needs no line. What the
	// run never came to is only counted.
	failures := tally(changes)["failed"]
	for _, c := range changes {
		if c.Outcome != host.OutcomeSkipped && (c.Outcome != host.OutcomeFailed || failures > 1 || err == nil) {
			p.change(c)
		}
	}
	to := p.stdout
	if p.diff {
		to = p.stderr
	}
	p.print(to, p.summary(changes))
	return cmp.Or(err, p.writeErr)
}

func rank(c host.Change) int {
	if c.Action == host.ActionDelete {
		return 0
	}
	return 1
}

func tally(changes []host.Change) map[string]int {
	counts := map[string]int{}
	for _, c := range changes {
		counts[verb(c)]++
	}
	return counts
}

func (p *runPrinter) summary(changes []host.Change) string {
	counts := tally(changes)
	var words, parts []string
	for _, v := range verbs {
		words = append(words, v.done, v.planned)
	}
	for _, word := range append(slices.Compact(words), "failed", "not done") {
		if counts[word] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[word], word))
		}
	}
	summary := fmt.Sprintf("set %s: %s", p.set, cmp.Or(strings.Join(parts, ", "), "no objects"))
	if p.dryRun && !p.diff {
		summary += " (dry run)"
	}
	return summary
}

func (p *runPrinter) finishJSON(report *host.Report, err error) error {
	document := struct {
		Set    string `json:"set"`
		DryRun bool   `json:"dryRun"`
		*host.Report
		Error string `json:"error,omitempty"`
	}{Set: p.set.String(), DryRun: p.dryRun, Report: cmp.Or(report, &host.Report{Changes: []host.Change{}})}
	if err != nil {
		document.Error = err.Error()
	}
	return printJSON(p.stdout, document)
}

func printJSON(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// oneLine keeps a name or a server's message from posing as a line of ours.
func oneLine(message string) string {
	return strings.NewReplacer("\n", " ", "\t", " ").Replace(text.Printable(message))
}
