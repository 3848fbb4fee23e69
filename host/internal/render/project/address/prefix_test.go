package address

import (
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/build/property"
)

// A server may decode a path once or twice, take \ for /, drop parameters, and then resolve the dots.
func TestWhatAPrefixCoversStaysUnderItOnAnyServer(t *testing.T) {
	prefix, err := Parse("https://example.com/acme")
	if err != nil {
		t.Fatal(err)
	}
	starts := property.Uniform("https://example.com/acme", "https://example.com/acme/", "https://example.com/acme/", "https://example.com")
	parts := property.Uniform("/", "/", "/", "acme", "b", ".", "..", "%2e", "%2E%2e", "%252e", "%2f", "%252f", `\`, "%5c", ";", ";x", "@", ":", "?", "#", ".git", ".test")
	covered := 0
	property.Check(t, 20_000, func(rt *rapid.T) {
		raw := starts.Draw(rt, "start") + strings.Join(rapid.SliceOfN(parts, 0, 5).Draw(rt, "rest"), "")
		if !IsUnder(raw, []Address{prefix}) {
			return
		}
		covered++
		u, err := url.Parse(raw)
		if err != nil || u.Hostname() != "example.com" || u.User != nil {
			rt.Fatalf("%s is covered (%v)", raw, err)
		}
		twice, _ := url.PathUnescape(u.Path)
		for _, decoded := range []string{u.EscapedPath(), u.Path, twice} {
			served := path.Clean(regexp.MustCompile(`;[^/]*`).ReplaceAllString(strings.ReplaceAll(decoded, `\`, "/"), "")) + "/"
			if !strings.HasPrefix(served, "/acme/") && !strings.HasPrefix(served, "/acme.git/") {
				rt.Fatalf("%s is covered, and a server may read it as %s", raw, served)
			}
		}
	})
	if covered < 2000 {
		t.Errorf("only %d were covered, which shows too little", covered)
	}
}
