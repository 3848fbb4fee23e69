package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/internal/program"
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

// console is a command's output, which runs that go side by side share.
type console struct {
	stdout, stderr     io.Writer
	json, dryRun, diff bool

	mu       sync.Mutex
	progress *terminal.Line
	writeErr error
}

func newConsole(cmd *cli.Command) *console {
	root := cmd.Root()
	return &console{
		stdout: root.Writer, stderr: root.ErrWriter, progress: terminal.NewLine(root.ErrWriter),
		json: cmd.String("output") == "json", dryRun: cmd.Bool("dry-run") || cmd.Name == "diff", diff: cmd.Name == "diff",
	}
}

func (c *console) write(w io.Writer, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress.Clear()
	if _, err := io.WriteString(w, text+"\n"); w == c.stdout && c.writeErr == nil {
		c.writeErr = err
	}
}

// runPrinter shows an apply, a diff or a delete. What was done goes to stdout,
// a line at a time as it happens; waits, warnings and failures go to stderr.
type runPrinter struct {
	*console
	set   host.Set
	label string // what each line starts with, if other runs share the console
	shown map[host.ObjectRef]bool
}

func newRunPrinter(c *console, set host.Set, label string) *runPrinter {
	return &runPrinter{console: c, set: set, label: label, shown: map[host.ObjectRef]bool{}}
}

func (p *runPrinter) print(w io.Writer, text string) { p.write(w, p.label+text) }

func (p *runPrinter) event(event host.Event) {
	switch {
	case event.Phase != "" && p.label == "":
		p.progress.Progress(event.Phase, event.Done, event.Total)
	case event.Warning != "":
		p.print(p.stderr, "warning: "+text.OneLine(event.Warning))
	case event.Waiting != "":
		p.print(p.stderr, text.OneLine(event.Waiting))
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
	if c.Lingering {
		return "deleting"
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
		p.print(p.stderr, text.OneLine(line+": "+cause))
		return
	case host.OutcomeSkipped:
		p.print(p.stderr, text.OneLine(line+": "+c.Note))
		return
	}
	if c.Lingering {
		c.Note = "it is finishing in the background"
	}
	if c.Note != "" {
		line += " (" + c.Note + ")"
	}
	if c.Unchecked != "" {
		line += " (not checked by the server beforehand: " + c.Unchecked + ")"
	}
	switch {
	case !p.diff:
		p.print(p.stdout, text.OneLine(line))
	case !changesCluster(c.Action): // stdout stays empty if there is no difference
		p.print(p.stderr, text.OneLine(line))
	default:
		p.print(p.stdout, text.OneLine(line)+"\n"+terminal.ColorDiff(p.stdout, text.Printable(c.Diff)))
	}
}

// finish prints what is left to say of a command's only run, and returns its error.
func (p *runPrinter) finish(report *host.Report, err error) error {
	p.progress.Clear()
	if p.json {
		return cmp.Or(err, program.PrintJSON(p.stdout, p.document(report, err)))
	}
	if report != nil {
		p.changes(report, err)
		p.print(p.summaries(), p.summary(report.Changes))
	}
	return cmp.Or(err, p.writeErr)
}

// summaries returns where summaries go: the stdout of a diff has only differences.
func (c *console) summaries() io.Writer {
	if c.diff {
		return c.stderr
	}
	return c.stdout
}

// changes prints those that no event has shown.
func (p *runPrinter) changes(report *host.Report, err error) {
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

func counted(changes []host.Change) string {
	counts := tally(changes)
	var words, parts []string
	for _, v := range verbs {
		words = append(words, v.done, v.planned)
	}
	for _, word := range append(slices.Compact(words), "deleting", "failed", "not done") {
		if counts[word] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[word], word))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no objects")
}

func (p *runPrinter) summary(changes []host.Change) string {
	summary := fmt.Sprintf("set %s: %s", p.set, counted(changes))
	if p.dryRun && !p.diff {
		summary += " (dry run)"
	}
	return summary
}

// runDocument is a run as JSON.
type runDocument struct {
	Pipeline string `json:"pipeline,omitempty"`
	Set      string `json:"set"`
	DryRun   bool   `json:"dryRun"`
	*host.Report
	Error string `json:"error,omitempty"`
}

func (p *runPrinter) document(report *host.Report, err error) runDocument {
	document := runDocument{Set: p.set.String(), DryRun: p.dryRun, Report: cmp.Or(report, &host.Report{Changes: []host.Change{}})}
	if err != nil {
		document.Error = err.Error()
	}
	return document
}
