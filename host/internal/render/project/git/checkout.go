package git

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// Checkout says which remote repositories and refs a folder stands for.
type Checkout struct{ repositories, branches []string }

// Identify looks at the top of a checkout. base is the revision that a change is compared with, or "".
func Identify(ctx context.Context, dir, base string) (c Checkout) {
	if dir == "" || !exists(filepath.Join(dir, ".git")) {
		return c
	}
	g := git{ctx, dir}
	settings, _ := g.list("config", "--local", "-z", "--get-regexp", `^remote\..*\.url$`) // it fails if there are none
	for _, setting := range settings {
		_, address, _ := strings.Cut(setting, "\n")
		c.repositories = append(c.repositories, AnySpelling(address))
	}
	branch := func(revision string) string {
		full, _ := g.line("rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", revision) // then it is no branch
		if remote, isRemote := strings.CutPrefix(full, "refs/remotes/"); isRemote {
			_, full, _ = strings.Cut(remote, "/")
		}
		return strings.TrimPrefix(full, "refs/heads/")
	}
	if c.branches = []string{branch(RemoteTrunk)}; c.branches[0] == "" { // CI clones seldom know the default branch
		c.branches = []string{"main", "master"}
	}
	if base, _, _ = strings.Cut(base, "..."); base != "" && base != "HEAD" {
		c.branches = append(c.branches, branch(base))
	}
	return c
}

// spellings removes the differences between some hosts' ssh and HTTP addresses.
var spellings = strings.NewReplacer("ssh.dev.azure.com/v3/", "dev.azure.com/", "/_git/", "/", "/scm/", "/", "ssh.github.com/", "github.com/", ":", "/")

// AnySpelling returns the same string for all addresses of one repository.
func AnySpelling(address string) string {
	return strings.Trim(spellings.Replace(RepositoryName(strings.ToLower(strings.TrimSpace(address)))), "/")
}

// HasRemote reports whether the checkout is a clone of a repository.
func (c Checkout) HasRemote(address string) bool {
	return slices.Contains(c.repositories, AnySpelling(address))
}

// HasRef reports whether a ref is the default branch, or the base's.
func (c Checkout) HasRef(ref string) bool {
	return ref == "" || ref == "HEAD" || slices.Contains(c.branches, strings.TrimPrefix(ref, "refs/heads/"))
}
