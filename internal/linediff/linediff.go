// Package linediff compares texts.
package linediff

import (
	"fmt"
	"strings"

	"znkr.io/diff"
	"znkr.io/diff/textdiff"
)

var signs = map[diff.Op]string{diff.Match: " ", diff.Delete: "-", diff.Insert: "+"}

// Unified returns what `diff -u` would with those labels, or "" if the texts are the same. The
// library's own printer numbers an empty side differently.
func Unified(beforeLabel, afterLabel, before, after string) string {
	var out strings.Builder
	for i, hunk := range textdiff.Hunks(before, after) {
		if i == 0 {
			fmt.Fprintf(&out, "--- %s\n+++ %s\n", beforeLabel, afterLabel)
		}
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", span(hunk.LineNoX, hunk.EndLineNoX), span(hunk.LineNoY, hunk.EndLineNoY))
		for _, edit := range hunk.Edits {
			if out.WriteString(signs[edit.Op] + edit.Line); !strings.HasSuffix(edit.Line, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	return out.String()
}

func span(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprint(start, ",0")
	case 1:
		return fmt.Sprint(end)
	}
	return fmt.Sprint(start+1, ",", end-start)
}
