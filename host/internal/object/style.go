package object

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// traits are the facts about a string that decide how YAML may write it.
type traits uint8

const (
	hasBreak      traits = 1 << iota // any kind of line break
	hasNewline                       // a line feed
	hasSyntax                        // left bare, part of it would be read as syntax
	needsEscapes                     // only double quotes can hold it
	indentedLine                     // a space follows a line break
	endsWithSpace                    // a literal block would hide the space
)

func examine(text string) traits {
	if text == "" {
		return 0
	}
	var t traits
	first, last := text[0], text[len(text)-1]
	if strings.IndexByte(" #,[]{}&*!|>'\"%@`", first) >= 0 || last == ':' ||
		(first == '-' || first == '?') && (len(text) == 1 || text[1] == ' ') ||
		strings.HasPrefix(text, "---") || strings.HasPrefix(text, "...") {
		t |= hasSyntax
	}
	if last == ' ' {
		t |= hasSyntax | endsWithSpace
	}
	afterBreak := -1 // the offset that follows the latest line break
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == ' ':
			if i > 0 && text[i-1] == ':' || i+1 < len(text) && text[i+1] == '#' {
				t |= hasSyntax
			}
			if i == afterBreak {
				t |= indentedLine
			}
		case c < ' ' || c > '~':
			r, size := utf8.DecodeRuneInString(text[i:])
			if !isPrintable(r) || isBreak(r) && i > 0 && text[i-1] == ' ' {
				t |= needsEscapes
			}
			if isBreak(r) {
				t |= hasBreak | hasSyntax
				afterBreak = i + size
			}
			if r == '\n' {
				t |= hasNewline
			}
			i += size - 1
		}
	}
	return t
}

// isPrintable follows kustomize's emitter, which escapes tabs, and everything
// past the basic plane.
func isPrintable(r rune) bool {
	return r == '\n' || r >= ' ' && r <= '~' || r >= 0xa0 && r <= 0xfffd && r != '\ufeff'
}

func isBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == 0x85 || r == '\u2028' || r == '\u2029'
}

// retyped reports whether YAML 1.1 or 1.2 would read the bare text as anything
// but a string.
func retyped(text string) bool {
	switch text {
	case "", "~", "null", "Null", "NULL", "true", "True", "TRUE", "false", "False", "FALSE",
		".nan", ".NaN", ".NAN", ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf", "-.INF":
		return true
	}
	switch first := text[0]; {
	case first == '.':
		_, err := strconv.ParseFloat(text, 64)
		return err == nil
	case first == '+' || first == '-' || first >= '0' && first <= '9':
		return readsAsNumber(strings.ReplaceAll(text, "_", "")) || readsAsTime(text)
	}
	return len(text) <= len("yes") && oldBooleans[text] != ""
}

func readsAsNumber(text string) bool {
	if _, err := strconv.ParseInt(text, 0, 64); err == nil {
		return true
	}
	if _, err := strconv.ParseUint(text, 0, 64); err == nil {
		return true
	}
	if signed, binary := strings.CutPrefix(text, "0b"); binary {
		_, err := strconv.ParseInt(signed, 2, 64)
		return err == nil
	}
	if strings.Trim(text, "0123456789+-.eE") != "" {
		return false // Go reads more as floats than YAML does
	}
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

var baseSixty = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?$`)
})

func readsAsTime(text string) bool {
	if strings.Contains(text, ":") && baseSixty().MatchString(text) {
		return true
	}
	if len(text) < len("2006-1-2") || text[4] != '-' {
		return false
	}
	for _, clock := range []string{"", " 15:4:5", "T15:4:5Z07:00", "t15:4:5Z07:00"} {
		if _, err := time.Parse("2006-1-2"+clock, text); err == nil {
			return true
		}
	}
	return false
}
