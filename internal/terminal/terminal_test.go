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
	if diff := sample(StyleFor(&out)); out.Len() > 0 || diff != "deleted  Pod a\n-a\n b\n" {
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

func sample(s Style) string {
	return s.Verb("deleted", 9) + s.Object("Pod a") + "\n" + s.Diff("-a\n b\n")
}
