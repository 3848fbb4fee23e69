package files

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/bulkhead/bulkhead/host/internal/sandbox/wire"
)

// Error says why a path cannot be read, and what to do about it.
type Error struct {
	Name    string // relative to the step's working folder
	Failure wire.Failure
	cause   error
}

func (e *Error) Error() string { return fmt.Sprintf("cannot read %s: %v", e.Name, e.cause) }

func (e *Error) Unwrap() error { return e.cause }

// Refused reports whether the host kept something from the plugin, which cannot
// know the reason itself.
func (e *Error) Refused() bool {
	return e.Failure == wire.Outside || e.Failure == wire.Denied || e.Failure == wire.Unreadable
}

const (
	outside     = "outside the project root"
	outsideHint = "move the file into the project, or widen the root with --root"
)

var errOutside = errors.New(outside + "\nhint: " + outsideHint)

func (v *View) leaving(link string, e entry) error {
	if root, inner := remoteRoot(link); root != "" {
		return fmt.Errorf("the link %s points to %s, out of what was fetched", inner, e.leaves)
	}
	if v.project.Root() == "" {
		return fmt.Errorf("the link %s points to %s, out of the source", Relative(v.dir, link), e.leaves)
	}
	return fmt.Errorf("the link %s points to %s, %s %s\nhint: widen the root with --root, or let links lead into that folder with --mount",
		Relative(v.dir, link), e.leaves, outside, v.project.Root())
}

func (v *View) notGranted(name string) error {
	if v.beyondBound(name) {
		return errors.New("the policy does not allow reading it\nhint: do without it, or ask the policy's owner to change allow.read")
	} else if v.whole {
		return errors.New("plugins are not given .git\nhint: grant the file by name, in the step's read list in plugins.toml")
	}
	return errors.New("not granted to this step\nhint: add the path to the step's read list in plugins.toml")
}

func diskFailure(err error) wire.Failure {
	if errors.Is(err, fs.ErrPermission) {
		return wire.Denied
	}
	return wire.Unreadable
}
