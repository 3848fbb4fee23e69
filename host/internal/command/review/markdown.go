package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"

	"github.com/bulkhead/bulkhead/host/internal/command/markdown"
)

// Markdown prints the review for a comment on a pull request. What a reviewer must not
// miss comes first, so that only diffs are left out of a long one.
func (r *Review) Markdown() string {
	var c markdown.Comment
	c.Add("**Bulkhead**, %s\n", r.Summary())
	listed, groups := map[Action][]string{}, r.groups()
	for _, g := range groups {
		for _, at := range g.Places {
			listed[g.Action] = append(listed[g.Action], markdown.Code(at.String()))
		}
	}
	gaps := map[bool][]string{}
	for _, gap := range r.Gaps {
		gaps[gap.Reached] = append(gaps[gap.Reached], fmt.Sprintf("%s %s: %s", gap.State, markdown.Code(manifest.Label(gap.Pipeline)+gap.Delivery), markdown.Code(fmt.Sprintf("%.300s", gap.Reason))))
	}
	c.Section("Gaps that the change may reach", gaps[true])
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
	c.Section("Findings", asCode(r.notes()))
	if slices.ContainsFunc(r.Pipelines, func(p *Pipeline) bool { return p.Deliveries != nil }) {
		c.Section("Applications", r.applicationLines())
	} else {
		c.Section("Created", listed[Create])
		c.Section("Updated", listed[Update])
	}
	c.Section("Other gaps", gaps[false])
	c.Section("Assumed", asCode(r.Assumed))
	for _, g := range groups {
		var others []string
		for _, at := range g.Places[1:] {
			others = append(others, at.String())
		}
		c.Diff(string(g.Action), g.Places[0].String(), g.Diff, others...)
	}
	return c.String()
}

// notes returns the pipelines' notes and findings.
func (r *Review) notes() (notes []string) {
	for _, p := range r.Pipelines {
		if p.Note != "" {
			notes = append(notes, p.Label()+p.Note)
		}
		for _, f := range p.Findings {
			notes = append(notes, p.Label()+f.String())
		}
	}
	return notes
}

func asCode(texts []string) (lines []string) {
	for _, text := range texts {
		lines = append(lines, markdown.Code(text))
	}
	return lines
}

func (r *Review) applicationLines() (lines []string) {
	notable, _ := r.applications()
	for _, a := range notable {
		var counts []string
		for i, n := range []int{a.Deleted, a.Created, a.Updated} {
			if n > 0 {
				counts = append(counts, fmt.Sprint(n, " to ", actions[i]))
			}
		}
		if a.changed() {
			lines = append(lines, markdown.Code(a.Title())+": "+strings.Join(counts, ", "))
		}
	}
	return lines
}
