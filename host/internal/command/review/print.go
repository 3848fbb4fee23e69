package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/command/markdown"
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

// Markdown prints the review for a comment on a pull request. What a reviewer must not
// miss comes first, so that only diffs are left out of a long one.
func (r *Review) Markdown() string {
	var c markdown.Comment
	c.Add("**Bulkhead**, %s\n", r.Summary())
	listed := map[Action][]string{}
	var notes []string
	for _, p := range r.Pipelines {
		if p.Note != "" {
			notes = append(notes, markdown.Code(p.Label()+p.Note))
		}
		for _, f := range p.Findings {
			notes = append(notes, markdown.Code(p.Label()+f.Step+": "+f.Describe()))
		}
		for _, change := range p.Changes {
			listed[change.Action] = append(listed[change.Action], markdown.Code(p.Label()+change.id.String()))
		}
	}
	c.Section("Deleted", listed[Delete])
	for i, changed := range [][]Setting{r.Grants, r.Pins} {
		var lines []string
		for _, s := range changed {
			before, after := s.values()
			lines = append(lines, markdown.Code(s.Of)+": "+markdown.Code(before)+" → "+markdown.Code(after))
		}
		c.Section([]string{"Grants", "Pins"}[i], lines)
	}
	for _, p := range r.Pipelines {
		if p.Error != "" {
			c.Add("\n### Failed\n\n%s", markdown.Block("", p.Label()+p.Error))
		}
	}
	c.Section("Findings", notes)
	c.Section("Created", listed[Create])
	c.Section("Updated", listed[Update])
	for _, action := range actions {
		for _, p := range r.Pipelines {
			for _, change := range p.Changes {
				if change.Action == action {
					c.Diff(string(action), p.Label()+change.id.String(), change.Diff)
				}
			}
		}
	}
	return c.String()
}
