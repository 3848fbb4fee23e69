package address

import "testing"

func TestAPrefixCoversOnlyWhatIsUnderIt(t *testing.T) {
	for _, c := range []struct {
		prefix          string
		covered, others []string
	}{
		{"https://example.com/acme", []string{
			"https://example.com/acme", "https://EXAMPLE.com:443/acme/a?x=../..", "https://example.com/acme.git", "https://example.com//%61cme/a%2Fb",
		}, []string{
			"https://example.com/acme-evil", "https://example.com.evil.test/acme", "https://example.com:8443/acme", "http://example.com/acme",
			"https://example.com@evil.test/acme", "https://evil.test/example.com/acme", "https://evil.test#example.com/acme", "https://example.com/",
			"https://example.com/acme/../b", "https://example.com/acme/%2e%2e/b", "https://example.com/acme/..%2fb", `https://example.com/acme/..\b`,
			"https://example.com/acme/..;/b", "https://example.com/acme/%252e%252e/b", "https://example.com/acme%2Fb", "oci://example.com/acme",
		}},
		{"git@example.com:acme", []string{"ssh://git@example.com/acme/a.git", "me@example.com:acme/a"}, []string{
			"git@example.com:acme/../b", "ssh://git@example.com:2222/acme", "ssh://-oProxyCommand=x@example.com/acme", "ext::sh -c x",
		}},
	} {
		prefix, err := Parse(c.prefix)
		if err != nil {
			t.Fatal(err)
		}
		for want, urls := range map[bool][]string{true: c.covered, false: c.others} {
			for _, url := range urls {
				if place, err := Parse(url); (err == nil && prefix.Covers(place)) != want {
					t.Errorf("%s covers %s: want %v (%v)", c.prefix, url, want, err)
				}
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"https://example.com:8443/a/b%20c?x=1", "git@example.com:a/b.git", "oci://example.com/a", "file:///a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		place, err := Parse(raw)
		if err != nil {
			return
		}
		// A pin keeps this form, and is later held to the same grants.
		if shown, err := Parse(place.String()); err != nil || !shown.Covers(place) || !place.Covers(shown) {
			t.Errorf("%q is shown as %q, which is another place (%v)", raw, place, err)
		}
	})
}
