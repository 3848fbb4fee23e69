package object

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// document is one top-level value of a file, with the line on which it starts.
type document struct {
	value
	line   int
	source *yaml.Node // nil for JSON
}

// parseJSON reads a stream of JSON values.
func parseJSON(data []byte, options ...jsontext.Options) ([]document, error) {
	p := jsonParser{decoder: jsontext.NewDecoder(bytes.NewBuffer(data), options...), source: string(data)}
	var documents []document
	line, counted := 1, 0
	for {
		start := len(data) - len(bytes.TrimLeft(data[p.decoder.InputOffset():], " \t\r\n"))
		if start == len(data) {
			return documents, nil
		}
		line += bytes.Count(data[counted:start], []byte("\n"))
		counted = start

		v, err := p.value(0)
		if err != nil {
			return nil, placeJSONError(data, p.decoder.InputOffset(), err)
		}
		documents = append(documents, document{value: v, line: line})
	}
}

// parseObject reads back the JSON of an [Object], which was checked when the
// object was made.
func parseObject(data []byte) (value, error) {
	documents, err := parseJSON(data, jsontext.AllowDuplicateNames(true))
	if err != nil {
		return value{}, err
	}
	if len(documents) != 1 {
		return value{}, fmt.Errorf("want one JSON value, found %d", len(documents))
	}
	return documents[0].value, nil
}

func placeJSONError(data []byte, offset int64, err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, syntax.Err
		if errors.Is(err, jsontext.ErrDuplicateName) {
			err = repeatedKey(syntax.JSONPointer.LastToken())
		}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the JSON ends too early")
	}
	return fmt.Errorf("line %d: %w", 1+bytes.Count(data[:min(int(offset), len(data))], []byte("\n")), err)
}

type jsonParser struct {
	decoder *jsontext.Decoder
	source  string  // the input, from which scalars are cut without a copy
	open    []value // the members so far of every collection that is still open
}

func (p *jsonParser) value(depth int) (value, error) {
	next := p.decoder.PeekKind()
	if next != '{' && next != '[' {
		return p.scalar()
	}
	if depth >= MaxDepth {
		return value{}, errTooDeep
	}
	v, end := value{kind: listKind}, jsontext.Kind(']')
	if next == '{' {
		v.kind, end = mapKind, '}'
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return value{}, err
	}
	first := len(p.open)
	for p.decoder.PeekKind() != end {
		var key value
		if v.kind == mapKind {
			var err error
			if key, err = p.scalar(); err != nil {
				return value{}, err
			}
		}
		member, err := p.value(depth + 1)
		if err != nil {
			return value{}, err
		}
		member.key = key.text
		p.open = append(p.open, member)
	}
	v.items, p.open = slices.Clone(p.open[first:]), p.open[:first]
	_, err := p.decoder.ReadToken()
	return v, err
}

func (p *jsonParser) scalar() (value, error) {
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return value{}, err
	}
	end := int(p.decoder.InputOffset())
	text := p.source[end-len(raw) : end]
	switch raw.Kind() {
	case 'n':
		return null, nil
	case 't', 'f':
		return value{kind: boolKind, text: text}, nil
	case '0':
		return value{kind: numberKind, text: text}, nil
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return value{kind: stringKind, text: text[1 : len(text)-1]}, nil
	}
	unquoted, err := jsontext.AppendUnquote(nil, raw)
	return value{kind: stringKind, text: string(unquoted)}, err
}

func (v *value) appendJSON(dst []byte) []byte {
	switch v.kind {
	case stringKind:
		return appendJSONString(dst, v.text)
	case listKind:
		dst = append(dst, '[')
		for i := range v.items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = v.items[i].appendJSON(dst)
		}
		return append(dst, ']')
	case mapKind:
		dst = append(dst, '{')
		for i := range v.items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = append(appendJSONString(dst, v.items[i].key), ':')
			dst = v.items[i].appendJSON(dst)
		}
		return append(dst, '}')
	}
	return append(dst, v.text...)
}

// appendJSONString quotes text so that JSON and YAML parsers read the same
// string. YAML refuses or folds some characters that JSON allows raw, and reads
// no surrogate pairs, so exactly the former are escaped.
func appendJSONString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); {
		if c := text[i]; c >= ' ' && c < 0x7f && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if r > 0x9f && size > 1 && r != '\u2028' && r != '\u2029' && r != '\ufeff' && r != 0xfffe && r != 0xffff {
			i += size
			continue
		}
		dst = append(dst, text[start:i]...)
		switch r {
		case '"', '\\':
			dst = append(dst, '\\', byte(r))
		case '\n':
			dst = append(dst, `\n`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = fmt.Appendf(dst, `\u%04x`, r)
		}
		i += size
		start = i
	}
	return append(append(dst, text[start:]...), '"')
}
