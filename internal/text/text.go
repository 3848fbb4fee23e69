// Package text brings text in from files, and makes it fit for a terminal and for a CI log.
package text

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a byte order mark, and converts UTF-16 that has one. Other
// bytes pass unchanged, so that a parser can point at any that are not UTF-8.
func Decode(data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	return decoded, err
}

var (
	// GitHub Actions and its likes obey a line that starts with "::", after any white space.
	lineCommand = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^([\t\pZ\x{feff}]*):(:)`) })
	// They, Azure Pipelines and TeamCity obey "##[", "##vso[" and "##teamcity[" anywhere in a line.
	inlineCommand = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`#(#(?i:vso|teamcity)?\[)`) })
)

// Printable keeps text from a plugin or a file from commanding a terminal or a CI runner. It spells
// out control characters, apart from line feeds and tabs, and the first character of a runner's command.
func Printable(message string) string {
	message = strings.ReplaceAll(message, "\r\n", "\n")
	if strings.ContainsFunc(message, isControl) {
		var printable strings.Builder
		for _, r := range message {
			switch {
			case !isControl(r):
				printable.WriteRune(r)
			case r <= 0xff:
				fmt.Fprintf(&printable, `\x%02x`, r)
			default:
				fmt.Fprintf(&printable, `\u%04x`, r)
			}
		}
		message = printable.String()
	}
	message = strings.ToValidUTF8(message, string(unicode.ReplacementChar))
	if strings.Contains(message, "::") {
		message = lineCommand().ReplaceAllString(message, `$1\x3a$2`)
	}
	return WithoutInlineCommands(message, `\x23`)
}

// isControl includes what ends a line elsewhere, or reverses the text.
func isControl(r rune) bool {
	return r != '\n' && r != '\t' && unicode.IsControl(r) || r > 0xff && unicode.In(r, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

// WithoutInlineCommands replaces the first # of each command that a CI runner obeys within a line.
func WithoutInlineCommands(message, escaped string) string {
	if !strings.Contains(message, "##") {
		return message
	}
	return inlineCommand().ReplaceAllString(message, escaped+"$1")
}

// OneLine is like [Printable], and keeps a name or a server's message from posing as a
// line of ours.
func OneLine(message string) string {
	return Printable(strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(message, "\r\n", " "), "\n", " "), "\t", " "))
}

// Quoted marks the lines of a plugin's message after the first, so that none poses as a line of
// ours. Hints and indented lines cannot, and stay as they are.
func Quoted(message string) string {
	lines := strings.Split(message, "\n")
	for i, line := range lines[1:] {
		if startsAtMargin(line) {
			lines[i+1] = "  | " + line
		}
	}
	return strings.Join(lines, "\n")
}

func startsAtMargin(line string) bool {
	return line != "" && line[0] != ' ' && line[0] != '\t' && !strings.HasPrefix(line, "hint: ")
}

// Indented is like [Printable], and indents each line after the first, except for hints. The lines of a
// plan are not indented, so nothing in a message can pose as one.
func Indented(message string) string {
	lines := strings.Split(Printable(message), "\n")
	for i, line := range lines[1:] {
		if startsAtMargin(line) {
			lines[i+1] = "  " + line
		}
	}
	return strings.Join(lines, "\n")
}
