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

// ColorDiff colours a unified diff, if w is a terminal and NO_COLOR is not set.
func ColorDiff(w io.Writer, diff string) string {
	if !interactive(w) || os.Getenv("NO_COLOR") != "" {
		return diff
	}
	var colored strings.Builder
	for line := range strings.Lines(diff) {
		if color := map[byte]string{'-': "31", '+': "32", '@': "36"}[line[0]]; color != "" {
			line = "\x1b[" + color + "m" + strings.TrimSuffix(line, "\n") + "\x1b[0m\n"
		}
		colored.WriteString(line)
	}
	return colored.String()
}
