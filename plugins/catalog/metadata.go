package main

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/filters/annotations"
	"sigs.k8s.io/kustomize/api/filters/labels"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/internal/configs"
)

func setAnnotations(c *call) error {
	var config configs.SetAnnotations
	if err := c.decode(&config, func(data map[string]string) error { config.Annotations = data; return nil }, "SetAnnotations", "SetAnnotationConfig"); err != nil {
		return err
	} else if len(config.Annotations) == 0 {
		return errors.New("its config has no annotations")
	}
	specs, err := fieldSpecs(config.Additional, config.FieldSpecs)
	defaults, tableErr := defaultTable[types.FieldSpec]("commonannotations")
	if err = errors.Join(err, tableErr); err != nil {
		return err
	}
	return c.filter(annotations.Filter{Annotations: config.Annotations, FsSlice: append(specs, defaults...)})
}

func (c *call) labelsConfig() (config configs.SetLabels, err error) {
	err = c.decode(&config, func(data map[string]string) error { config.Labels = data; return nil }, "SetLabels", "SetLabelConfig")
	if err == nil && len(config.Labels) == 0 && c.config.GetKind() != "SetLabels" {
		err = errors.New("its config has no labels")
	}
	return config, err
}

// setCommonLabels is kustomize's commonLabels.
func setCommonLabels(c *call) error {
	config, err := c.labelsConfig()
	if err != nil {
		return err
	}
	specs, err := fieldSpecs(config.Additional, config.FieldSpecs)
	defaults, tableErr := defaultTable[types.FieldSpec]("commonlabels")
	if err = errors.Join(err, tableErr); err != nil {
		return err
	}
	return c.filter(labels.Filter{Labels: config.Labels, FsSlice: append(specs, defaults...)})
}

// labelPlaces returns where an object has labels. In a path, ? follows what must exist already, [] is each element
// of a list, and a final ~ says that only labels which are there are changed.
func labelPlaces(o *yaml.RNode) []string {
	pod := func(at string) []string {
		return []string{at + "?.metadata.labels", at + ".spec.topologySpreadConstraints[].labelSelector.matchLabels~"}
	}
	places := []string{"metadata.labels"}
	switch group, kind := groupOf(o), o.GetKind(); {
	case kind == "Service" && strings.HasSuffix("/"+o.GetApiVersion(), "/v1"):
		return append(places, "spec.selector")
	case kind == "ReplicationController":
		return append(append(places, "spec.selector"), pod("spec.template")...)
	case kind == "StatefulSet" && group == "apps":
		places = append(places, "spec.volumeClaimTemplates[].metadata.labels")
		fallthrough
	case kind == "Deployment", kind == "ReplicaSet", kind == "DaemonSet":
		return append(append(places, "spec.selector.matchLabels"), pod("spec.template")...)
	case kind == "Job" && group == "batch":
		return append(append(places, "spec.selector.matchLabels~"), pod("spec.template")...)
	case kind == "CronJob" && group == "batch":
		return append(append(places, "spec.jobTemplate?.metadata.labels", "spec.jobTemplate.spec.selector.matchLabels~"), pod("spec.jobTemplate.spec.template")...)
	case kind == "PodDisruptionBudget" && group == "policy":
		return append(places, "spec.selector.matchLabels~")
	case kind == "NetworkPolicy" && group == "networking.k8s.io":
		return append(places, "spec.podSelector.matchLabels~", "spec.ingress[].from[].podSelector.matchLabels~", "spec.egress[].to[].podSelector.matchLabels~")
	}
	return places
}

func setLabels(c *call) error {
	config, err := c.labelsConfig()
	if err != nil {
		return err
	} else if config.Additional != nil || config.FieldSpecs != nil {
		return errors.New("from v0.2 on it takes no further fields, and would pass over these\nhint: remove them, or use v0.1.5")
	}
	return c.each(func(o *yaml.RNode) error {
		for _, place := range labelPlaces(o) {
			if !isLocal(o) {
				putLabels(o.YNode(), place, config.Labels)
			}
		}
		return nil
	})
}

func putLabels(node *yaml.Node, place string, labels map[string]string) {
	if at := strings.IndexAny(place, "?["); at >= 0 {
		path, rest := strings.Split(place[:at], "."), strings.TrimLeft(place[at:], "?[].")
		if place[at] == '?' && member(node, path...) != nil {
			putLabels(member(node, path...), rest, labels)
		}
		for _, element := range elementsAt(node, path...) {
			putLabels(element, rest, labels)
		}
		return
	}
	place, onlyChanges := strings.CutSuffix(place, "~")
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if path := append(strings.Split(place, "."), key); !onlyChanges || member(node, path...) != nil {
			setText(node, labels[key], path...)
		}
	}
}
