package terminal

import (
	"os"
	"testing"
)

func TestAPlanOnATerminal(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	t.Setenv("TERM", "xterm")
	t.Setenv("CI", "")
	for noColor, want := range map[string]string{
		"":  "\x1b[31mdeleted\x1b[0m  Pod                      a\n\x1b[31m-a\x1b[0m\n b\n",
		"1": "deleted  Pod                      a\n-a\n b\n",
	} {
		t.Setenv("NO_COLOR", noColor)
		if got := sample(StyleFor(terminal)); got != want {
			t.Errorf("with NO_COLOR=%s, got %q", noColor, got)
		}
	}
}
