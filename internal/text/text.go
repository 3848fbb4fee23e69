// Package text brings text in from files, and makes it fit for a terminal.
package text

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a byte order mark, and converts UTF-16 that has one. Other
// bytes pass unchanged, so that a parser can point at any that are not UTF-8.
func Decode(data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return decoded, err
}

// Printable spells out the control characters in a message, apart from line
// feeds and tabs, so that text from a plugin or a file cannot command a terminal.
func Printable(message string) string {
	var printable strings.Builder
	for _, r := range strings.ReplaceAll(message, "\r\n", "\n") {
		if r != '\n' && r != '\t' && (r < ' ' || r >= 0x7f && r <= 0x9f) {
			fmt.Fprintf(&printable, `\x%02x`, r)
		} else {
			printable.WriteRune(r)
		}
	}
	return printable.String()
}

// OneLine is like [Printable], and keeps a name or a server's message from posing as a
// line of ours.
func OneLine(message string) string {
	return strings.NewReplacer("\n", " ", "\t", " ").Replace(Printable(message))
}
