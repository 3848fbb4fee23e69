package terminal

import (
	"strings"
	"testing"
)

func TestNothingIsAddedOffATerminal(t *testing.T) {
	var out strings.Builder
	line := NewLine(&out)
	line.Progress("applying", 1, 1)
	line.Clear()
	if diff := ColorDiff(&out, "-a\n+b\n"); out.Len() > 0 || diff != "-a\n+b\n" {
		t.Errorf("got %q and %q", out.String(), diff)
	}
}

func TestLineIsDrawnInPlaceAndErasedOnce(t *testing.T) {
	var out strings.Builder
	line := &Line{w: &out}
	line.Progress("pruning", 1, 2)
	line.Progress("pruning", 2, 2)
	line.Clear()
	line.Clear()
	want := eraseLine + "pruning  [==========          ] 1/2" + eraseLine + "pruning  [====================] 2/2" + eraseLine
	if out.String() != want {
		t.Errorf("got %q", out.String())
	}
}
