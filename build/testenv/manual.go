package testenv

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Shown returns the blocks of shell commands on a page of the manual, which is named
// from the root of the checkout. A test in cmd/bulkhead checks that each is run.
func Shown(t testing.TB, page string) (blocks []string) {
	t.Helper()
	contents, err := os.ReadFile(filepath.Join(Root(), page))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(contents), -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}
