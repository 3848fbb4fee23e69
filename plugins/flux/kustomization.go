package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
	"github.com/bulkhead/bulkhead/plugins/internal/fluxsource"
)

type kustomizationSpec struct {
	Path      string
	SourceRef fluxsource.Reference

	TargetNamespace, NamePrefix, NameSuffix *string
	Components, BuildMetadata               []string
	IgnoreMissingComponents                 bool
	edits

	PostBuild      postBuild
	CommonMetadata delivery.Stamp
}

// edits are what a Kustomization and a post-renderer share.
type edits struct {
	Patches []struct {
		Patch  string `json:"patch,omitempty"`
		Target any    `json:"target,omitempty"`
	}
	Images []struct{ Name, NewName, NewTag, Digest string }
	// Only API versions before v1 have these fields.
	PatchesStrategicMerge []json.RawMessage
	PatchesJSON6902       []struct {
		Patch  json.RawMessage
		Target any
	}
}

func (e edits) addTo(k delivery.Kustomization) {
	for _, patch := range e.Patches {
		k.Append("patches", patch)
	}
	for _, patch := range e.PatchesStrategicMerge {
		k.Append("patchesStrategicMerge", string(patch))
	}
	for _, patch := range e.PatchesJSON6902 {
		k.Append("patchesJson6902", map[string]any{"patch": string(patch.Patch), "target": patch.Target})
	}
	for _, image := range e.Images {
		entry := k.Named("images", image.Name)
		if image.NewName != "" {
			entry["newName"] = image.NewName
		}
		if image.NewTag+image.Digest != "" {
			entry["newTag"], entry["digest"] = image.NewTag, image.Digest
		}
	}
}

func build(r *delivery.Reader) ([]*delivery.Object, error) {
	var spec kustomizationSpec
	if err := r.Spec(&spec); err != nil {
		return nil, err
	}
	source, err := fluxsource.Open(r, spec.SourceRef.From(r.Namespace), spec.Path)
	if err != nil {
		return nil, err
	}
	dir := source.Name(source.Path(spec.Path))
	r.Folder = delivery.SameFolder(spec.Path)
	if !source.IsDir(dir) {
		return nil, fmt.Errorf("its source has no folder %s", spec.Path)
	}
	file, k, err := spec.kustomization(source, dir)
	if err != nil {
		return nil, err
	}
	files := map[string]configs.File{}
	maps.Copy(files, source.Files)
	files[source.Path(file)] = k.File()
	objects, probe, err := r.Kustomize(configs.Kustomize{Path: source.Path(dir), Files: files, NoHelm: true, LoadRestrictor: "LoadRestrictionsNone"})
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(o *delivery.Object) bool { return o.Group() == "kustomize.config.k8s.io" })
	for _, o := range objects { // a file is read where its link leads, but its objects name the link
		if path.IsAbs(o.Source) {
			probe.Read = append(probe.Read, o.Source)
		} else if o.Source != "" && !strings.Contains(o.Source, "://") {
			probe.Read = append(probe.Read, path.Join(abi.SourceDir, o.Source))
		}
	}
	for _, at := range slices.Compact(slices.Sorted(slices.Values(probe.Read))) {
		if name := source.Name(at); name != "" && name != file && !source.IsFile(name) {
			return nil, fmt.Errorf("%s is ignored or is a link, so Flux leaves it out of the source", name)
		}
	}
	if objects, err = spec.PostBuild.substitute(r, objects); err != nil {
		return nil, err
	}
	owner(r, "kustomize.toolkit.fluxcd.io").Put(objects)
	spec.CommonMetadata.Put(objects)
	return objects, nil
}

// kustomization returns the folder's kustomization, or one that lists its files, with the spec's edits.
func (spec kustomizationSpec) kustomization(source *fluxsource.Artifact, dir string) (file string, k delivery.Kustomization, _ error) {
	k = delivery.Kustomization{}
	if file = delivery.KustomizationIn(dir, source.IsFile); file == "" {
		file = path.Join(dir, delivery.KustomizationNames[0])
		resources, err := scan(source, dir)
		if err != nil {
			return "", nil, err
		}
		for _, name := range resources {
			k.Append("resources", "."+strings.TrimPrefix(source.Path(name), source.Path(dir)))
		}
		if len(resources) == 0 { // kustomize refuses an empty one
			k["namespace"] = "_placeholder"
		}
	} else if err := source.Decode(file, &k); err != nil {
		return "", nil, err
	} else if len(k.List("resources")) == 0 {
		k["buildMetadata"] = []string{"originAnnotations"}
	}
	for key, value := range map[string]*string{"namespace": spec.TargetNamespace, "namePrefix": spec.NamePrefix, "nameSuffix": spec.NameSuffix} {
		if value != nil && *value != "" {
			k[key] = *value
		}
	}
	for _, component := range spec.Components {
		if path.IsAbs(component) || strings.Contains(component, "://") || strings.HasPrefix(component, "git@") {
			return "", nil, fmt.Errorf("the component %s is not a relative path", component)
		} else if !spec.IgnoreMissingComponents || source.IsDir(path.Join(dir, component)) {
			k.Append("components", component)
		}
	}
	if spec.addTo(k); len(spec.BuildMetadata) > 0 {
		k["buildMetadata"] = spec.BuildMetadata
	}
	return file, k, nil
}

// scan returns the YAML files under a folder. A subfolder with a kustomization stands for all in it.
func scan(source *fluxsource.Artifact, dir string) ([]string, error) {
	files, folders, err := source.List(dir)
	found := slices.DeleteFunc(files, func(name string) bool { return path.Ext(name) != ".yaml" && path.Ext(name) != ".yml" })
	for _, folder := range folders {
		inside := []string{folder}
		if err == nil && delivery.KustomizationIn(folder, source.IsFile) == "" {
			inside, err = scan(source, folder)
		}
		found = append(found, inside...)
	}
	slices.Sort(found)
	return found, err
}
