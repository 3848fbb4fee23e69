package source

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/policy"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/git"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// OpenPolicy reads the policy file that the source is to be held to. It also returns the policy's
// folder, as the source of the validators that it requires. Closing s closes that source too.
func (s *Source) OpenPolicy(ctx context.Context, name string, warn func(string)) (_ *policy.Policy, _ *Source, err error) {
	if s.Stream != nil {
		return nil, nil, problem.New("a policy applies to a project, and %s is in none", s.Stream.Label).Hint("save it in a folder, and name that with --root")
	}
	located, outside := s.Files.Locate(name)
	own, fromBase := &Source{Target: Target{Dir: abi.SourceDir}}, outside == nil && s.change != nil
	switch {
	case fromBase: // not even a link in the checkout may choose what is read
		if own.Files, err = files.Open(s.Files.Root(), nil); err == nil {
			own.Target.Dir = path.Dir(located)
			own.Files.Replace(s.change.Committed())
		}
	case s.change != nil && s.sharesCheckout(name):
		err = problem.New("it is outside the project root, and yet in the checkout that has the change").
			Hint("widen the root with --root, so that it is read from the base; or keep it elsewhere")
	default:
		own.Files, err = files.Open(filepath.Dir(name), nil)
	}
	if err != nil {
		return nil, nil, err
	}
	s.OnClose(own.Close)
	data, err := own.Files.ReadNamed(own.Target.Dir, filepath.Base(name), manifest.MaxSize)
	if err != nil && fromBase {
		return nil, nil, problem.New("at %s: %w", s.change.Name, err).Hint("a policy within the project is read from the base, so merge it first")
	} else if err != nil {
		return nil, nil, err
	}
	rules, err := policy.Parse(data)
	if err != nil {
		return nil, nil, err
	}
	own.Catalog = plugin.Beside(own.Files, own.Target.Dir)
	own.Catalog.Entries, own.Catalog.Pins = rules.Plugins, new(lockfile.Lock)
	if s.change == nil && s.Files.Root() != "" && (outside == nil || s.sharesCheckout(name)) {
		err = checkUnedited(ctx, rules, name, own.Files.Root(), warn)
	}
	return rules, own, err
}

// checkUnedited refuses a policy in the project's own checkout that differs from the default branch's.
func checkUnedited(ctx context.Context, rules *policy.Policy, name, dir string, warn func(string)) error {
	paths := []string{filepath.Base(name)}
	for _, step := range rules.Required.Steps {
		paths = append(append(paths, step.Read...), step.ConfigPath)
	}
	for _, entry := range rules.Plugins {
		paths = append(append(paths, entry.Source), entry.Keys...)
	}
	edited, trunk := git.Edited(ctx, dir, slices.DeleteFunc(paths, func(name string) bool { return name == "" }))
	if len(edited) > 0 {
		return problem.New("it is within the project, and %s is not as %s has it, so the change would judge itself", text.OneLine(edited[0]), trunk).
			Hint("keep the policy outside the project, or review with `diff --base`, which reads it from the base")
	} else if trunk != git.RemoteTrunk {
		warn("warning: the policy is within the project, and git knows no default branch to compare it with; keep it elsewhere, or pass --base to read it from there")
	}
	return nil
}

// sharesCheckout reports whether the policy is in a checkout of which the project is a folder
// or a submodule. A separate clone inside that checkout is the user's doing, not the change's.
func (s *Source) sharesCheckout(name string) bool {
	top, err := files.FindRoot(name)
	if _, noGit := os.Stat(filepath.Join(top, ".git")); err != nil || noGit != nil {
		return false
	}
	own, err := os.Stat(filepath.Join(s.Files.Root(), ".git"))
	top, _ = filepath.EvalSymlinks(top) // it has just been found
	return files.Within(filepath.ToSlash(top), filepath.ToSlash(s.Files.Root())) && (err != nil || !own.IsDir())
}
