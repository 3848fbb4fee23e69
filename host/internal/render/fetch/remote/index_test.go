package remote

import (
	"reflect"
	"strings"
	"testing"
)

func TestAnIndexIsReadHoweverItIsWritten(t *testing.T) {
	const plain = "apiVersion: v1\nentries:\n  other:\n  - {version: 9.0.0, urls: &urls [a.tgz]}\n  web:\n  - description: |\n      db:\n\n      more\n    urls:\n    - a.tgz\n    version: 1.0.0\n  zoo: []\ngenerated: now\n"
	for name, written := range map[string]string{
		"plain":     plain,
		"Windows":   "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"quoted":    strings.Replace(plain, "web:", "# a comment\n  \"web\":", 1),
		"an anchor": strings.Replace(plain, "urls:\n    - a.tgz", "urls: *urls", 1),
		"flow":      "entries: {web: [{version: 1.0.0, urls: [a.tgz]}]}",
		"JSON":      `{"entries": {"web": [{"version": "1.0.0", "urls": ["a.tgz"]}]}}`,
	} {
		var x index
		if err := x.split([]byte(written)); err != nil {
			t.Fatal(name, err)
		}
		if got, err := x.releases("web"); err != nil || !reflect.DeepEqual(got, []release{{Version: "1.0.0", URLs: []string{"a.tgz"}}}) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
		if got, err := x.releases("db"); err != nil || len(got) > 0 {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}
