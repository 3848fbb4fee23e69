package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/command/rollout"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/internal/text"
)

// verbs words each action, in the order of a summary.
var verbs = []struct {
	action        cluster.Action
	planned, done string
}{
	{cluster.Create, "to create", "created"},
	{cluster.Update, "to update", "updated"},
	{cluster.Adopt, "to adopt", "adopted"},
	{cluster.Replace, "to replace", "replaced"},
	{cluster.Remove, "to delete", "deleted"},
	{cluster.Release, "to release", "released"},
	{cluster.Run, "to run", "ran"},
	{cluster.Keep, "kept", "kept"},
	{cluster.Ignore, "ignored", "ignored"},
	{cluster.Unchanged, "unchanged", "unchanged"},
}

// console is a command's output, which runs that go side by side share.
type console struct {
	stdout, stderr               io.Writer
	json, markdown, dryRun, diff bool

	mu       sync.Mutex
	progress *terminal.Line
	writeErr error
}

func newConsole(cmd *cli.Command) *console {
	root := cmd.Root()
	return &console{
		stdout: root.Writer, stderr: root.ErrWriter, progress: terminal.NewLine(root.ErrWriter),
		json: cmd.String("output") == "json", markdown: cmd.String("output") == "markdown", dryRun: cmd.Bool("dry-run") || cmd.Name == "diff", diff: cmd.Name == "diff",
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
	set   inventory.Set
	label string // what each line starts with, if other runs share the console
	shown map[shownChange]bool
	undo  *runPrinter // for the rollback, once that has begun
}

type shownChange struct {
	id   object.ID
	hook string
}

func newRunPrinter(c *console, set inventory.Set, label string) *runPrinter {
	return &runPrinter{console: c, set: set, label: label, shown: map[shownChange]bool{}}
}

func (p *runPrinter) print(w io.Writer, text string) { p.write(w, p.label+text) }

func (p *runPrinter) event(event cluster.Event) {
	switch {
	case p.undo != nil:
		p.undo.event(event)
	case event.RollingBack:
		p.undo = newRunPrinter(p.console, p.set, p.label)
	case event.Phase != "" && p.label == "":
		p.progress.Progress(event.Phase, event.Done, event.Total)
	case event.Warning != "":
		p.print(p.stderr, "warning: "+text.OneLine(event.Warning))
	case event.Waiting != "":
		p.print(p.stderr, text.OneLine(event.Waiting))
	case event.Change != nil && !p.json && !p.markdown:
		p.change(*event.Change)
	}
}

// verb says in a word or two what is to become, or became, of an object.
func verb(c cluster.Change) string {
	switch c.Outcome {
	case cluster.Failed:
		return "failed"
	case cluster.Skipped:
		return "not done"
	}
	if c.Lingering {
		return "deleting"
	}
	for _, v := range verbs {
		if v.action == c.Action && c.Outcome == cluster.Done {
			return v.done
		} else if v.action == c.Action {
			return v.planned
		}
	}
	return string(c.Action)
}

func (p *runPrinter) change(c cluster.Change) {
	if p.shown[shownChange{c.ID, c.Hook}] || c.Action == cluster.Unchanged && c.Note == "" && c.Outcome != cluster.Failed {
		return
	}
	p.shown[shownChange{c.ID, c.Hook}] = true

	line := func(w io.Writer, about string) string {
		style := terminal.StyleFor(w)
		return style.Verb(strings.TrimPrefix(verb(c), "to "), 9) + " " + style.Object(text.OneLine(about))
	}
	switch {
	case c.Outcome == cluster.Failed:
		p.print(p.stderr, line(p.stderr, c.ID.String()+": "+c.Err.Error()))
	case c.Outcome == cluster.Skipped:
		p.print(p.stderr, line(p.stderr, c.ID.String()+": "+c.Note))
	case !p.diff || c.Action == cluster.Run && c.Diff == "":
		p.print(p.stdout, line(p.stdout, withNotes(c)))
	case !c.Action.Writes(): // stdout stays empty if there is no difference
		p.print(p.stderr, line(p.stderr, withNotes(c)))
	default:
		p.print(p.stdout, line(p.stdout, withNotes(c))+"\n"+terminal.StyleFor(p.stdout).Diff(text.Printable(c.Diff)))
	}
}

// withNotes names an object, with all that is said about its change.
func withNotes(c cluster.Change) string {
	line := c.ID.String()
	if c.Hook != "" {
		line += " (" + c.Hook + " hook)"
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
	return line
}

// printDigest ends a diff. Its stdout stays empty if there is no difference.
func (c *console) printDigest(digest string, differs bool) {
	if to := c.stdout; c.diff && digest != "" {
		if !differs {
			to = c.stderr
		}
		c.write(to, "digest: "+digest)
	}
}

// finish prints what is left to say of a command's only run, and returns its error.
func (p *runPrinter) finish(report *cluster.Report, err error) error {
	p.progress.Clear()
	if p.json {
		return cmp.Or(err, program.PrintJSON(p.stdout, p.document(report, err)))
	}
	if report != nil {
		p.changes(report, err)
		p.printDigest(report.Approval.Digest, report.Differs())
		p.summarize(report)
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
func (p *runPrinter) changes(report *cluster.Report, err error) {
	changes := report.Changes
	if p.diff { // deletions first, where a reviewer will see them
		changes = slices.Clone(changes)
		slices.SortStableFunc(changes, func(a, b cluster.Change) int { return rank(a) - rank(b) })
	}
	// The error tells of the first failure, so one alone needs no line. What the
	// run never came to is only counted.
	failures := tally(changes)["failed"]
	for _, c := range changes {
		if c.Outcome != cluster.Skipped && (c.Outcome != cluster.Failed || failures > 1 || err == nil) {
			p.change(c)
		}
	}
}

func rank(c cluster.Change) int {
	if c.Action == cluster.Remove {
		return 0
	}
	return 1
}

func tally(changes []cluster.Change) map[string]int {
	counts := map[string]int{}
	for _, c := range changes {
		counts[verb(c)]++
	}
	return counts
}

func counted(changes []cluster.Change) string {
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

func (p *runPrinter) summarize(report *cluster.Report) {
	summary := fmt.Sprintf("set %s: %s", p.set, counted(report.Changes))
	if report.Restores != 0 {
		summary = fmt.Sprintf("set %s, back to revision %d: %s", p.set, report.Restores, counted(report.Changes))
	}
	if p.dryRun && !p.diff {
		summary += " (dry run)"
	}
	if p.print(p.summaries(), summary); report.Rollback != nil {
		p.undo.changes(report.Rollback, nil)
		p.undo.summarize(report.Rollback)
	}
}

// finishAll prints what is left to say, then a line for each set that is not
// unchanged, and the totals.
func (c *console) finishAll(runs []*rollout.Run, printers []*runPrinter, err error) error {
	if c.json {
		var document struct {
			Pipelines []runDocument `json:"pipelines"`
			Digest    string        `json:"digest,omitempty"`
			Error     string        `json:"error,omitempty"`
		}
		for i, r := range runs {
			one := printers[i].document(r.Report, r.Err)
			one.Pipeline = r.Pipeline
			document.Pipelines = append(document.Pipelines, one)
		}
		document.Digest, document.Error = rollout.Digest(runs), errorText(err)
		return cmp.Or(err, program.PrintJSON(c.stdout, document))
	}

	var all []cluster.Change
	for i, r := range runs {
		all = append(all, r.Changes()...)
		for _, change := range r.Changes() {
			if c.diff && change.Action == cluster.Remove && change.Outcome == cluster.Planned {
				printers[i].change(change)
			}
		}
	}
	for i, r := range runs {
		if r.Report != nil {
			printers[i].changes(r.Report, r.Err)
		}
	}
	c.printDigest(rollout.Digest(runs), slices.ContainsFunc(runs, (*rollout.Run).Differs))
	for i, r := range runs {
		if r.Report == nil {
			printers[i].print(c.summaries(), "set "+r.Set.String()+": not done")
		} else if r.Err != nil || r.Differs() {
			printers[i].summarize(r.Report)
		}
	}
	if len(all) > 0 || err == nil {
		c.write(c.summaries(), fmt.Sprintf("all %d pipelines: %s", len(runs), counted(all)))
	}
	return cmp.Or(err, c.writeErr)
}
