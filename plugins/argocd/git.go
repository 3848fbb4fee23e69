package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
)

type gitGenerator struct {
	RepoURL, Revision, PathParamPrefix string
	Directories, Files                 []pathPattern
	Values                             map[string]any
}

type pathPattern struct {
	Path    string
	Exclude bool
}

func (set *applicationSet) gitRows(g *gitGenerator) (rows []row, _ error) {
	patterns, wantsFolders := g.Directories, len(g.Directories) > 0
	if !wantsFolders {
		patterns = g.Files
	}
	if len(patterns) == 0 {
		return nil, errors.New("a git generator has directories or files")
	}
	root, err := place{RepoURL: g.RepoURL, TargetRevision: g.Revision, Path: path.Dir(fixedPart(patterns[0].Path))}.fetch()
	if err != nil {
		return nil, err
	}
	names, err := find(root, patterns, wantsFolders)
	for _, name := range names {
		contents, dir, file := []row{{}}, name, ""
		if !wantsFolders {
			if contents, err = readRows(path.Join(root, name)); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			dir, file = path.Dir(name), name
		}
		for _, r := range contents {
			r = delivery.MergeValues(set.shaped(r), nil)
			maps.Copy(r, set.pathParameters(g.PathParamPrefix, dir, file))
			if r, err = set.withValues(r, g.Values); err != nil {
				return nil, err
			}
			rows = append(rows, r)
		}
	}
	return rows, err
}

// fixedPart returns the part of a pattern before its first wildcard.
func fixedPart(pattern string) string { return pattern[:strings.IndexAny(pattern+"*", "*?[")] }

// find walks only where a pattern may match, so that no other change makes it run again. A pattern for files is
// a pathspec of git's, in which a * crosses slashes.
func find(root string, patterns []pathPattern, wantsFolders bool) (names []string, _ error) {
	match := func(p pathPattern, name string) bool {
		if wantsFolders {
			matched, _ := path.Match(p.Path, name) // one that does not parse matches nothing
			return matched
		}
		spec := strings.TrimPrefix(p.Path, "./")
		return matches(strings.NewReplacer("{", `\{`, "}", `\}`).Replace(spec), name) || strings.HasPrefix(name, strings.TrimSuffix(spec, "/")+"/")
	}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		} else if entry.IsDir() && wantsFolders && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		matching := slices.DeleteFunc(slices.Clone(patterns), func(p pathPattern) bool { return !match(p, name) })
		if entry.IsDir() == wantsFolders && len(matching) > 0 && !slices.ContainsFunc(matching, func(p pathPattern) bool { return p.Exclude }) {
			names = append(names, name)
		}
		leadsOn := func(p pathPattern) bool {
			fixed := fixedPart(strings.TrimPrefix(p.Path, "./"))
			return (strings.HasPrefix(fixed, name+"/") || strings.HasPrefix(name, fixed)) && (!wantsFolders || strings.Count(name, "/") < strings.Count(p.Path, "/"))
		}
		if entry.IsDir() && !slices.ContainsFunc(patterns, leadsOn) {
			return fs.SkipDir
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// readRows reads a file that holds a map, or a list of them.
func readRows(file string) (rows []row, _ error) {
	var one row
	text, err := os.ReadFile(file)
	if err != nil || delivery.DecodeYAML(string(text), &one) == nil {
		return []row{one}, err
	}
	err = delivery.DecodeYAML(string(text), &rows)
	return rows, err
}

func (set *applicationSet) pathParameters(prefix, dir, file string) row {
	about := row{"basename": path.Base(dir), "basenameNormalized": normalize(path.Base(dir))}
	if file != "" {
		about["filename"], about["filenameNormalized"] = path.Base(file), normalize(path.Base(file))
	}
	parameters := row{"path": about}
	if set.GoTemplate {
		about["path"], about["segments"] = dir, strings.Split(dir, "/")
	} else {
		parameters = flatten(row{"path": dir}, "", parameters)
		for i, segment := range strings.Split(dir, "/") {
			parameters[fmt.Sprintf("path[%d]", i)] = segment
		}
	}
	if prefix != "" {
		return set.shaped(row{prefix: parameters})
	}
	return parameters
}
