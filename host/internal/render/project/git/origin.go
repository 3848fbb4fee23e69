package git

import (
	"context"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
)

// Head returns the commit that a folder is checked out at. With no git, or no commit yet, it
// returns "". Only the top of a checkout has one.
func Head(ctx context.Context, dir string) string {
	commit, _ := git{ctx, dir}.line("--git-dir=.git", "rev-parse", "--verify", "--quiet", "HEAD")
	return commit
}

// Changes reports whether any tracked file in a checkout differs from HEAD. If none does, it returns
// the files that git neither tracks nor ignores.
func Changes(ctx context.Context, dir string) (edited bool, untracked []string) {
	entries, _ := git{ctx, dir}.list("status", "--porcelain", "-z", "--untracked-files=all", "--ignore-submodules=untracked") // it has just found the commit
	for _, entry := range entries {
		name, isNew := strings.CutPrefix(entry, "?? ")
		if !isNew {
			return true, nil
		}
		untracked = append(untracked, name)
	}
	return false, untracked
}

// Remote returns the repository that a folder was cloned from, as [RepositoryName] spells it, and
// the folder's path there. It returns "" for a folder that is in no clone.
func Remote(ctx context.Context, dir string) string {
	g := git{ctx, dir}
	settings, _ := g.list("config", "--local", "-z", "--get-regexp", `^remote\..*\.url$`) // it fails if there are none
	if i := slices.IndexFunc(settings, func(s string) bool { return strings.HasPrefix(s, "remote.origin.url\n") }); i > 0 {
		settings = settings[i:]
	}
	if len(settings) == 0 {
		return ""
	}
	_, address, _ := strings.Cut(settings[0], "\n")
	if exists(filepath.Join(dir, ".git")) {
		return RepositoryName(address)
	}
	folder, _ := g.line("rev-parse", "--show-prefix") // git has just found the checkout
	return RepositoryName(address) + "//" + strings.TrimSuffix(folder, "/")
}

// RepositoryName returns a repository's host and path, which are the same over ssh and over HTTP.
// It has no login, since CI systems put their tokens there.
func RepositoryName(address string) string {
	var host string
	_, path, isShortSSH := strings.Cut(address, ":")
	switch parsed, err := url.Parse(address); {
	case err == nil && strings.HasPrefix(path, "//"):
		host, path = parsed.Hostname(), parsed.Path
	case strings.HasPrefix(path, "//"): // a password that is not escaped
		host, path, _ = strings.Cut(path[max(strings.LastIndex(path, "@"), 1)+1:], "/")
	case isShortSSH && !filepath.IsAbs(address):
		host, path, _ = strings.Cut(address[strings.LastIndex(address, "@")+1:], ":")
	default:
		path = address
	}
	return strings.ToLower(host) + "/" + strings.TrimSuffix(strings.Trim(path, "/"), ".git")
}

// Gaps returns what git tracks under a folder and has not checked out, by paths from that folder.
func Gaps(ctx context.Context, dir string) (gaps []provenance.Gap) {
	index, _ := git{ctx, dir}.index() // outside a checkout there are no gaps
	for _, name := range slices.Sorted(maps.Keys(index)) {
		switch onDisk := filepath.Join(dir, name); {
		case index[name].sparse && !exists(onDisk):
			gaps = append(gaps, provenance.Gap{Path: name, Reason: "is outside the sparse checkout"})
		case index[name].mode != modeSubmodule:
		case !exists(filepath.Join(onDisk, ".git")):
			gaps = append(gaps, provenance.Gap{Path: name, Reason: "is a submodule that is not checked out"})
		default:
			for _, gap := range Gaps(ctx, onDisk) {
				gaps = append(gaps, provenance.Gap{Path: name + "/" + gap.Path, Reason: gap.Reason})
			}
		}
	}
	return gaps
}

// RemoteTrunk is git's name for the default branch of the remote.
const RemoteTrunk = "origin/HEAD"

// Edited returns the files under paths, relative to dir, that differ from the trunk or are new, and
// the trunk's name. The trunk is the merge base of HEAD and the remote's default branch, or HEAD if
// the checkout does not know that branch. The name is empty if the trunk lacks the first path.
func Edited(ctx context.Context, dir string, paths []string) (edited []string, trunk string) {
	g := git{ctx, dir}
	commit, err := g.line("merge-base", "refs/remotes/"+RemoteTrunk, "HEAD")
	if trunk = RemoteTrunk; err != nil {
		commit, trunk = "HEAD", "HEAD"
	}
	// This fails outside a checkout, and before its first commit. Then there is no change to tell apart.
	if held, _ := g.list("--literal-pathspecs", "ls-tree", "-z", commit, "--", paths[0]); len(held) == 0 {
		return nil, ""
	}
	edited, _ = g.list(append([]string{"--literal-pathspecs", "diff", "--name-only", "--relative", "--no-renames", "-z", commit, "--"}, paths...)...)
	added, _ := g.list(append([]string{"--literal-pathspecs", "ls-files", "--others", "--exclude-standard", "-z", "--"}, paths...)...)
	return append(edited, added...), trunk
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}
