package main

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ast/astutil"
)

// applyPatch adds a patch to a package, as one more file, and carries out its
// directives. build/patches/README.md describes them. note is given each piece of upstream's source that is displaced.
func applyPatch(patch, dir string, note func(what, source string)) error {
	source, err := os.ReadFile(patch)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(source)) {
		if directive, ok := strings.CutPrefix(strings.TrimSpace(line), "//patch:"); ok {
			if err := carryOut(directive, dir, note); err != nil {
				return fmt.Errorf("%s: %w", directive, err)
			}
		}
	}
	// The constraint keeps the patch out of our own module's builds.
	source = bytes.Replace(source, []byte("//go:build ignore"), nil, 1)
	return os.WriteFile(filepath.Join(dir, "bulkhead_"+filepath.Base(patch)), source, 0o644)
}

var argument = regexp.MustCompile("`[^`]*`|\\S+")

func carryOut(directive, dir string, note func(what, source string)) error {
	words := argument.FindAllString(directive, -1)
	if len(words) < 2 {
		return fmt.Errorf("want a verb and a file")
	}
	verb, name, args := words[0], filepath.Join(dir, words[1]), words[2:]
	data, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	if verb == "drop" && len(args) == 0 {
		note(words[1], string(data))
		return os.Remove(name)
	} else if verb == "split-schema" && len(args) == 1 {
		return splitSchema(data, filepath.Join(dir, args[0]))
	}
	source := string(data)

	switch {
	case verb == "edit" && len(args) == 2:
		from, to := strings.Trim(args[0], "`"), strings.Trim(args[1], "`")
		if n := strings.Count(source, from); n != 1 {
			return fmt.Errorf("the text occurs %d times, not once", n)
		}
		note(words[1]+" "+strings.Join(strings.Fields(from), " "), declarationAround(source, strings.Index(source, from)))
		source = strings.Replace(source, from, to, 1)
	case (verb == "wrap" || verb == "remove") && len(args) > 0:
		for _, declared := range args {
			if source, err = displace(source, declared, verb == "wrap", func(old string) { note(words[1]+" "+declared, old) }); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("not a directive, or the wrong number of arguments")
	}
	if source, err = dropUnusedImports(source); err != nil {
		return err
	}
	return os.WriteFile(name, []byte(source), 0o644)
}

func parse(source string) (*ast.File, func(ast.Node) (start, end int), error) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	return file, func(node ast.Node) (int, int) {
		return int(node.Pos() - file.FileStart), int(node.End() - file.FileStart)
	}, err
}

// displace frees the name of a function, a method (Type.Name) or a type, by
// removing its declaration or by renaming it to upstreamName.
func displace(source, declared string, keep bool, note func(string)) (string, error) {
	file, span, err := parse(source)
	if err != nil {
		return "", err
	}
	for _, declaration := range file.Decls {
		name, qualified := nameOf(declaration)
		if qualified != declared {
			continue
		}
		start, end := span(declaration)
		if note(source[start:end]); keep {
			start, end := span(name)
			return source[:start] + "upstream" + strings.ToUpper(name.Name[:1]) + name.Name[1:] + source[end:], nil
		}
		return source[:start] + source[end:], nil
	}
	return "", fmt.Errorf("the file does not declare %s", declared)
}

// declarationAround returns the declaration that holds an offset, or else the whole file.
func declarationAround(source string, offset int) string {
	if file, span, err := parse(source); err == nil {
		for _, declaration := range file.Decls {
			if start, end := span(declaration); start <= offset && offset < end {
				return source[start:end]
			}
		}
	}
	return source
}

func nameOf(declaration ast.Decl) (name *ast.Ident, qualified string) {
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		if d.Recv == nil {
			return d.Name, d.Name.Name
		}
		for node := range ast.Preorder(d.Recv.List[0].Type) {
			if receiver, ok := node.(*ast.Ident); ok {
				return d.Name, receiver.Name + "." + d.Name.Name
			}
		}
	case *ast.GenDecl:
		if d.Tok == token.TYPE && len(d.Specs) == 1 {
			name := d.Specs[0].(*ast.TypeSpec).Name
			return name, name.Name
		}
	}
	return nil, ""
}

var majorVersion = regexp.MustCompile(`[/.]v\d+$`)

// dropUnusedImports takes a package's name to be the last element of its path.
// Where that is wrong, the compiler says so.
func dropUnusedImports(source string) (string, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "", source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return "", err
	}
	used := map[string]bool{"_": true, ".": true}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			used[fmt.Sprint(selector.X)] = true
		}
	}
	for _, imported := range slices.Clone(file.Imports) {
		importPath, _ := strconv.Unquote(imported.Path.Value) // it parsed
		if alias := cmp.Or(imported.Name, new(ast.Ident)).Name; !used[cmp.Or(alias, path.Base(majorVersion.ReplaceAllString(importPath, "")))] {
			astutil.DeleteNamedImport(positions, file, alias, importPath)
		}
	}
	var printed strings.Builder
	err = format.Node(&printed, positions, file)
	return printed.String(), err
}
