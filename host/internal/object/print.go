package object

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// AppendYAML prints a JSON value as YAML, in the bytes that kustomize prints:
// keys sorted, lists not indented, long lines folded. kustomize gets them from
// sigs.k8s.io/yaml, which takes several times as long; a property test holds the
// two together.
func AppendYAML(dst, json []byte) ([]byte, error) {
	v, err := parseObject(json)
	if err != nil {
		return nil, err
	}
	p := printer{out: slices.Grow(dst, len(json)+len(json)/2)}
	p.lineStart = len(p.out)
	if isBlock(&v) {
		p.block(&v, 0)
	} else {
		p.inline(&v, indentStep)
	}
	p.startLine(0)
	return p.out, nil
}

const (
	indentStep = 2
	foldColumn = 80  // a scalar folds at its first space past this column
	maxKeySize = 128 // a longer key is written in the "? key" form
)

type printer struct {
	out       []byte
	lineStart int // the offset in out of the line being written

	// The line had this many characters when out was this long. It spares
	// counting a long line again at each of its spaces.
	countedTo, counted int
}

func (p *printer) column() int {
	if p.countedTo <= p.lineStart {
		p.countedTo, p.counted = p.lineStart, 0
	}
	p.counted += utf8.RuneCount(p.out[p.countedTo:])
	p.countedTo = len(p.out)
	return p.counted
}

// startLine moves to the indentation of a new line, unless the current one is empty.
func (p *printer) startLine(indent int) {
	if len(p.out) > p.lineStart {
		p.lineBreak("\n")
	}
	const spaces = "                                                                "
	for ; indent > len(spaces); indent -= len(spaces) {
		p.write(spaces)
	}
	p.write(spaces[:indent])
}

func (p *printer) lineBreak(text string) {
	p.write(text)
	p.lineStart = len(p.out)
}

func (p *printer) write(text string) { p.out = append(p.out, text...) }

func isBlock(v *value) bool { return len(v.items) > 0 }

// block prints a collection that has members. The first goes where the line
// now ends, which is at indent.
func (p *printer) block(v *value, indent int) {
	if v.kind == mapKind {
		slices.SortFunc(v.items, func(a, b value) int { return compareKeys(a.key, b.key) })
	}
	for i := range v.items {
		if i > 0 {
			p.startLine(indent)
		}
		if v.kind == mapKind {
			p.member(&v.items[i], indent)
		} else {
			p.entry("- ", &v.items[i], indent)
		}
	}
}

// entry prints a value after an indicator that counts as indentation.
func (p *printer) entry(indicator string, v *value, indent int) {
	p.write(indicator)
	if isBlock(v) {
		p.block(v, indent+indentStep)
	} else {
		p.inline(v, indent+indentStep)
	}
}

func (p *printer) member(v *value, indent int) {
	traits := examine(v.key)
	if len(v.key) > maxKeySize || traits&hasBreak != 0 {
		p.entry("? ", &value{kind: stringKind, text: v.key}, indent)
		p.startLine(indent)
		p.entry(": ", v, indent)
		return
	}
	if v.key == "<<" {
		p.write(`"<<"`) // bare, it would be read back as a merge
	} else {
		p.text(v.key, traits, noFolding)
	}
	p.write(":")
	switch {
	case !isBlock(v):
		p.write(" ")
		p.inline(v, indent+indentStep)
	case v.kind == listKind:
		p.startLine(indent)
		p.block(v, indent)
	default:
		p.startLine(indent + indentStep)
		p.block(v, indent+indentStep)
	}
}

// inline prints a scalar or an empty collection. Further lines start at indent.
func (p *printer) inline(v *value, indent int) {
	switch v.kind {
	case stringKind:
		p.text(v.text, examine(v.text), indent)
	case numberKind:
		p.number(v.text)
	case listKind:
		p.write("[]")
	case mapKind:
		p.write("{}")
	default:
		p.write(v.text)
	}
}

func (p *printer) number(text string) {
	if text == "-0" {
		text = "0"
	}
	if !isInteger(text) {
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			text = strconv.FormatFloat(f, 'g', -1, 64)
		}
	}
	p.write(text)
}

// compareKeys orders keys as kustomize does. At the first difference, letters
// go last, and runs of digits compare by value.
func compareKeys(a, b string) int {
	at := 0
	for at < len(a) && at < len(b) && a[at] == b[at] {
		at++
	}
	if at == len(a) || at == len(b) {
		return cmp.Compare(len(a), len(b))
	}
	for at > 0 && !utf8.RuneStart(a[at]) {
		at--
	}
	x, _ := utf8.DecodeRuneInString(a[at:])
	y, _ := utf8.DecodeRuneInString(b[at:])
	switch xLetter, yLetter := unicode.IsLetter(x), unicode.IsLetter(y); {
	case xLetter && yLetter:
		return cmp.Compare(x, y)
	case xLetter:
		return 1
	case yLetter:
		return -1
	}
	var lead int64 // a zero inside a number is no leading zero
	if (x == '0' || y == '0') && endsInNonzeroNumber(a[:at]) {
		lead = 1
	}
	xValue, xDigits := leadingNumber(a[at:], lead)
	yValue, yDigits := leadingNumber(b[at:], lead)
	return cmp.Or(cmp.Compare(xValue, yValue), cmp.Compare(xDigits, yDigits), cmp.Compare(x, y))
}

func endsInNonzeroNumber(text string) bool {
	for {
		r, size := utf8.DecodeLastRuneInString(text)
		if r != '0' {
			return unicode.IsDigit(r)
		}
		text = text[:len(text)-size]
	}
}

func leadingNumber(text string, lead int64) (number int64, digits int) {
	number = lead
	for _, r := range text {
		if !unicode.IsDigit(r) {
			break
		}
		number = number*10 + int64(r-'0')
		digits++
	}
	return number, digits
}

// PrintList returns the objects as one List in JSON, indented as kubectl indents.
func PrintList(objects []Object) ([]byte, error) {
	items := make([][]byte, len(objects))
	for i, obj := range objects {
		items[i] = obj.JSON
	}
	var indented bytes.Buffer
	err := json.Indent(&indented, fmt.Appendf(nil, `{"apiVersion":"v1","kind":"List","items":[%s]}`+"\n", bytes.Join(items, []byte(","))), "", "    ")
	return indented.Bytes(), err
}
