package rollout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestQuotedWordsStayText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a '\"\\$`;*~#\n(é"))), 1, 4).Draw(t, "words")
		printed, err := exec.Command("sh", "-c", quote(append([]string{"printf", `%s\0`}, words...))).Output()
		if got := strings.Split(strings.TrimSuffix(string(printed), "\x00"), "\x00"); err != nil || !slices.Equal(got, words) {
			t.Fatalf("got %q (%v)", got, err)
		}
	})
}
