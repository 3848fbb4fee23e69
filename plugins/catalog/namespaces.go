package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/filters/namespace"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/internal/configs"
)

func (c *call) namespaceConfig() (config configs.SetNamespace, err error) {
	err = c.decode(&config, func(data map[string]string) error {
		if config.Namespace, config.Matcher = data["namespace"], data["namespaceMatcher"]; c.config.GetName() == "kptfile.kpt.dev" {
			config.Namespace = cmp.Or(config.Namespace, data["name"])
		}
		return nil
	}, "SetNamespace", "SetNamespaceConfig")
	if err == nil && config.Namespace == "" {
		err = errors.New("its config has no namespace")
	}
	return config, err
}

func isBinding(o *yaml.RNode) bool {
	return o.GetKind() == "RoleBinding" || o.GetKind() == "ClusterRoleBinding"
}

// kustomizeNamespace is kustomize's namespace transformer. With movesAccounts, it also moves subjects that are the package's own ServiceAccounts.
func kustomizeNamespace(movesAccounts bool) func(*call) error {
	return func(c *call) error {
		config, err := c.namespaceConfig()
		if err != nil {
			return err
		}
		specs, err := fieldSpecs(config.Additional, config.FieldSpecs)
		defaults, tableErr := defaultTable[types.FieldSpec]("namespace")
		if err = errors.Join(err, tableErr); err != nil {
			return err
		}
		accounts := map[string]bool{}
		for _, o := range c.items {
			accounts[o.GetName()] = accounts[o.GetName()] || movesAccounts && o.GetKind() == "ServiceAccount"
		}
		for _, o := range c.items {
			for _, subject := range elementsAt(o.YNode(), "subjects") {
				if isBinding(o) && textAt(subject, "kind") == "ServiceAccount" && accounts[textAt(subject, "name")] {
					setText(subject, config.Namespace, "namespace")
				}
			}
		}
		return c.filter(namespace.Filter{Namespace: config.Namespace, FsSlice: append(specs, defaults...)})
	}
}

// reference is a field that names a namespace. It may be absent.
type reference struct {
	object *yaml.RNode
	node   *yaml.Node
	path   []string
}

func (r reference) get() string      { return textAt(r.node, r.path...) }
func (r reference) set(value string) { setText(r.node, value, r.path...) }
func (r reference) isOwn() bool      { return r.path[0] == "metadata" }

// isNamespaced goes by the field, for a kind that Kubernetes does not have.
func isNamespaced(o *yaml.RNode) bool {
	kind := yaml.TypeMeta{APIVersion: o.GetApiVersion(), Kind: o.GetKind()}
	if namespaced, known := openapi.IsNamespaceScoped(kind); known {
		return namespaced
	}
	return member(o.YNode(), "metadata", "namespace") != nil
}

// references returns the namespace fields of all items that are not local config.
func (c *call) references() (all []reference) {
	for _, o := range slices.DeleteFunc(slices.Clone(c.items), isLocal) {
		add := func(node *yaml.Node, path string) { all = append(all, reference{o, node, strings.Split(path, ".")}) }
		switch o.GetApiVersion() + " " + o.GetKind() {
		case "v1 Namespace":
			add(o.YNode(), "metadata.name")
		case "apiextensions.k8s.io/v1 CustomResourceDefinition":
			add(o.YNode(), "spec.conversion.webhook.clientConfig.service.namespace")
		case "apiregistration.k8s.io/v1 APIService":
			add(o.YNode(), "spec.service.namespace")
		}
		for _, subject := range elementsAt(o.YNode(), "subjects") {
			if isBinding(o) && member(subject, "namespace") != nil {
				add(subject, "namespace")
			}
		}
		if isNamespaced(o) {
			add(o.YNode(), "metadata.namespace")
		}
	}
	return all
}

// moveDependencies gives the namespace to each depends-on that passes a test.
func (c *call) moveDependencies(to string, moves func(dependency) bool) {
	for _, o := range c.items {
		if d, ok := dependencyOf(o); ok && d.namespace != "" && !isLocal(o) && moves(d) {
			d.namespace = to
			d.writeTo(o)
		}
	}
}

// names reports whether a dependency has the kind and the name of an object with a reference. The
// releases before v0.4.2 use the version as the core group's name, and so never match a core object.
func names(references []reference, d dependency) bool {
	return slices.ContainsFunc(references, func(r reference) bool {
		return cmp.Or(groupOf(r.object), r.object.GetApiVersion()) == d.group && r.object.GetKind() == d.kind && r.object.GetName() == d.name
	})
}

// replaceOneNamespace changes one namespace to another, and adds none.
func replaceOneNamespace(c *call) error {
	config, err := c.namespaceConfig()
	if err != nil {
		return err
	} else if c.config.GetKind() == "SetNamespace" && config.Matcher != "" {
		return errors.New("this release reads namespaceMatcher only from a ConfigMap")
	}
	references := slices.DeleteFunc(c.references(), func(r reference) bool { return r.get() == "" })
	var declared, used []string
	for _, r := range references {
		if used = append(used, r.get()); r.object.GetKind() == "Namespace" {
			declared = append(declared, r.get())
		}
	}
	old := slices.Compact(slices.Sorted(slices.Values(used)))
	switch {
	case config.Matcher != "" && declared != nil:
		return errors.New("namespaceMatcher cannot be used where there is a Namespace")
	case config.Matcher != "":
		old = []string{config.Matcher}
	case declared != nil:
		old = declared
	}
	if len(old) != 1 {
		return fmt.Errorf("it replaces one namespace, and found %d: %s\nhint: choose with namespaceMatcher", len(old), strings.Join(old, ", "))
	}
	for _, r := range references {
		if r.get() == old[0] {
			r.set(config.Namespace)
		}
	}
	c.moveDependencies(config.Namespace, func(d dependency) bool { return d.namespace == old[0] && names(references, d) })
	return nil
}

func setEveryNamespace(c *call) error {
	config, err := c.namespaceConfig()
	if err != nil {
		return err
	}
	references, old := c.references(), map[string]bool{}
	for _, r := range references {
		old[r.get()] = true
		r.set(config.Namespace)
	}
	c.moveDependencies(config.Namespace, func(d dependency) bool { return old[d.namespace] && names(references, d) })
	return nil
}

// originOf returns the namespace that a reference had in the package that this one was copied from, or "".
func originOf(r reference) string {
	id := strings.Split(textAt(r.object.YNode(), "metadata", "annotations", "internal.kpt.dev/upstream-identifier"), "|")
	switch {
	case len(id) != 4 || !r.isOwn():
		return ""
	case r.object.GetKind() == "Namespace":
		return id[3]
	}
	return id[2]
}

// setNamespaceByOrigin changes all namespaces if they come from one, or else those that match. It leaves the subjects of a RoleBinding.
func setNamespaceByOrigin(c *call) error {
	config, err := c.namespaceConfig()
	if err != nil {
		return err
	}
	references := slices.DeleteFunc(c.references(), func(r reference) bool { return !r.isOwn() && isNamespaced(r.object) })
	origins, present := map[string]bool{}, map[dependency]bool{}
	for _, r := range references {
		if o := r.object; isNamespaced(o) {
			present[dependency{groupOf(o), cmp.Or(r.get(), "default"), o.GetKind(), o.GetName()}], origins[originOf(r)] = true, true
		}
	}
	if delete(origins, ""); origins["~C"] || len(origins) > 1 && config.Matcher == "" {
		return fmt.Errorf("the objects come from several namespaces: %s\nhint: choose with namespaceMatcher", strings.Join(slices.Sorted(maps.Keys(origins)), ", "))
	}
	for _, r := range references {
		now := cmp.Or(r.get(), "default")
		if config.Matcher == "" || config.Matcher == now || config.Matcher == originOf(r) {
			now = config.Namespace
		}
		r.set(now)
	}
	c.moveDependencies(config.Namespace, func(d dependency) bool { return present[d] && cmp.Or(config.Matcher, d.namespace) == d.namespace })
	return nil
}
