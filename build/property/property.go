// Package property runs the property tests of rendering, and makes the awkward
// strings that several of them need.
package property

import (
	"flag"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Check runs a property on the same cases every time. The flags -rapid.seed
// and -rapid.checks search further. rapid takes its settings from flags alone,
// so a test that calls Check must not be parallel.
func Check(t *testing.T, checks int, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"} {
		setting := flag.Lookup(name)
		if setting.Value.String() != setting.DefValue {
			continue
		}
		if err := setting.Value.Set(value); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = setting.Value.Set(setting.DefValue) }()
	}
	rapid.Check(t, property)
}

var fragments = append(strings.Fields(`
	a b word e x y no on Null true ~ 0 1 7 08 10 0x 0b 0o _ . - + : # , ? ' " \ [ ] { } & * ! | > % @ = << --- ...
	.inf .nan 1e3 12:30 2024-01-02 T10:00:00Z é 日本 😀 a-rather-long-word-that-pushes-the-line-towards-its-end`),
	"`", " ", " ", " ", " ", "  ", "\n", "\n", "\n\n", "\t", "\r", "\x00", "\x1b", "\x7f",
	"\u0085", "\u00a0", "\u2028", "\ufeff", "\ufffd", "\uffff",
	"some plain words that run on for long enough to be folded at one of their many spaces",
)

// Text generates strings that sit on the edges of YAML's rules for quoting,
// folding and typing.
func Text() *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(Uniform(fragments...), 0, 7), func(parts []string) string { return strings.Join(parts, "") })
}

// Uniform picks among choices evenly, where rapid favours the first few.
func Uniform[T any](choices ...T) *rapid.Generator[T] {
	return rapid.Map(rapid.SliceOfN(rapid.Bool(), 10, 10), func(bits []bool) T {
		n := 0
		for _, bit := range bits {
			if n *= 2; bit {
				n++
			}
		}
		return choices[n%len(choices)]
	})
}
