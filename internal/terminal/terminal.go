// Package terminal adds progress and colour where a person is watching, and
// nothing where output goes to a file, a pipe or a CI log.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

const (
	eraseLine = "\r\x1b[K"
	redrawGap = 50 * time.Millisecond
	barWidth  = 20
)

// interactive reports whether w is a terminal that understands escapes. Some CI
// systems provide one, and then keep every redraw in the log.
func interactive(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && os.Getenv("CI") == ""
}

// Line is a line of progress that is redrawn in place. It is not safe for
// concurrent use.
type Line struct {
	w     io.Writer // nil unless it is a terminal
	drawn time.Time // zero while the line is clear
}

// NewLine returns a Line that draws on w, if that is a terminal.
func NewLine(w io.Writer) *Line {
	if !interactive(w) {
		return &Line{}
	}
	return &Line{w: w}
}

// Progress shows that done of total steps are through.
func (l *Line) Progress(label string, done, total int) {
	if l.w == nil || total <= 0 || done < total && time.Since(l.drawn) < redrawGap {
		return
	}
	filled := min(done, total) * barWidth / total
	_, _ = fmt.Fprintf(l.w, "%s%-8s [%s%s] %d/%d", eraseLine, label, strings.Repeat("=", filled), strings.Repeat(" ", barWidth-filled), done, total)
	l.drawn = time.Now()
}

// Clear erases the line. Call it before anything else is printed.
func (l *Line) Clear() {
	if !l.drawn.IsZero() {
		_, _ = io.WriteString(l.w, eraseLine)
		l.drawn = time.Time{}
	}
}

// Style is how a plan is laid out. Its zero value adds nothing.
type Style struct{ aligned, colored bool }

// StyleFor aligns columns if w is a terminal, and colours them too unless NO_COLOR is set.
func StyleFor(w io.Writer) Style {
	return Style{interactive(w), interactive(w) && os.Getenv("NO_COLOR") == ""}
}

// The colours.
const (
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

func (s Style) paint(color, text string) string {
	if !s.colored || color == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[0m"
}

// verbColors go by the start of a verb, so that each covers a plan and a result.
var verbColors = map[string]string{
	"creat": green, "adopt": green, "updat": yellow, "replac": yellow, "restart": yellow, "upgrad": yellow,
	"delet": red, "remov": red, "fail": red, "run": cyan, "ran": cyan,
}

// Verb returns the first column of a line, padded to a width.
func (s Style) Verb(verb string, width int) string {
	padding := strings.Repeat(" ", max(0, width-len(verb)))
	for start, color := range verbColors {
		if strings.HasPrefix(verb, start) {
			verb = s.paint(color, verb)
		}
	}
	return verb + padding
}

// Object puts what follows an object's kind into a column of its own.
func (s Style) Object(line string) string {
	kind, rest, found := strings.Cut(line, " ")
	if !s.aligned || !found {
		return line
	}
	return fmt.Sprintf("%-*s %s", len("CustomResourceDefinition"), kind, rest)
}

// Diff colours a unified diff.
func (s Style) Diff(diff string) string {
	if !s.colored {
		return diff
	}
	var colored strings.Builder
	for line := range strings.Lines(diff) {
		colored.WriteString(s.paint(map[byte]string{'-': red, '+': green, '@': cyan}[line[0]], strings.TrimSuffix(line, "\n")) + "\n")
	}
	return colored.String()
}
