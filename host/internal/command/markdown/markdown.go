// Package markdown writes comments for pull requests, in which a user's text stays text.
package markdown

import (
	"fmt"
	"html"
	"strings"

	"github.com/bulkhead/bulkhead/internal/text"
)

// maxComment keeps Markdown within the 65,536 characters of a comment on GitHub.
const maxComment = 60_000

// Comment is a page of Markdown that leaves out what does not fit.
type Comment struct {
	page    strings.Builder
	omitted int
}

// Add adds a part, if it fits.
func (c *Comment) Add(format string, args ...any) {
	if part := fmt.Sprintf(format, args...); c.page.Len()+len(part) <= maxComment {
		c.page.WriteString(part)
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

// Code makes a user's text a span of code, where no link, mention or tag has effect.
func Code(written string) string {
	written = text.OneLine(written)
	if marks := fence(written, 1); marks != "`" || strings.TrimSpace(written) == "" {
		return marks + " " + written + " " + marks
	}
	return "`" + written + "`"
}

// Block is like [Code], for several lines.
func Block(language, written string) string {
	written = strings.TrimRight(text.Printable(written), "\n")
	marks := fence(written, 3)
	return marks + language + "\n" + written + "\n" + marks + "\n"
}

// Section adds a list under a title, unless it is empty.
func (c *Comment) Section(title string, lines []string) {
	if len(lines) > 0 {
		c.Add("\n### %s\n\n", title)
	}
	for _, line := range lines {
		c.Add("- %s\n", line)
	}
}

// Diff adds an object's diff, folded. others names the objects with the same change.
func (c *Comment) Diff(action, object, diff string, others ...string) {
	const maxListed = 50
	more, list := "", ""
	if len(others) > 0 {
		more, list = fmt.Sprintf(", and the same in %d more", len(others)), "\n"+Block("", strings.Join(others[:min(len(others), maxListed)], "\n"))
	}
	c.Add("\n<details><summary>%s <code>%s</code>%s</summary>\n\n%s%s\n</details>\n", action, html.EscapeString(text.OneLine(object)), more, Block("diff", diff), list)
}

// String returns the page.
func (c *Comment) String() string {
	if c.omitted == 0 {
		return c.page.String()
	}
	return fmt.Sprintf("%s\n**This is too long for one comment.** Parts left out: %d. `-o text` shows them.\n", &c.page, c.omitted)
}
