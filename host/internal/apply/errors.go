package apply

import "errors"

// What a run's error may be, for [errors.Is].
var (
	ErrInvalid   = errors.New("an object was refused before any write")
	ErrGuard     = errors.New("a guard refused the prune")
	ErrPrune     = errors.New("the prune failed")
	ErrRecord    = errors.New("the set's record cannot be read or written")
	ErrNoSet     = errors.New("there is no such set")
	ErrTransient = errors.New("the server did not answer")
)

// classed is an error that is also one of those, and keeps its own words.
type classed struct {
	error
	class error
}

func (c classed) Unwrap() []error { return []error{c.error, c.class} }

func as(class, err error) error {
	if err == nil {
		return nil
	}
	return classed{err, class}
}
