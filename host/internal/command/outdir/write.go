package outdir

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/folder"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// indexName lists the files that Write put in a folder. Only those are ever
// replaced or removed.
const indexName = ".bulkhead-files"

const stagingName = ".bulkhead-new"

// Write makes a folder hold the objects, in the format "yaml" or "json", and
// removes the files of objects that are gone.
func Write(ctx context.Context, dir string, objects []object.Object, format string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	unlock, err := folder.Lock(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	index, err := root.ReadFile(indexName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ours := map[string]bool{}
	for name := range strings.FieldsSeq(string(index)) {
		ours[name] = true
	}

	names := fileNames(objects, format)
	stale := maps.Clone(ours)
	for _, name := range names {
		if info, err := root.Lstat(name); err == nil && (!ours[name] || !info.Mode().IsRegular()) {
			return problem.New("%s in %s was not written by Bulkhead, so it is not replaced", name, dir).Hint("remove it, or choose another --output-dir")
		}
		ours[name] = true
		delete(stale, name)
	}

	// All is written under other names first, so that a full disk leaves the folder as it was.
	defer root.RemoveAll(stagingName) //nolint:errcheck // the next run clears it
	if err := errors.Join(root.RemoveAll(stagingName), root.Mkdir(stagingName, 0o700)); err != nil {
		return err
	}
	for i, obj := range objects {
		if err := writeObject(root, stagingName+"/"+names[i], obj, format); err != nil {
			return fmt.Errorf("cannot write %s in %s: %w", obj.ID(), dir, err)
		}
	}
	// The index grows before the files do, so that an interruption leaves none unlisted.
	if err := writeIndex(root, slices.Collect(maps.Keys(ours))); err != nil {
		return err
	}
	for _, name := range names {
		if err := root.Rename(stagingName+"/"+name, name); err != nil {
			return err
		}
	}
	for name := range stale {
		if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return writeIndex(root, names)
}

func writeIndex(root *os.Root, names []string) error {
	const staged = stagingName + "/" + indexName
	if err := root.WriteFile(staged, []byte(strings.Join(slices.Sorted(slices.Values(names)), "\n")+"\n"), 0o644); err != nil {
		return err
	}
	return root.Rename(staged, indexName)
}

func writeObject(root *os.Root, name string, obj object.Object, format string) (err error) {
	var data []byte
	if format == "json" {
		var indented bytes.Buffer
		err = json.Indent(&indented, obj.JSON, "", "    ")
		data = append(indented.Bytes(), '\n')
	} else {
		data, err = object.AppendYAML(nil, obj.JSON)
	}
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if obj.Kind == "Secret" {
		mode = 0o600
	}
	return root.WriteFile(name, data, mode)
}

// fileNames returns NAMESPACE_KIND.GROUP_NAME.FORMAT for each object. Where that
// is not safe on every file system, or not unique, a digest of the identity is appended.
func fileNames(objects []object.Object, format string) []string {
	const maxLength = 200
	names, uses, repeats := make([]string, len(objects)), map[string]int{}, map[string]int{}
	for i, obj := range objects {
		id := obj.ID()
		kind := strings.TrimSuffix(strings.ToLower(id.Kind)+"."+id.Group, ".")
		names[i] = strings.TrimPrefix(id.Namespace+"_"+kind+"_"+id.Name, "_")
		uses[names[i]]++
	}
	for i, name := range names {
		safe := strings.Map(func(r rune) rune {
			if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || strings.ContainsRune("._-", r) {
				return r
			}
			return '-'
		}, strings.ToLower(strings.TrimLeft(name, ".")))
		if safe != name || uses[name] > 1 || len(name) > maxLength {
			safe = fmt.Sprintf("%.*s_%.6x", maxLength, safe, sha256.Sum256([]byte(objects[i].ID().Group+" "+objects[i].ID().String())))
		}
		if repeats[safe]++; repeats[safe] > 1 { // local config may repeat an identity
			safe += fmt.Sprint("_", repeats[safe])
		}
		names[i] = safe + "." + format
	}
	return names
}
