package problem

import (
	"errors"
	"slices"
	"strings"
)

const hintStart = "\nhint: "

// Format returns an error's text for a command line: each cause, and then its hints.
func Format(err error) string {
	return FormatWith(err, func(s Setting) string { return string(s) })
}

// FormatWith is like [Format], and spells settings with a function. A hint is left out if its
// setting has no name.
func FormatWith(err error, name func(Setting) string) string {
	var paragraphs []string
	for _, s := range sections(err) {
		lines := []string{s.cause}
		for _, h := range s.hints {
			named := name(h.Setting)
			if text := h.text(named); (named != "" || h.Setting == "") && !slices.Contains(lines[1:], text) {
				lines = append(lines, text)
			}
		}
		paragraphs = append(paragraphs, strings.Join(lines, hintStart))
	}
	return strings.Join(paragraphs, "\n")
}

// Parse is the reverse of [Format]. It is for text from outside the process: a plugin's, or a worker's.
func Parse(text string) error {
	parts := strings.Split(text, hintStart)
	err := Wrap(errors.New(parts[0]))
	for _, hint := range parts[1:] {
		err = err.with("", hint)
	}
	return err
}

// section is some whole lines of an error's text, and the hints that follow them.
type section struct {
	cause string
	hints []Hint
}

// sections cuts an error's text after each line where a cause with hints ends. So when several
// errors are joined, each is followed by its own hints.
func sections(err error) (all []section) {
	text, start := err.Error(), 0
	for _, h := range place(err) {
		if h.at >= start {
			line, _, _ := strings.Cut(text[h.at:], "\n")
			all, start = append(all, section{cause: text[start : h.at+len(line)]}), h.at+len(line)+1
		}
		all[len(all)-1].hints = append(all[len(all)-1].hints, h.Hint)
	}
	if start <= len(text) {
		all = append(all, section{cause: text[start:]})
	}
	return all
}

// placed is a hint, and the offset in an error's text at which its cause ends.
type placed struct {
	Hint
	at int
}

func place(err error) (hints []placed) {
	var causes []error
	text, from := err.Error(), 0
	switch err := err.(type) {
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	}
	for _, cause := range causes {
		if cause == nil {
			continue
		}
		before, rest, quoted := strings.Cut(text[from:], cause.Error())
		for _, h := range place(cause) {
			if h.at += from + len(before); !quoted {
				h.at = len(text)
			}
			hints = append(hints, h)
		}
		if quoted {
			from = len(text) - len(rest)
		}
	}
	if own, ok := err.(*Error); ok {
		for _, h := range own.Hints {
			hints = append(hints, placed{h, len(text)})
		}
	}
	return hints
}
