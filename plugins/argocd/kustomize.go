package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
)

type kustomizeSource struct {
	NamePrefix, NameSuffix, Namespace string
	KubeVersion                       string
	APIVersions                       []string
	Images, Components                []string
	Patches                           []any
	Replicas                          []struct {
		Name  string
		Count json.Number
	}
	CommonLabels, CommonAnnotations map[string]string

	ForceCommonLabels, LabelWithoutSelector, LabelIncludeTemplates             bool
	ForceCommonAnnotations, CommonAnnotationsEnvsubst, IgnoreMissingComponents bool
}

func (s *source) kustomize() ([]*delivery.Object, error) {
	options, known, err := s.app.buildOptions()
	if err != nil {
		return nil, err
	}
	config := configs.Kustomize{Path: s.dir, NoHelm: !strings.Contains(options, "--enable-helm")}
	own := cmp.Or(s.Kustomize, new(kustomizeSource))
	if config.KubeVersion, config.APIVersions = cmp.Or(own.KubeVersion, s.app.Config.KubeVersion), own.APIVersions; len(own.APIVersions) == 0 {
		config.APIVersions = s.app.Config.APIVersions
	}
	if strings.Contains(options, "LoadRestrictionsNone") {
		config.LoadRestrictor = "LoadRestrictionsNone"
	}
	if file := delivery.KustomizationIn(s.dir, delivery.IsFile); file != "" && s.Kustomize != nil && !reflect.ValueOf(*s.Kustomize).IsZero() {
		k := delivery.Kustomization{}
		text, err := os.ReadFile(file)
		if err = cmp.Or(err, delivery.DecodeYAML(string(text), &k)); err == nil {
			err = s.edit(k)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path.Base(file), err)
		}
		config.Files = map[string]configs.File{file: k.File()}
	}
	objects, err := s.app.build(config)
	if err == nil || delivery.IsRefused(err) {
		return objects, err
	} else if strings.Contains(options, "--enable-alpha-plugins") {
		return nil, delivery.Unknown(cmp.Or(s.folder(), "."), "it does not render without kustomize's plugins, which are not run: %w", err)
	} else if known {
		return nil, err
	}
	config.NoHelm, config.LoadRestrictor = false, "LoadRestrictionsNone"
	if objects, err = s.app.build(config); err == nil {
		s.app.Gap(abi.Gap{}, "it is shown as if Argo CD allowed charts and files outside its folder, since no argocd-cm is among the objects\nhint: pass --argocd-kustomize-options")
	}
	return objects, err
}

// build gives the charts the APIs that the repository defines, if nobody has said which the cluster serves. Objects
// that depend on any other API are a gap.
func (app *application) build(config configs.Kustomize) ([]*delivery.Object, error) {
	objects, probe, err := app.Kustomize(config)
	asked := delivery.ThirdParty(probe.Lacked)
	if len(asked) == 0 || len(config.APIVersions) > 0 {
		return objects, err
	}
	config.APIVersions = asked
	withAll, _, failure := app.Kustomize(config)
	if config.APIVersions = delivery.Served(asked, withAll); len(config.APIVersions) > 0 {
		objects, _, err = app.Kustomize(config)
	}
	if err == nil && (failure != nil || !reflect.DeepEqual(objects, withAll)) {
		app.DependsOnAPIs(slices.DeleteFunc(asked, func(api string) bool { return slices.Contains(config.APIVersions, api) }))
	}
	return objects, err
}

func (app *application) buildOptions() (options string, known bool, _ error) {
	if given := app.Config.KustomizeOptions; given != nil {
		return *given, true, nil
	}
	own, err := settings()
	if own == nil {
		return "", false, err
	}
	return own.Values()["kustomize.buildOptions"], true, err
}

// edit does what Argo CD does with `kustomize edit`.
func (s *source) edit(k delivery.Kustomization) error {
	o := s.Kustomize
	for key, value := range map[string]string{"namePrefix": o.NamePrefix, "nameSuffix": o.NameSuffix, "namespace": o.Namespace} {
		if value != "" {
			k[key] = value
		}
	}
	for _, image := range o.Images {
		if err := setImage(k, s.expand(image)); err != nil {
			return err
		}
	}
	for _, r := range o.Replicas {
		k.Named("replicas", r.Name)["count"] = r.Count
	}
	k.Append("patches", o.Patches...)
	for _, component := range o.Components {
		if _, err := os.Stat(path.Join(s.dir, component)); (err == nil || !o.IgnoreMissingComponents) && !slices.Contains(k.List("components"), any(component)) {
			k.Append("components", component)
		}
	}
	labels, annotations := s.expandAll(o.CommonLabels), o.CommonAnnotations
	if o.CommonAnnotationsEnvsubst {
		annotations = s.expandAll(annotations)
	}
	if o.LabelWithoutSelector && len(labels) > 0 {
		k.Append("labels", map[string]any{"pairs": labels, "includeTemplates": o.LabelIncludeTemplates})
		labels = nil
	}
	return cmp.Or(addPairs(k, "commonLabels", labels, o.ForceCommonLabels), addPairs(k, "commonAnnotations", annotations, o.ForceCommonAnnotations))
}

func (s *source) expandAll(pairs map[string]string) map[string]string {
	expanded := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		expanded[key] = s.expand(pairs[key])
	}
	return expanded
}

func addPairs(k delivery.Kustomization, section string, pairs map[string]string, force bool) error {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if abi.Object(k).Get(section, key) != nil && !force {
			return fmt.Errorf("%s already has %s, and the Application does not force it", section, key)
		}
		abi.Object(k).Set(pairs[key], section, key)
	}
	return nil
}

var imageSetting = regexp.MustCompile(`^(?:([^=]+)=)?([^=@]+?)(?::([\w.*-]+))?(?:@(.+))?$`)

// setImage replaces the entry for an image. A part that is * keeps its old value.
func setImage(k delivery.Kustomization, setting string) error {
	parts := imageSetting.FindStringSubmatch(setting)
	if parts == nil || parts[1]+parts[3]+parts[4] == "" {
		return fmt.Errorf("images: %q sets no name, tag or digest", setting)
	} else if parts[1] == "" {
		parts[1], parts[2] = parts[2], ""
	}
	entry := k.Named("images", parts[1])
	delete(entry, "tagSuffix")
	for i, key := range []string{"newName", "newTag", "digest"} {
		if parts[i+2] != "*" {
			entry[key] = parts[i+2]
		}
	}
	return nil
}
