package source

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/git"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
)

// TargetName identifies a pipeline to a set, wherever the project is checked out.
func (s *Source) TargetName(p manifest.Pipeline) string {
	if s.Stated.Target == "" && s.Target.Kind == Manifest {
		return files.FromRoot(s.Target.Path) + " -p " + p.Name
	} else if s.Stated.Target == "" && s.Target.Kind == Chart {
		return withoutVersion(files.FromRoot(s.Target.Path))
	}
	return cmp.Or(s.Stated.Target, files.FromRoot(s.Target.Path))
}

// Destination returns where a pipeline's objects go, as far as that is known before it renders.
func (s *Source) Destination(p manifest.Pipeline) provenance.Destination {
	to := s.Stated.Destination
	to.ApplySet, to.Namespace, to.Context = p.ApplySet, p.Namespace, p.Context
	return to
}

// Identify starts to ask git about the source. Call the function that it returns once the render has
// ended: it fills in the origin, the revision, and the way to find what the checkout lacks.
func (s *Source) Identify(ctx context.Context) (finish func(*provenance.Record)) {
	var asking sync.WaitGroup
	var edited bool
	var untracked []string
	root, origin, revision := s.Files.Root(), s.Stated.Origin, s.Stated.Revision
	inGit := root != "" && !s.NoGit
	if inGit {
		asking.Go(func() {
			if revision = git.Head(ctx, root); revision != "" {
				edited, untracked = git.Changes(ctx, root)
			}
		})
	}
	if origin == "" && (inGit || s.Stream != nil) {
		asking.Go(func() {
			dir := root
			if s.Stream != nil {
				dir = s.Stream.root()
			}
			origin = cmp.Or(git.Remote(ctx, dir), dir)
		})
	}
	return func(record *provenance.Record) {
		if asking.Wait(); len(untracked) > 0 { // one that the render has not read is no change to the source
			used := s.Files.Used()
			edited = slices.ContainsFunc(untracked, func(name string) bool { return used[name] == files.Read })
		}
		if record.Origin, record.Revision = origin, revision; edited {
			record.Revision += "-dirty"
		}
		if inGit {
			record.MoreGaps = func(ctx context.Context) []provenance.Gap { return git.Gaps(ctx, root) }
		}
	}
}
