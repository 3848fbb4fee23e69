package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/terminal"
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
	if len(r.Gaps) > 0 {
		reached := slices.IndexFunc(append(slices.Clone(r.Gaps), Gap{}), func(g Gap) bool { return !g.Reached })
		summary += fmt.Sprintf("; gaps: %d, of which the change may reach %d", len(r.Gaps), reached)
	}
	if n := len(r.Ignored); n > 0 {
		summary += fmt.Sprintf("; files that git ignores, and that are not compared: %d", n)
	}
	return fmt.Sprintf("against %.12s: %s", r.Base, summary)
}

// Title names the gap's place.
func (g Gap) Title() string {
	if g.Reached {
		return manifest.Label(g.Pipeline) + g.Delivery + " (the change may reach it)"
	}
	return manifest.Label(g.Pipeline) + g.Delivery
}

// Text prints the changes and the gaps for a terminal, and nothing if there are none.
func (r *Review) Text(style terminal.Style) string {
	var page strings.Builder
	line := func(word, rest string) { fmt.Fprintf(&page, "%s %s\n", style.Verb(word, 9), text.OneLine(rest)) }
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
	for _, g := range r.groups() {
		for _, at := range g.Places {
			line(string(g.Action), at.String())
		}
		page.WriteString(style.Diff(text.Printable(g.Diff)) + "\n")
	}
	advised := map[string]bool{} // many gaps have the same hints
	for _, gap := range r.Gaps {
		line(string(gap.State), gap.Title())
		reason := text.Printable(gap.Reason)
		if cause, advice, _ := strings.Cut(reason, "\n"); !gap.Reached && gap.State == Unknown {
			if advised[advice] {
				reason = cause
			}
			advised[advice] = true
		}
		page.WriteString("  " + strings.ReplaceAll(reason, "\n", "\n  ") + "\n")
	}
	return page.String()
}
