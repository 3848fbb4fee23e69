// Package address reads the URLs of remote inputs, and matches them against the
// prefixes that grant them.
package address

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Address is where a URL leads: its parts that a grant is about.
type Address struct {
	scheme, host, port string
	segments           []string // decoded
	shown              string
}

var defaultPorts = map[string]string{"https": "443", "http": "80", "ssh": "22", "oci": "443", "file": ""}

// ErrCredentials refuses a URL with a password or a token. A git repository's URL may name a user.
var ErrCredentials error = problem.New("the URL holds credentials, which would be shown and written to the lock file").
	Hint("put them in ~/.netrc, or give them to git's credential helper")

// token matches a user's name that is a secret.
var token = regexp.MustCompile(`^(gh[a-z]_|github_pat_|gl[a-z]{2,4}-)|[[:alnum:]]{20}|.{40}`)

// Parse reads a URL, or git's short form for ssh: user@host:path. It refuses what
// a server might read as another place than we do.
func Parse(raw string) (Address, error) {
	if short := regexp.MustCompile(`^([\w.-]+@[\w.-]+):/?(.*)$`).FindStringSubmatch(raw); short != nil {
		raw = "ssh://" + short[1] + "/" + short[2]
	}
	u, err := url.Parse(raw)
	if err != nil {
		return Address{}, errors.New("it is not a URL")
	}
	port, known := defaultPorts[u.Scheme]
	_, hasPassword := u.User.Password()
	switch {
	case !known || u.Opaque != "" || (u.Host == "") != (u.Scheme == "file"):
		return Address{}, errors.New("it is not an https://, ssh:// or oci:// URL")
	case hasPassword || u.User != nil && u.Scheme != "ssh" && (!strings.HasPrefix(u.Scheme, "http") || token.MatchString(u.User.Username())):
		return Address{}, ErrCredentials
	case strings.HasPrefix(u.Host, "-") || strings.HasPrefix(u.User.Username(), "-"):
		return Address{}, errors.New("its host or its user starts with a dash")
	case dots.MatchString(u.Path):
		return Address{}, errors.New("its path has a . or a .. in it")
	}
	a := Address{scheme: u.Scheme, host: strings.ToLower(u.Hostname()), port: cmp.Or(u.Port(), port)}
	a.shown = u.Scheme + "://" + u.Host + u.EscapedPath()
	for segment := range strings.FieldsFuncSeq(u.EscapedPath(), func(r rune) bool { return r == '/' }) {
		decoded, _ := url.PathUnescape(segment) // it parsed
		a.segments = append(a.segments, decoded)
	}
	return a, nil
}

// dots matches a segment that is . or .., also in the forms that some servers reduce to one: with
// parameters, between backslashes, or escaped twice.
var dots = regexp.MustCompile(`(?i)(^|[/\\]|%2f|%5c)(\.|%2e){1,2}($|[/\\;]|%2f|%5c|%3b)`)

// ParsePrefixes reads the prefixes of a grant.
func ParsePrefixes(written []string) ([]Address, error) {
	var prefixes []Address
	for _, raw := range written {
		prefix, err := Parse(raw)
		if err == nil && strings.ContainsAny(raw, "?#*") {
			err = problem.New("a prefix has no query and no wildcard").Hint("it covers all that is under its path")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", Show(raw), err)
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

// Show returns a URL without the parts that may be secret: a user, and a query.
func Show(raw string) string {
	raw, _, _ = strings.Cut(raw, "?")
	return regexp.MustCompile(`://[^/]*@`).ReplaceAllString(raw, "://")
}

// String returns the URL without its user and its query.
func (a Address) String() string { return a.shown }

// Covers reports whether a prefix grants an address: they have one scheme, host
// and port, and its path is whole segments of the other's. A repository is the
// same with .git after its name.
func (a Address) Covers(other Address) bool {
	if a.scheme != other.scheme || a.host != other.host || a.port != other.port || len(a.segments) > len(other.segments) {
		return false
	}
	for i, segment := range a.segments {
		if got := other.segments[i]; got != segment && (i < len(a.segments)-1 || got != segment+".git") {
			return false
		}
	}
	return true
}

// Under reports whether any of the prefixes covers the address.
func (a Address) Under(prefixes []Address) bool {
	return slices.ContainsFunc(prefixes, func(prefix Address) bool { return prefix.Covers(a) })
}

// IsUnder is like [Address.Under], for a URL. It reports false for a URL that does not parse.
func IsUnder(raw string, prefixes []Address) bool {
	place, err := Parse(raw)
	return err == nil && place.Under(prefixes)
}

// IsFile reports whether the address is a place on this machine's disk.
func (a Address) IsFile() bool { return a.scheme == "file" }

// IsSecure reports whether what comes from the address is encrypted in transit, or comes over
// loopback. A file:// address is not secure.
func (a Address) IsSecure() bool {
	return a.scheme != "file" && (a.scheme != "http" || download.IsLoopback(a.host))
}

// Folder returns the prefix that covers a file and its neighbours.
func (a Address) Folder() string {
	if len(a.segments) == 0 {
		return a.shown
	}
	folder, _ := path.Split(a.shown)
	return folder
}

// IsSSH reports whether the place is reached over ssh.
func (a Address) IsSSH() bool { return a.scheme == "ssh" }
