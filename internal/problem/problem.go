// Package problem gives an error a kind, which programs decide by, and hints, which tell a person
// the fix.
//
//	return problem.New("set %s is locked", set).Hint("raise %s", problem.Timeout)
//
// An error's own text is only its cause. Wrap it with %w as usual; [Format] finds the hints again.
package problem

import (
	"errors"
	"fmt"
)

// Kind is a class of errors, and a target for [errors.Is]. A package may add kinds of its own.
type Kind string

// The kinds that callers in other packages decide by.
const (
	Invalid   Kind = "the input is not valid"
	Denied    Kind = "a grant or a policy does not allow it"
	Guard     Kind = "a guard refused the prune"
	Limit     Kind = "it passed a limit"
	NotFound  Kind = "it does not exist"
	Transient Kind = "it may succeed if it is tried again"
	LockedOut Kind = "the identity is gone, or lacks a right"
)

func (k Kind) Error() string { return string(k) }

// Wrap returns an error of this kind with the same text, or nil for nil.
func (k Kind) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Kind: k, Err: err}
}

// New is like the function [New], for an error of this kind.
func (k Kind) New(format string, args ...any) *Error {
	return &Error{Kind: k, Err: fmt.Errorf(format, args...)}
}

// Error is a cause, with its kind and its hints. The kinds and hints of the errors that it wraps count too.
type Error struct {
	Kind  Kind // may be empty
	Err   error
	Hints []Hint
}

// New formats a cause as [fmt.Errorf] does.
func New(format string, args ...any) *Error { return Kind("").New(format, args...) }

// Wrap returns an error that hints can be added to. The cause must not be nil.
func Wrap(cause error) *Error { return &Error{Err: cause} }

// Error returns the cause, without the hints.
func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Is matches the error's kind.
func (e *Error) Is(target error) bool { return e.Kind != "" && target == e.Kind }

// Reword returns an error with another text, and with the kinds and hints of the given ones.
func Reword(text string, causes ...error) error {
	shown, original := &Error{Err: errors.New(text)}, errors.Join(causes...)
	for _, h := range place(original) {
		shown.Hints = append(shown.Hints, h.Hint)
	}
	return &disguised{shown, original}
}

// Mask returns an error whose text and hints have been through hide. It keeps what [errors.Is]
// finds. [errors.As] finds nothing, since the causes are not masked.
func Mask(err error, hide func(string) string) error {
	if err == nil {
		return nil
	}
	var masked []error
	for _, s := range sections(err) {
		part := &Error{Err: errors.New(hide(s.cause))}
		for _, h := range s.hints {
			part.Hints = append(part.Hints, Hint{h.Setting, func(name string) string { return hide(h.text(name)) }})
		}
		masked = append(masked, part)
	}
	return &disguised{errors.Join(masked...), err}
}

// disguised shows one error, and matches as another.
type disguised struct {
	error
	original error
}

func (d *disguised) Unwrap() error { return d.error }

func (d *disguised) Is(target error) bool { return errors.Is(d.original, target) }

// Public returns an error for a caller outside this module, whose text has the hints in it.
func Public(err error) error {
	if err == nil {
		return nil
	}
	return &disguised{errors.New(Format(err)), err}
}
