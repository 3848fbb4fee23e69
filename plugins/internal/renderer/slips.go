package renderer

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// MayHaveSlip reports whether YAML has a tab, a no-break space or a Markdown fence in it.
func MayHaveSlip(data []byte) bool {
	return bytes.ContainsAny(data, "\t\u00a0") || bytes.Contains(data, []byte("```"))
}

// CheckSlips returns the host's error for a file that a tab, a no-break space or a Markdown fence has spoilt, or nil.
func CheckSlips(name string, data []byte) error {
	if !MayHaveSlip(data) || !utf8.Valid(data) {
		return nil
	}
	_, err := guest.Request(append(guest.AppendString([]byte(`{"op":"yaml","as":"check","texts":[`), string(data)), "]}"...))
	if refusal, ok := errors.AsType[*abi.Refusal](err); ok && refusal.Code == abi.CodeInvalid {
		return fmt.Errorf("%s: %w", guest.SourceName(name), err)
	}
	return nil
}
