package review

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/text"
)

// Label is what messages about the pipeline start with.
func (p *Pipeline) Label() string { return manifest.Label(p.Name) }

func (p *Pipeline) count(action Action) int {
	return len(slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return c.Action != action }))
}

func (s Setting) values() (before, after string) {
	return cmp.Or(s.Before, "none"), cmp.Or(s.After, "none")
}

// Summary counts what changes, in one line.
func (r *Review) Summary() string {
	var parts []string
	add := func(word string, of func(*Pipeline) int) {
		n := 0
		for _, p := range r.Pipelines {
			n += of(p)
		}
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", word))
		}
	}
	for _, action := range actions {
		add("to "+string(action), func(p *Pipeline) int { return p.count(action) })
	}
	add("unchanged", func(p *Pipeline) int { return p.Unchanged })
	summary := cmp.Or(strings.Join(parts, ", "), "no objects")
	if parts = nil; len(r.Pipelines) > 1 {
		add("changed", func(p *Pipeline) int { return min(len(p.Changes), 1) })
		add("failed", func(p *Pipeline) int { return min(len(p.Error), 1) })
		summary += fmt.Sprintf("; of %d pipelines, %s", len(r.Pipelines), cmp.Or(strings.Join(parts, ", "), "none changed"))
	} else if r.Pipelines[0].Error != "" {
		summary = "the render failed"
	}
	if n := len(r.Grants) + len(r.Pins); n > 0 {
		summary += fmt.Sprintf("; changes to grants and pins: %d", n)
	}
	if n := len(r.Ignored); n > 0 {
		summary += fmt.Sprintf("; files that git ignores, and that are not compared: %d", n)
	}
	return fmt.Sprintf("against %.12s: %s", r.Base, summary)
}

// Text prints the changes for a terminal, and nothing if there are none.
func (r *Review) Text(color func(diff string) string) string {
	var page strings.Builder
	line := func(word, rest string) { fmt.Fprintf(&page, "%-9s %s\n", word, text.OneLine(rest)) }
	for i, changed := range [][]Setting{r.Grants, r.Pins} {
		for _, s := range changed {
			before, after := s.values()
			line([]string{"grant", "pin"}[i], s.Of+": "+before+" → "+after)
		}
	}
	for _, p := range r.Pipelines {
		if p.Note != "" {
			line("note", p.Label()+p.Note)
		}
	}
	for _, action := range actions {
		for _, p := range r.Pipelines {
			for _, c := range p.Changes {
				if c.Action == action {
					line(string(action), p.Label()+c.id.String())
					page.WriteString(color(text.Printable(c.Diff)) + "\n")
				}
			}
		}
	}
	return page.String()
}

// maxComment keeps Markdown within the 65,536 characters of a comment on GitHub.
const maxComment = 60_000

// comment is a page of Markdown that leaves out what does not fit.
type comment struct {
	strings.Builder
	omitted int
}

func (c *comment) add(format string, args ...any) {
	if part := fmt.Sprintf(format, args...); c.Len()+len(part) <= maxComment {
		c.WriteString(part)
	} else {
		c.omitted++
	}
}

// fence returns more backticks than any run of them in the text, and at least least.
func fence(within string, least int) string {
	run := 0
	for _, r := range within {
		if run++; r != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// code makes a user's text a span of code, where no link, mention or tag has effect.
func code(written string) string {
	written = text.OneLine(written)
	if marks := fence(written, 1); marks != "`" || strings.TrimSpace(written) == "" {
		return marks + " " + written + " " + marks
	}
	return "`" + written + "`"
}

func block(language, written string) string {
	written = strings.TrimRight(text.Printable(written), "\n")
	marks := fence(written, 3)
	return marks + language + "\n" + written + "\n" + marks + "\n"
}

// Markdown prints the review for a comment on a pull request. What a reviewer must not
// miss comes first, so that only diffs are left out of a long one.
func (r *Review) Markdown() string {
	var c comment
	c.add("**Bulkhead**, %s\n", r.Summary())
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			c.add("\n### %s\n\n", title)
		}
		for _, line := range lines {
			c.add("- %s\n", line)
		}
	}
	listed := map[Action][]string{}
	var notes []string
	for _, p := range r.Pipelines {
		if p.Note != "" {
			notes = append(notes, code(p.Label()+p.Note))
		}
		for _, f := range p.Findings {
			notes = append(notes, code(p.Label()+f.Step+": "+f.Describe()))
		}
		for _, change := range p.Changes {
			listed[change.Action] = append(listed[change.Action], code(p.Label()+change.id.String()))
		}
	}
	section("Deleted", listed[Delete])
	for i, changed := range [][]Setting{r.Grants, r.Pins} {
		var lines []string
		for _, s := range changed {
			before, after := s.values()
			lines = append(lines, code(s.Of)+": "+code(before)+" → "+code(after))
		}
		section([]string{"Grants", "Pins"}[i], lines)
	}
	for _, p := range r.Pipelines {
		if p.Error != "" {
			c.add("\n### Failed\n\n%s", block("", p.Label()+p.Error))
		}
	}
	section("Findings", notes)
	section("Created", listed[Create])
	section("Updated", listed[Update])
	for _, action := range actions {
		for _, p := range r.Pipelines {
			for _, change := range p.Changes {
				if change.Action == action {
					title := html.EscapeString(text.OneLine(p.Label() + change.id.String()))
					c.add("\n<details><summary>%s <code>%s</code></summary>\n\n%s\n</details>\n", action, title, block("diff", change.Diff))
				}
			}
		}
	}
	if c.omitted > 0 {
		fmt.Fprintf(&c, "\n**Not all fits in a comment.** Parts left out: %d. `-o text` shows them.\n", c.omitted)
	}
	return c.String()
}
