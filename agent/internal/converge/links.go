package converge

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// ownLinks returns the links on disk that a goal made, in this generation or in an earlier one.
func (r *Run) ownLinks() (links []fs.FileInfo) {
	for name, original := range r.Journal.Paths {
		if info, err := os.Lstat(name); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			if target, _ := os.Readlink(name); target != original.Target { // one that cannot be read counts
				links = append(links, info)
			}
		}
	}
	return links
}

// checkLinks refuses to write through a link that a step has made, since that leads out of the
// step's grant. The system's own links, such as /lib, are followed.
func (r *Run) checkLinks(context.Context) (failures error) {
	links := r.ownLinks()
	for _, p := range r.paths {
		failures = errors.Join(failures, r.checkLinksAbove(p, links))
	}
	return failures
}

func (r *Run) checkLinksAbove(p *wantedPath, links []fs.FileInfo) error {
	if r.AssumeEmpty || p.place != system.Host && p.place == r.place && !r.holds(p.place, r.Generation) { // its root will be new
		return nil
	}
	dir := path.Dir(p.name)
	if p.Kind == kindFolder { // a link to a folder passes for one
		dir = p.name
	}
	for ; dir != "/"; dir = path.Dir(dir) {
		name, err := r.onDisk(&wantedPath{place: p.place, name: dir})
		if err != nil {
			return err
		}
		info, err := os.Lstat(name)
		if err == nil && slices.ContainsFunc(links, func(link fs.FileInfo) bool { return os.SameFile(link, info) }) {
			return problem.New("%s: %s would be written through the link %s, which a step has made", p.step, p.name, dir).Hint("apply once with neither the link nor this goal, and then add the goal")
		}
	}
	return nil
}
