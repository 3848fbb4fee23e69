package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/bulkhead/bulkhead/internal/configs"
)

// itemsFile is the name under which a transformer's input joins the resources.
const itemsFile = "incoming-items"

// overlay is the project's files, with a step's inline kustomization and its
// incoming items laid over one folder.
type overlay struct {
	filesys.FileSystem
	dir           string
	kustomization string // the file's name
	inline        bool
	files         map[string][]byte // by path; nil hides a file
	pulled        map[string]string // the fetched charts, by the folder that upstream would pull them into
	moved         map[string]string // the files that stand for others
	folders       map[string]bool   // those that hold what is laid over
	suspects      []suspect
	lastRead      string
	probe         *configs.KustomizeProbe // nil unless the config asks for it
}

func isKustomizationName(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

func newOverlay(c configs.Kustomize, items []json.RawMessage) (o *overlay, err error) {
	o = &overlay{FileSystem: filesys.MakeFsOnDisk(), kustomization: konfig.DefaultKustomizationFileName(), files: map[string][]byte{}, pulled: map[string]string{}}
	if o.inline = c.Kustomization != nil; c.Probe {
		o.probe = new(configs.KustomizeProbe)
	}
	o.layOver(c.Files)
	if o.dir, err = findDir(o, c.Path); err != nil {
		return o, err
	}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if o.inline {
			o.files[o.path(name)] = nil
		} else if o.Exists(o.path(name)) {
			o.kustomization = name
		}
	}
	if o.inline {
		o.files[o.path(o.kustomization)] = c.Kustomization
	}
	if len(items) > 0 {
		err = o.addItems(items)
	}
	return o, err
}

func (o *overlay) layOver(files map[string]configs.File) {
	o.moved, o.folders = map[string]string{}, map[string]bool{}
	for name, file := range files {
		if file.Path != "" {
			o.moved[name] = file.Path
		} else {
			o.files[name] = append([]byte{}, file.Data...)
		}
		for dir := filepath.Dir(name); !strings.HasPrefix(dir+"/", abi.SourceDir+"/") && !strings.HasPrefix(dir+"/", abi.RemoteDir+"/") && !o.folders[dir]; dir = filepath.Dir(dir) {
			o.folders[dir] = true
		}
	}
}

func (o *overlay) IsDir(path string) bool { return o.folders[path] || o.FileSystem.IsDir(path) }

func (o *overlay) Exists(path string) bool {
	return o.folders[path] || o.files[path] != nil || o.moved[path] != "" || o.FileSystem.Exists(path)
}

func (o *overlay) addItems(items []json.RawMessage) error {
	data, err := o.ReadFile(o.path(o.kustomization))
	if err != nil {
		return err
	}
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		return err
	}
	k.Resources = slices.Insert(k.Resources, 0, itemsFile)
	if o.files[o.path(o.kustomization)], err = json.Marshal(k); err != nil {
		return err
	}
	var stream []byte
	for _, item := range items {
		stream = append(append(stream, item...), "\n---\n"...)
	}
	o.files[o.path(itemsFile)] = stream
	return nil
}

func (o *overlay) path(name string) string { return filepath.Join(o.dir, name) }

func (o *overlay) ReadFile(path string) ([]byte, error) {
	switch data, laidOver := o.files[path]; {
	case !laidOver:
		data, err := o.FileSystem.ReadFile(o.actual(path))
		if o.noteFile(path, data); err == nil && o.probe != nil {
			o.probe.Read = append(o.probe.Read, path)
		}
		return data, err
	case data == nil:
		return nil, fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	default:
		return data, nil
	}
}

func (o *overlay) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if _, laidOver := o.files[path]; laidOver {
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
	} else if o.folders[path] {
		return filesys.ConfirmedDir(path), "", nil
	}
	if actual := o.actual(path); actual != path && !o.IsDir(actual) {
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
	}
	return o.FileSystem.CleanedAbs(path)
}

// actual returns where a path is, which differs for one in a fetched chart, or one that stands for another.
func (o *overlay) actual(path string) string {
	for dir, fetched := range o.pulled {
		if rest, ok := strings.CutPrefix(path, dir); ok && (rest == "" || rest[0] == '/') {
			return fetched + rest
		}
	}
	return cmp.Or(o.moved[path], path)
}

// RemoveAll is how upstream cleans up after a git base.
func (*overlay) RemoveAll(string) error { return nil }
