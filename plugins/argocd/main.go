// The argocd plugin follows Argo CD's Applications and ApplicationSets.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	_ "time/tzdata" // for dateInZone in templates

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

func main() {
	delivery.Main(func(r *delivery.Reader) ([]*delivery.Object, error) {
		if r.Kind == "ApplicationSet" {
			return generate(r)
		}
		return render(r)
	})
}

type application struct {
	*delivery.Reader `json:"-"`

	Project        string
	Destination    struct{ Namespace string }
	Source         json.RawMessage
	Sources        []json.RawMessage
	SourceHydrator *struct{ DrySource json.RawMessage }

	refs map[string]place
}

// place says where a source is. No file can override it.
type place struct{ RepoURL, TargetRevision, Path, Chart, Ref string }

type source struct {
	place
	Helm      *helmSource
	Kustomize *kustomizeSource
	Directory *directorySource
	Plugin    *struct{ Name string }

	app       *application
	root, dir string
}

func render(r *delivery.Reader) (objects []*delivery.Object, _ error) {
	app := &application{Reader: r, refs: map[string]place{}}
	if err := r.Spec(app); err != nil {
		return nil, err
	}
	several := len(app.Sources) > 0
	if app.SourceHydrator != nil {
		app.Sources, several = []json.RawMessage{app.SourceHydrator.DrySource}, false
	} else if !several {
		app.Sources = []json.RawMessage{app.Source}
	}
	places := make([]place, len(app.Sources))
	for i, written := range app.Sources {
		if err := renderer.Decode("source", written, &places[i]); err != nil && written != nil {
			return nil, err
		} else if places[i].RepoURL == "" {
			return nil, errors.New("a source has no repoURL")
		} else if places[i].Ref != "" {
			app.refs["$"+places[i].Ref] = places[i]
		}
	}
	for i, at := range places {
		if several && at.Path+at.Chart == "" && !at.isOCI() {
			continue
		}
		more, err := app.renderSource(app.Sources[i], at)
		r.Lose(err)
		objects = append(objects, more...)
	}
	err := delivery.Place(objects, app.Destination.Namespace)
	return app.withoutRepeats(objects), err
}

// withoutRepeats keeps the last of each identity.
func (app *application) withoutRepeats(objects []*delivery.Object) (kept []*delivery.Object) {
	seen := map[[4]string]bool{}
	for _, o := range slices.Backward(objects) {
		if id := [4]string{o.Group(), o.Kind(), o.Namespace(), o.Name()}; seen[id] {
			app.Warn("%s %s appears more than once, and the last counts", o.Kind(), o.Name())
		} else {
			seen[id], kept = true, append(kept, o)
		}
	}
	slices.Reverse(kept)
	return kept
}

func (p place) isOCI() bool { return strings.HasPrefix(p.RepoURL, "oci://") }

// fetch returns the root of a repository or an artifact.
func (p place) fetch() (string, error) {
	remote := abi.Remote{As: abi.RemoteGit, URL: strings.TrimSpace(p.RepoURL), Ref: p.TargetRevision, Submodules: true}
	if p.isOCI() {
		remote.As, remote.Submodules = abi.RemoteArchive, false
	}
	if strings.ContainsAny(remote.Ref, "*^~<>= ") || strings.HasSuffix(remote.Ref, ".x") {
		remote.Ref = "semver:" + remote.Ref
	}
	return delivery.Fetch(remote, delivery.SameFolder(p.Path))
}

func (app *application) renderSource(written json.RawMessage, at place) (_ []*delivery.Object, err error) {
	s, written := &source{app: app}, withoutEmptyTools(written)
	if err := renderer.Decode("source", written, s); err != nil {
		return nil, err
	} else if s.Chart != "" {
		return s.helm()
	} else if s.root, err = at.fetch(); err != nil {
		return nil, err
	} else if s.dir, err = delivery.Inside(s.root, s.root, at.Path); err != nil {
		return nil, err
	}
	app.Folder = s.folder()
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, fmt.Errorf("its source has no folder %s", at.Path)
	} else if at.isOCI() && len(entries) == 1 && delivery.IsFile(path.Join(s.dir, entries[0].Name(), "Chart.yaml")) {
		s.dir = path.Join(s.dir, entries[0].Name())
	}
	if err := s.override(written); err != nil {
		return nil, err
	}
	switch stated := slices.DeleteFunc([]bool{s.Helm != nil, s.Kustomize != nil, s.Directory != nil, s.Plugin != nil}, func(is bool) bool { return !is }); {
	case len(stated) > 1:
		return nil, errors.New("a source can have only one of helm, kustomize, directory and plugin")
	case s.Plugin != nil:
		return nil, delivery.Unknown(s.folder(), "the config management plugin %s is not run", cmp.Or(s.Plugin.Name, "that claims its folder"))
	case s.Kustomize != nil, len(stated) == 0 && delivery.KustomizationIn(s.dir, delivery.IsFile) != "":
		return s.kustomize()
	case s.Helm != nil, len(stated) == 0 && delivery.IsFile(path.Join(s.dir, "Chart.yaml")):
		return s.helm()
	}
	return s.directory()
}

// withoutEmptyTools drops a block that sets nothing. As in Argo CD, the folder's files then choose the tool.
func withoutEmptyTools(written json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(written, &fields) // its place has been decoded
	var setsNothing func(value json.RawMessage, depth int) bool
	setsNothing = func(value json.RawMessage, depth int) bool {
		var members map[string]json.RawMessage
		if json.Unmarshal(value, &members) != nil {
			return slices.Contains([]string{"false", `""`, "[]"}, string(value))
		}
		for key, member := range members {
			if depth == 0 || !setsNothing(member, map[string]int{"jsonnet": 1}[key]) {
				return false
			}
		}
		return true
	}
	maps.DeleteFunc(fields, func(key string, value json.RawMessage) bool {
		return (key == "helm" || key == "kustomize" || key == "directory") && setsNothing(value, 1)
	})
	written, _ = json.Marshal(fields) // they were decoded
	return written
}

// folder returns the source's folder in the project, or "" if it is elsewhere.
func (s *source) folder() string {
	if inner, isOwn := strings.CutPrefix(s.dir+"/", abi.SourceDir+"/"); isOwn {
		return path.Clean(inner)
	}
	return ""
}

// override applies the folder's .argocd-source files.
func (s *source) override(written []byte) error {
	for _, suffix := range []string{"", "-" + s.app.Name, "-" + s.app.Namespace + "_" + s.app.Name} {
		name := ".argocd-source" + suffix + ".yaml"
		text, err := os.ReadFile(path.Join(s.dir, name))
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		patch := json.RawMessage("{}")
		if err = cmp.Or(err, delivery.DecodeYAML(string(text), &patch)); err == nil {
			written, err = jsonpatch.MergePatch(written, patch)
		}
		patched := source{app: s.app, root: s.root, dir: s.dir}
		if err = cmp.Or(err, json.Unmarshal(written, &patched)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		patched.place = s.place
		*s = patched
	}
	return nil
}

// settings returns Argo CD's own ConfigMap, or nil.
func settings() (*delivery.Live[struct{}], error) {
	return delivery.Find[struct{}]("v1", "ConfigMap", "", "argocd-cm")
}

// expand fills in the variables of the build environment.
func (s *source) expand(text string) string {
	return os.Expand(text, func(name string) string {
		switch app := s.app; name {
		case "$":
			return "$"
		case "ARGOCD_APP_NAME":
			if own, _ := settings(); own != nil && own.Metadata.Namespace != "" && app.Namespace != "" && own.Metadata.Namespace != app.Namespace {
				return app.Namespace + "_" + app.Name
			}
			return app.Name
		case "ARGOCD_APP_REVISION", "ARGOCD_APP_REVISION_SHORT", "ARGOCD_APP_REVISION_SHORT_8":
			app.Guess("$%s is the commit that is yet to be merged", name)
			if s.folder() != "" {
				app.Gap(abi.Gap{Folder: s.folder()}, "each commit to this repository changes it")
			}
			return delivery.StandIn("revision")
		}
		return map[string]string{
			"ARGOCD_APP_NAMESPACE": s.app.Destination.Namespace, "ARGOCD_APP_PROJECT_NAME": s.app.Project, "ARGOCD_APP_SOURCE_PATH": s.Path,
			"ARGOCD_APP_SOURCE_REPO_URL": s.RepoURL, "ARGOCD_APP_SOURCE_TARGET_REVISION": s.TargetRevision,
		}[name]
	})
}
