package cli

import (
	"cmp"
	"io"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/command/markdown"
	"github.com/bulkhead/bulkhead/host/internal/command/rollout"
)

// printMarkdown prints plans for a comment on a pull request. What a reviewer must not miss comes
// first, so that only diffs are left out of a long one.
func (c *console) printMarkdown(runs []*rollout.Run, digest string, failure error) error {
	var page markdown.Comment
	var all []cluster.Change
	var warnings []string
	listed := map[cluster.Action][]string{}
	for _, r := range runs {
		all = append(all, r.Changes()...)
		for _, warning := range cmp.Or(r.Report, new(cluster.Report)).Warnings {
			warnings = append(warnings, markdown.Code(r.Label+warning))
		}
		for _, change := range r.Changes() {
			if change.Action.Writes() {
				listed[change.Action] = append(listed[change.Action], markdown.Code(r.Label+withNotes(change)))
			}
		}
	}
	about := "all pipelines"
	if len(runs) == 1 {
		about = "set " + markdown.Code(runs[0].Set.String())
	}
	if page.Add("**Bulkhead**, %s: %s\n", about, counted(all)); digest != "" {
		page.Add("\nTo apply this plan and no other, pass `--expect %s`.\n", digest)
	}
	if failure != nil {
		page.Add("\n### Failed\n\n%s", markdown.Block("", errorText(failure)))
	}
	page.Section("To delete", listed[cluster.Remove])
	page.Section("Warnings", warnings)
	for _, v := range verbs {
		if v.action != cluster.Remove {
			page.Section(strings.Replace(v.planned, "to", "To", 1), listed[v.action])
		}
	}
	for _, r := range runs {
		for _, change := range r.Changes() {
			if change.Diff != "" {
				page.Diff(string(change.Action), r.Label+change.ID.String(), change.Diff)
			}
		}
	}
	_, err := io.WriteString(c.stdout, page.String())
	return cmp.Or(failure, err)
}
