package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/gobwas/glob"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
)

type directorySource struct {
	Recurse          bool
	Include, Exclude string
	Jsonnet          struct {
		ExtVars, TLAs []jsonnetVariable
		Libs          []string
	}
}

type jsonnetVariable struct {
	Name, Value string
	Code        bool
}

// matches is Argo CD's glob matching: a * crosses slashes, and a pattern that does not parse matches nothing.
func matches(pattern, name string) bool {
	compiled, err := glob.Compile(pattern)
	return err == nil && compiled.Match(name)
}

func (s *source) directory() (objects []*delivery.Object, _ error) {
	d := cmp.Or(s.Directory, new(directorySource))
	err := fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil && entry.IsDir() && name != "." && !d.Recurse:
			return fs.SkipDir
		case err != nil, entry.IsDir(), !slices.Contains([]string{".yaml", ".yml", ".json", ".jsonnet"}, path.Ext(name)),
			matches(d.Exclude, name), d.Include != "" && !matches(d.Include, name):
			return err
		}
		more, err := s.readManifest(d, path.Join(s.dir, name))
		if objects = append(objects, more...); err != nil {
			return fmt.Errorf("%s: %w", guest.SourceName(path.Join(s.dir, name)), err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

func (s *source) readManifest(d *directorySource, file string) ([]*delivery.Object, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) { // a link that leads nowhere
		return nil, nil
	} else if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	has := func(text string) bool { return bytes.Contains(data, []byte(text)) }
	if err != nil || has("+argocd:skip-file-rendering") {
		return nil, err
	} else if path.Ext(file) == ".jsonnet" {
		return s.jsonnet(d, file)
	}
	objects, err := delivery.Parse(file, string(data))
	if has("apiVersion:") && has("kind:") && has("metadata:") || has(`"apiVersion":`) && has(`"kind":`) && has(`"metadata":`) {
		return objects, err
	}
	return objects, nil // what does not look like an object is passed over
}

func (s *source) jsonnet(d *directorySource, file string) ([]*delivery.Object, error) {
	config := configs.Jsonnet{Path: file, Tanka: new(false), JsonnetPaths: []string{s.dir}}
	for _, lib := range d.Jsonnet.Libs {
		dir, err := delivery.Inside(s.root, s.root, lib)
		if err != nil {
			return nil, err
		}
		config.JsonnetPaths = slices.Insert(config.JsonnetPaths, 0, dir) // the last wins
	}
	split := func(variables []jsonnetVariable) (texts, code map[string]string) {
		texts, code = map[string]string{}, map[string]string{}
		for _, v := range variables {
			map[bool]map[string]string{false: texts, true: code}[v.Code][v.Name] = s.expand(v.Value)
		}
		return texts, code
	}
	config.Variables.ExtStr, config.Variables.ExtCode = split(d.Jsonnet.ExtVars)
	config.Variables.TLAStr, config.Variables.TLACode = split(d.Jsonnet.TLAs)
	return s.app.Call("jsonnet", nil, config)
}
