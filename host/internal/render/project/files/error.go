package files

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// Error says why a path cannot be read, and what to do about it.
type Error struct {
	Name    string // relative to the step's working folder
	Failure wire.Failure
	cause   error
}

func (e *Error) Error() string {
	return fmt.Sprintf("cannot read %s: %v", text.OneLine(e.Name), e.cause)
}

func (e *Error) Unwrap() error { return e.cause }

// Refused reports whether the host kept something from the plugin, which cannot
// know the reason itself.
func (e *Error) Refused() bool {
	return e.Failure == wire.Outside || e.Failure == wire.Denied || e.Failure == wire.Unreadable
}

const outside = "outside the project root"

var errOutside = problem.Denied.New(outside).CommandHint("move the file into the project, or widen the root with --root")

func (v *View) leaving(link string, e entry) error {
	if root, inner := remoteRoot(link); root != "" {
		return fmt.Errorf("the link %s points to %s, out of what was fetched", inner, e.leaves)
	}
	if v.project.Root() == "" {
		return fmt.Errorf("the link %s points to %s, out of the source", Relative(v.dir, link), e.leaves)
	}
	return problem.Denied.New("the link %s points to %s, %s %s", Relative(v.dir, link), e.leaves, outside, v.project.Root()).
		CommandHint("widen the root with --root, or let links lead into that folder with --mount")
}

func (v *View) notGranted(name string) error {
	if inGit(name) {
		return problem.Denied.New("plugins are not given .git, which can hold credentials").Hint("pass what the step needs as a variable, such as %s commit=$(git rev-parse HEAD)", problem.Var)
	} else if v.beyondBound(name) {
		return problem.Denied.New("the policy does not allow reading it").Hint("do without it, or ask the policy's owner to change allow.read")
	}
	return problem.Denied.New("not granted to this step").Hint("add the path to the step's read list in plugins.toml")
}

func diskFailure(err error) wire.Failure {
	if errors.Is(err, fs.ErrPermission) {
		return wire.Denied
	}
	return wire.Unreadable
}

// Withheld is the kind of error from a [Disk] that cannot or will not show a path as it is. No plugin
// may ignore such an error, since its result would then be silently wrong.
const Withheld problem.Kind = "the path is withheld"
