package linediff

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyTheLinesThatChangedAreShown(t *testing.T) {
	var before, after strings.Builder
	for i := range 6000 {
		line := fmt.Sprintf("key = %d\n", i%7) // no line is unique, so none can anchor the comparison
		if before.WriteString(line); i%20 == 0 {
			line = "key = new\n"
		}
		after.WriteString(line)
	}
	got := Unified("a", "b", before.String(), after.String())
	if removed, added := strings.Count(got, "\n-key"), strings.Count(got, "\n+key"); removed != 300 || added != 300 {
		t.Errorf("%d lines are shown as removed, and %d as added", removed, added)
	}
}

func TestTheFormatIsThatOfDiff(t *testing.T) {
	for texts, want := range map[[2]string]string{
		{"a\n", "a\n"}: "",
		{"", "a\nb\n"}: "--- x\n+++ y\n@@ -0,0 +1,2 @@\n+a\n+b\n",
		{"a\n", "a"}:   "--- x\n+++ y\n@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n",
	} {
		if got := Unified("x", "y", texts[0], texts[1]); got != want {
			t.Errorf("%q: got %q", texts, got)
		}
	}
}
