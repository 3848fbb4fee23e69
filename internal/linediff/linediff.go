// Package linediff compares texts.
package linediff

import "znkr.io/diff/textdiff"

// Unified returns a unified diff with its two labels, or "" if the texts are the same.
func Unified(beforeLabel, afterLabel, before, after string) string {
	hunks := textdiff.Unified(before, after)
	if hunks == "" {
		return ""
	}
	return "--- " + beforeLabel + "\n+++ " + afterLabel + "\n" + hunks
}
