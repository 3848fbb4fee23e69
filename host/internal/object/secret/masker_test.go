package secret

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/build/property"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func learned(kind, body string) *Masker {
	var m Masker
	m.Learn(object.Object{APIVersion: "v1", Kind: kind, JSON: []byte(body)})
	return &m
}

func TestMask(t *testing.T) {
	for _, test := range []struct{ name, secret, text, want string }{
		{"plain", `{"stringData":{"k":"hunter22"}}`, "a hunter22 b hunter22", "a *** b ***"},
		{"stringData as base64", `{"stringData":{"k":"hunter22"}}`, encode("hunter22"), "***"},
		{"data as plain", `{"data":{"k":"` + encode("hunter22") + `"}}`, "=hunter22;", "=***;"},
		{"data that is not base64", `{"data":{"k":"not base64!"}}`, "got not base64!", "got ***"},
		{"a number", `{"stringData":{"pin":907311,"k":"hunter22"}}`, "907311 hunter22", "*** ***"},
		{"beside a field of the wrong type", `{"data":[],"stringData":{"k":"hunter22"}}`, "hunter22", "***"},
		{"quoted", `{"stringData":{"k":"a\"b<c"}}`, `"a\"b<c" "a\"b\u003cc"`, `"***" "***"`},
		{"without its newline", `{"stringData":{"k":"token\n"}}`, "token!", "***!"},
		{"indented lines", `{"stringData":{"k":"first line\nsecond line"}}`, "  first line\n  second line", "  ***\n  ***"},
		{"overlapping values", `{"stringData":{"a":"abcdef","b":"defghi"}}`, "-abcdefghi-", "-***-"},
		{"one value starts another", `{"stringData":{"a":"abcd","b":"abcdefgh"}}`, "abcdefgh", "***"},
		{"too short to search for", `{"stringData":{"a":"1","b":""}}`, "1 of 11", "1 of 11"},
		{
			"an earlier value that kubectl saved",
			`{"metadata":{"annotations":{"` + LastApplied + `":"{\"stringData\":{\"k\":\"old-value\"}}"}}}`,
			"old-value", "***",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := learned("Secret", test.secret).Mask(test.text); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestValueWithinLongerBase64IsHidden(t *testing.T) {
	m := learned("Secret", `{"stringData":{"k":"correct-horse-battery"}}`)
	for _, user := range []string{"a:", "ab:", "abc:"} {
		got := m.Mask(encode(user + "correct-horse-battery@db"))
		if !strings.Contains(got, Placeholder) || len(got) > 20 {
			t.Errorf("after %q: got %q", user, got)
		}
	}
}

func TestOtherKindsAreNotLearned(t *testing.T) {
	if got := learned("ConfigMap", `{"data":{"k":"not-a-secret"}}`).Mask("not-a-secret"); got != "not-a-secret" {
		t.Errorf("got %q", got)
	}
}

// Few letters make values that start alike, nest and overlap.
func TestEveryPlaceOfEveryValueIsMasked(t *testing.T) {
	property.Check(t, 500, func(t *rapid.T) {
		var m Masker
		text, values := rapid.StringMatching(`[ab]{0,40}`).Draw(t, "text"), rapid.SliceOfN(rapid.StringMatching(`[ab]{4,8}`), 1, 30).Draw(t, "values")
		want := []byte(text)
		for _, value := range values {
			m.LearnValues(value)
			for i := range text {
				if strings.HasPrefix(text[i:], value) {
					copy(want[i:], strings.Repeat("*", len(value)))
				}
			}
			if got, stars := m.Mask(text), regexp.MustCompile(`\*+`); stars.ReplaceAllString(got, "*") != stars.ReplaceAllString(string(want), "*") {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}
