package problem

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

func TestFormatPutsEachHintAfterItsCause(t *testing.T) {
	pin := New("it is not pinned").Hint("run lock")
	for want, err := range map[string]error{
		"plain": errors.New("plain"),
		"a: it is not pinned (twice)\nhint: run lock":     fmt.Errorf("a: %w (twice)", pin),
		"it is not pinned\nhint: run lock\nhint: or pull": Wrap(pin.Hint("or pull")).Hint("run lock"),
		"a: it is not pinned\nb: it is not pinned\nhint: run lock\nc: other\nhint: wait\nlast": errors.Join(
			errors.New("a: it is not pinned"), fmt.Errorf("b: %w", pin), fmt.Errorf("c: %w", New("other").Hint("wait")), errors.New("last")),
		"new words\nand a log\nhint: run lock":         Reword("new words\nand a log", pin),
		"from a plugin\nhint: one\n  more\nhint: 100%": Parse("from a plugin\nhint: one\n  more\nhint: 100%"),
	} {
		if got := Format(err); got != want || strings.Contains(err.Error(), "hint") {
			t.Errorf("got %q from %q, want %q", got, err, want)
		}
	}
	if Format(pin) != "it is not pinned\nhint: run lock" {
		t.Errorf("adding a hint to a copy changed the original: %s", Format(pin))
	}
}

func TestOnlySettingsAreRenamed(t *testing.T) {
	err := New("error %q", "--force-conflicts").Hint("keep %s, or %+v", "--force", Force).Hint("raise %s", Timeout).CommandHint("run `bulkhead diff`")
	if got, want := Format(err), "error \"--force-conflicts\"\nhint: keep --force, or pass --force\nhint: raise --timeout\nhint: run `bulkhead diff`"; got != want {
		t.Errorf("got %q", got)
	}
	fields := map[Setting]string{Force: "spec.force"}
	if got, want := FormatWith(err, func(s Setting) string { return fields[s] }), "error \"--force-conflicts\"\nhint: keep --force, or set spec.force"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestMaskKeepsKindsAndHidesEveryCause(t *testing.T) {
	cause := &fs.PathError{Op: "open", Path: "hunter2", Err: fs.ErrNotExist}
	masked := Mask(fmt.Errorf("step 1: %w", Guard.New("%w", cause).Hint("not hunter2, but %s", Force)), strings.NewReplacer("hunter2", "***").Replace)
	for _, err := range []error{masked, Public(masked)} {
		_, found := errors.AsType[*fs.PathError](err)
		if got := Format(err); got != "step 1: open ***: file does not exist\nhint: not ***, but --force" || found {
			t.Errorf("got %q; the cause can be found: %t", got, found)
		}
		if !errors.Is(err, Guard) || !errors.Is(err, fs.ErrNotExist) || errors.Is(err, Limit) {
			t.Errorf("%v has lost or gained a kind", err)
		}
	}
	if Mask(nil, nil) != nil || Public(nil) != nil || Guard.Wrap(nil) != nil {
		t.Error("nil has become an error")
	}
}
