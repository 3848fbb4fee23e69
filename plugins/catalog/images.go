package main

import (
	"errors"
	"slices"

	"sigs.k8s.io/kustomize/api/filters/imagetag"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/bulkhead/bulkhead/internal/configs"
)

func (c *call) imageFilter() (f imagetag.Filter, err error) {
	var config configs.SetImage
	if err := c.decode(&config, func(data map[string]string) error { return strictly(data, &config.Image) }, "SetImage"); err != nil {
		return f, err
	}
	image := config.Image
	if image.Name == "" || image.NewName+image.NewTag+image.Digest == "" {
		return f, errors.New("its config needs the image's name, and one of newName, newTag and digest")
	}
	f.ImageTag = types.Image{Name: image.Name, NewName: image.NewName, NewTag: image.NewTag, Digest: image.Digest}
	f.FsSlice, err = fieldSpecs(config.Additional, nil)
	return f, err
}

func containersUnder(path, kind string) types.FsSlice {
	gvk := resid.Gvk{Kind: kind}
	return types.FsSlice{{Gvk: gvk, Path: path + "/containers[]/image"}, {Gvk: gvk, Path: path + "/initContainers[]/image"}}
}

// setImageByPath looks at two places in objects of any kind.
func setImageByPath(c *call) error {
	f, err := c.imageFilter()
	if err != nil {
		return err
	} else if f.ImageTag.NewTag != "" && f.ImageTag.Digest != "" {
		return errors.New("newTag and digest cannot both be set")
	}
	f.FsSlice = slices.Concat(f.FsSlice, containersUnder("spec", ""), containersUnder("spec/template/spec", ""))
	return c.filter(f)
}

// setImageByKind looks at the kinds that it knows. A digest wins over a tag there.
func setImageByKind(c *call) error {
	additional, err := c.imageFilter()
	if err != nil {
		return err
	}
	known := imagetag.Filter{ImageTag: additional.ImageTag, FsSlice: containersUnder("spec", "Pod")}
	for _, kind := range []string{"Deployment", "StatefulSet", "ReplicaSet", "DaemonSet", "PodTemplate"} {
		known.FsSlice = append(known.FsSlice, containersUnder("spec/template/spec", kind)...)
	}
	if known.ImageTag.Digest != "" {
		known.ImageTag.NewTag = ""
	}
	return errors.Join(c.filter(known), c.filter(additional))
}
