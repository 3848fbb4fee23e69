// Package delivery is shared by the plugins that follow delivery objects. Each is given one object, and returns
// what another tool would make of it, with a gap for all that cannot be known.
package delivery

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

// Reader follows one object.
type Reader struct {
	Kind, Name, Namespace string
	Config                configs.Reader
	// Folder is the folder of the source being read, as in [abi.Gap], or "".
	Folder string

	spec json.RawMessage
	out  *guest.Output
	// guessed says that a stand-in was used, which may be why a renderer fails.
	guessed bool
}

// Main is the main function of such a plugin. Beside an error, read may return the objects that it has.
func Main(read func(*Reader) ([]*Object, error)) {
	guest.MainRaw(func(in *guest.Input, out *guest.Output) error {
		var given Live[json.RawMessage]
		if len(in.Items) != 1 || json.Unmarshal(in.Items[0], &given) != nil {
			return errors.New("this plugin is not a step\nhint: it is run by `diff --base`, and by --follow")
		}
		r := &Reader{Kind: given.Kind, Name: given.Metadata.Name, Namespace: given.Metadata.Namespace, spec: given.Spec, out: out}
		if err := in.Config(&r.Config); err != nil {
			return err
		}
		if strings.Contains(string(r.spec), standInPrefix) {
			r.Guess("its spec has a stand-in for a value that its parent does not know")
		}
		objects, err := read(r)
		r.Lose(err)
		for _, obj := range objects {
			if err := out.AddObject(obj.item()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *Reader) Spec(into any) error { return renderer.Decode("spec", r.spec, into) }

const standInPrefix = "bulkhead-unknown-"

// StandIn returns the text that takes the place of a value which is not known. It is valid as a name.
func StandIn(name string) string {
	return standInPrefix + strings.ToLower(strings.ReplaceAll(name, "_", "-"))
}

// Assume says what was taken as given.
func (r *Reader) Assume(format string, args ...any) {
	r.out.Report(abi.Result{Severity: abi.SeverityInfo, Message: fmt.Sprintf(format, args...)})
}

// Warn passes on what the tool would warn of.
func (r *Reader) Warn(format string, args ...any) {
	r.out.Report(abi.Result{Severity: abi.SeverityWarning, Message: fmt.Sprintf(format, args...)})
}

// Gap says that something is not known.
func (r *Reader) Gap(gap abi.Gap, format string, args ...any) {
	r.out.Report(abi.Result{Severity: abi.SeverityWarning, Message: guest.WithURLs(fmt.Sprintf(format, args...)), Gap: &gap})
}

// Guess says that the objects are made without a value that is not known.
func (r *Reader) Guess(format string, args ...any) {
	r.guessed = true
	r.Gap(abi.Gap{}, format, args...)
}

// Lose says that objects are missing because of an error, unless that is nil.
func (r *Reader) Lose(err error) {
	gap := abi.Gap{Incomplete: true, Folder: cmp.Or(r.Folder, ".")}
	if unknown, isUnknown := errors.AsType[*unknownError](err); isUnknown {
		gap.Folder = unknown.folder
	} else if gap.Failed = !IsRefused(err) && !r.guessed; err == nil {
		return
	} else if !IsRefused(err) && r.guessed {
		err = fmt.Errorf("without the values that are not known, it does not render: %w", err)
	}
	r.Gap(gap, "%v", err)
}

type unknownError struct {
	error
	folder string
}

// Unknown marks an error that the tool itself would not meet. folder is as in [abi.Gap].
func Unknown(folder string, format string, args ...any) error {
	return &unknownError{fmt.Errorf(format, args...), folder}
}

// IsRefused reports whether the host has withheld a source or a fact, also from a plugin that was called.
func IsRefused(err error) bool {
	refusal, ok := errors.AsType[*abi.Refusal](err)
	return ok && slices.ContainsFunc([]string{refusal.Code, refusal.Cause}, func(code string) bool { return code == abi.CodeDenied || code == abi.CodeUnavailable })
}

// SameFolder returns a source's folder if the project has one of that path, or "". The source may then be a copy of the project.
func SameFolder(inSource string) string {
	name := path.Join(".", path.Join("/", inSource))
	if _, err := os.Stat(path.Join(abi.SourceDir, name)); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return name
}

// Fetch returns the folder of a source. folder is as in [abi.Gap], for when it cannot be had.
func Fetch(remote abi.Remote, folder string) (string, error) {
	dir, err := guest.Fetch(remote)
	if IsRefused(err) {
		return "", &unknownError{err, folder}
	}
	return dir, err
}

// Inside returns a path in a source. One that starts with a slash is from its root, and any other from dir.
func Inside(root, dir, name string) (string, error) {
	if path.IsAbs(name) {
		dir = root
	}
	joined := path.Join(dir, name)
	if !strings.HasPrefix(joined+"/", root+"/") {
		return "", fmt.Errorf("the path %s leaves its source", name)
	}
	return joined, nil
}
