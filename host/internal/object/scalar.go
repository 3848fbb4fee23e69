package object

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// noFolding, in place of an indentation, keeps a string on one line.
const noFolding = -1

// text prints a string in the first style that can hold it.
func (p *printer) text(text string, t traits, indent int) {
	switch {
	case t&hasNewline != 0 && t&(needsEscapes|endsWithSpace) == 0:
		p.literal(text, indent)
	case t&(hasNewline|needsEscapes|indentedLine) != 0 || retyped(text):
		p.doubleQuoted(text, indent)
	case t&hasSyntax != 0:
		p.write("'")
		p.folded(strings.ReplaceAll(text, "'", "''"), t, indent)
		p.write("'")
	default:
		p.folded(text, t, indent)
	}
}

// folded prints the body of a bare or single-quoted string. A lone space past
// the fold column becomes a line break.
func (p *printer) folded(text string, t traits, indent int) {
	if t&hasBreak == 0 && (indent == noFolding || len(p.out)-p.lineStart+len(text) <= foldColumn) {
		p.write(text)
		return
	}
	start := 0
	for i, r := range text {
		switch {
		case isBreak(r):
			p.write(text[start:i])
			p.lineBreak(string(r))
			start = i + utf8.RuneLen(r)
		case start == i && len(p.out) == p.lineStart && i > 0:
			p.startLine(indent)
		case r == ' ' && i > 0 && i < len(text)-1 && text[i-1] != ' ' && text[i+1] != ' ':
			p.write(text[start:i])
			start = i
			if p.column() > foldColumn {
				p.startLine(indent)
				start++
			}
		}
	}
	p.write(text[start:])
}

var namedEscapes = map[rune]string{
	0: `\0`, '\a': `\a`, '\b': `\b`, '\t': `\t`, '\n': `\n`, '\v': `\v`, '\f': `\f`, '\r': `\r`, 0x1b: `\e`,
	'"': `\"`, '\\': `\\`, 0x85: `\N`, 0xa0: `\_`, '\u2028': `\L`, '\u2029': `\P`,
}

func (p *printer) doubleQuoted(text string, indent int) {
	escapeAll := strings.HasPrefix(text, "\ufeff") // an oddity of kustomize's emitter
	p.write(`"`)
	for i, r := range text {
		switch {
		case escapeAll || r == '"' || r == '\\' || !isPrintable(r) || isBreak(r):
			p.escape(r)
		case r == ' ' && indent != noFolding && i > 0 && i < len(text)-1 && text[i-1] != ' ' && p.column() > foldColumn:
			p.startLine(indent)
			if text[i+1] == ' ' {
				p.write(`\`) // or the next space would count as indentation
			}
		default:
			p.out = utf8.AppendRune(p.out, r)
		}
	}
	p.write(`"`)
}

func (p *printer) escape(r rune) {
	switch named, ok := namedEscapes[r]; {
	case ok:
		p.write(named)
	case r <= 0xff:
		p.out = fmt.Appendf(p.out, `\x%02X`, r)
	case r <= 0xffff:
		p.out = fmt.Appendf(p.out, `\u%04X`, r)
	default:
		p.out = fmt.Appendf(p.out, `\U%08X`, r)
	}
}

// literal prints a block whose header says how it is indented, if its first
// line does not show that, and how many line breaks end it.
func (p *printer) literal(text string, indent int) {
	p.write("|")
	if first, _ := utf8.DecodeRuneInString(text); first == ' ' || isBreak(first) {
		p.write("2")
	}
	last, size := utf8.DecodeLastRuneInString(text)
	beforeLast, _ := utf8.DecodeLastRuneInString(text[:len(text)-size])
	if !isBreak(last) {
		p.write("-")
	} else if size == len(text) || isBreak(beforeLast) {
		p.write("+")
	}
	p.lineBreak("\n")

	for text != "" {
		end := strings.IndexFunc(text, isBreak)
		if end != 0 {
			p.startLine(indent)
		}
		if end < 0 {
			p.write(text)
			return
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		p.lineBreak(text[:end+size])
		text = text[end+size:]
	}
}
