package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

type release struct {
	from string
	run  func(*call) error
}

// choose returns the code for a tag. One that leaves out the last number, or is a range, means the newest
// release that fits. One that is no version means the newest of all.
func choose(releases []release, tag string) (func(*call) error, error) {
	wanted, err := semver.NewConstraint(tag)
	if err != nil || !regexp.MustCompile(`^[v=<>~^! ]*\d+(\.|$)`).MatchString(tag) {
		return releases[len(releases)-1].run, nil
	}
	for i, r := range slices.Backward(releases) {
		if !fitsFrom(wanted, releases[i:]) {
			continue
		} else if r.run != nil {
			return r.run, nil
		}
		break
	}
	var known []string
	for _, r := range releases {
		if r.run != nil {
			known = append(known, r.from)
		}
	}
	return nil, errors.New("behaves in a way of its own, which is not built in\n" + fmt.Sprintf("hint: use one of %s; or map the image to a module in plugins.toml", strings.Join(known, ", ")))
}

// fitsFrom reports whether any version from releases[0] up to, but not including, releases[1] fits a range.
func fitsFrom(wanted *semver.Constraints, releases []release) bool {
	const most = 30 // of each number
	from := semver.MustParse(releases[0].from)
	for major := from.Major(); major < 3; major++ {
		for n := range uint64(most * most) {
			v := semver.New(major, n/most, n%most, "", "")
			if len(releases) > 1 && !v.LessThan(semver.MustParse(releases[1].from)) {
				return false
			} else if !v.LessThan(from) && wanted.Check(v) {
				return true
			}
		}
	}
	return false
}
