// Package author is the plugin author's loop: start a plugin, build it, test it.
package author

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	_ "github.com/bulkhead/bulkhead" // fills in package sources
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/sources"
)

// template is a new plugin. Its files end in .txt, which keeps Go's tools off them.
//
//go:embed all:template
var template embed.FS

// New writes a working plugin, named after its folder, and returns that name.
func New(dir, language string) (string, error) {
	if language != "go" && language != "rust" {
		return "", fmt.Errorf("--lang is go or rust, not %q", language)
	}
	name, err := nameOf(dir)
	if err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if len(entries) > 1 || len(entries) == 1 && entries[0].Name() != ".git" {
		return "", problem.New("%s is not empty", dir).Hint("name a new folder")
	}
	if sdk := filepath.Join(dir, "sdk"); language == "go" {
		if err := errors.Join(sources.Copy("abi", sdk), os.WriteFile(filepath.Join(sdk, "go.mod"), []byte("module github.com/bulkhead/bulkhead\n\ngo 1.26\n"), 0o644)); err != nil {
			return "", err
		}
	}
	return name, errors.Join(copyTemplate("template/common", dir, name), copyTemplate("template/"+language, dir, name))
}

func copyTemplate(from, dir, name string) error {
	return fs.WalkDir(template, from, func(source string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		file := filepath.Join(dir, strings.TrimSuffix(strings.TrimPrefix(source, from), ".txt"))
		if entry.IsDir() {
			return os.MkdirAll(file, 0o755)
		}
		data, err := template.ReadFile(source)
		if err != nil {
			return err
		}
		return os.WriteFile(file, bytes.ReplaceAll(data, []byte("NAME"), []byte(name)), 0o644)
	})
}

// nameOf turns a folder's name into one that fits a module path, a key in TOML
// and a repository in a registry.
func nameOf(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	name := strings.Trim(regexp.MustCompile(`[^a-z0-9_-]+`).ReplaceAllString(strings.ToLower(filepath.Base(absolute)), "-"), "-_")
	if name == "" {
		return "plugin", nil
	}
	return name, nil
}
