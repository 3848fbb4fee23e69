package remote

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// latestTag returns a ref as it is, unless it is a range of tags.
func latestTag(ref string, list func() ([]string, error)) (string, error) {
	wanted, isRange := strings.CutPrefix(ref, "semver:")
	if !isRange {
		return ref, nil
	}
	tags, err := list()
	if err != nil {
		return "", err
	}
	// A tag such as v1 moves, and is no version.
	return latest(slices.DeleteFunc(tags, func(tag string) bool { return strings.Count(tag, ".") < 2 }), wanted, "tag")
}

// latest picks as Helm does: the exact version, or else the latest in the range.
func latest(versions []string, written, noun string) (string, error) {
	if slices.Contains(versions, written) {
		return written, nil
	}
	wanted, err := semver.NewConstraint(cmp.Or(written, "*"))
	if err != nil {
		return "", fmt.Errorf("%q is not a version, or a range of them", written)
	}
	var known []*semver.Version
	for _, version := range versions {
		if parsed, err := semver.NewVersion(version); err == nil {
			known = append(known, parsed)
		}
	}
	slices.SortStableFunc(known, func(a, b *semver.Version) int { return b.Compare(a) })
	var newest []string
	for _, version := range known {
		if wanted.Check(version) {
			return version.Original(), nil
		}
		newest = append(newest, version.Original())
	}
	return "", problem.New("no %s is %s", noun, wanted).Hint("the latest are %s", cmp.Or(strings.Join(newest[:min(len(newest), 5)], ", "), "none"))
}
