package main

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/bulkhead/bulkhead/abi"
)

// The top folders of a hierarchical repository.
const (
	systemDir     = "system"
	registryDir   = "clusterregistry"
	clusterDir    = "cluster"
	namespacesDir = "namespaces"
)

// homes are the top folders of the kinds whose scope does not decide that.
var homes = map[groupKind]string{
	repoKind: systemDir, hierarchyConfigKind: systemDir, clusterKind: registryDir, clusterSelectorKind: registryDir,
	namespaceKind: namespacesDir, namespaceSelectorKind: namespacesDir,
}

const depthSuffix = ".tree.hnc.x-k8s.io/depth"

// hierarchy is a repository in which an object's folder says where it goes.
type hierarchy struct {
	*fleet
	root         string // from the project root: empty, or with a slash at its end
	notInherited map[groupKind]bool
}

func sourceOf(o abi.Object) string { return o.Annotations()[abi.PathAnnotation] }

// findHierarchy returns the hierarchical repository that a Repo marks, or nil.
func (f *fleet) findHierarchy(objects []abi.Object) *hierarchy {
	_, repos := split(objects, is(repoKind))
	if len(repos) == 0 {
		if i := slices.IndexFunc(objects, is(hierarchyConfigKind)); i >= 0 {
			f.Errorf(objects[i], "", "KNV1017: it is for a hierarchical repository, and there is no Repo; add system/repo.yaml, or render the folder that has it")
		}
		return nil
	}
	for _, other := range repos[1:] {
		f.Errorf(other, "", "KNV2012: %s has a Repo too; render each repository by itself", sourceOf(repos[0]))
	}
	at := strings.LastIndex("/"+sourceOf(repos[0]), "/"+systemDir+"/")
	if at < 0 {
		f.Errorf(repos[0], "", "KNV1039: a Repo marks a hierarchical repository, and belongs in a file under its system/; move it there, or remove it")
	} else if version := repos[0].Get("spec", "version"); version != "1.0.0" && version != "0.1.0" {
		f.Errorf(repos[0], "spec.version", `KNV1027: this version of the format is unknown; write "1.0.0"`)
	}
	if f.failed() {
		return nil
	}
	return &hierarchy{fleet: f, root: sourceOf(repos[0])[:at], notInherited: map[groupKind]bool{}}
}

// dirOf returns an object's folder from the repository's top, or "" if it is from elsewhere.
func (h *hierarchy) dirOf(o abi.Object) string {
	if name, within := strings.CutPrefix(sourceOf(o), h.root); within && name != "" {
		return path.Dir(name)
	}
	return ""
}

func (h *hierarchy) holds(o abi.Object) bool {
	return slices.Contains([]string{systemDir, registryDir, clusterDir, namespacesDir}, top(h.dirOf(o)))
}

func top(dir string) string {
	name, _, _ := strings.Cut(dir, "/")
	return name
}

func atOrBelow(dir, above string) bool { return strings.HasPrefix(dir+"/", above+"/") }

// place checks each object's folder, and gives it that folder's Namespace. What system/ holds is not returned.
func (h *hierarchy) place(objects []abi.Object) (placed []abi.Object) {
	isNamespace := map[string]bool{}
	for _, o := range objects {
		if kindOf(o) == namespaceKind {
			isNamespace[h.dirOf(o)] = true
		}
	}
	for _, o := range objects {
		if h.holds(o) && !h.checkFolder(o, isNamespace[h.dirOf(o)]) {
			continue
		}
		switch dir := h.dirOf(o); {
		case kindOf(o) == hierarchyConfigKind:
			h.readConfig(o)
			continue
		case kindOf(o) == repoKind:
			continue
		case top(dir) != namespacesDir || kindOf(o) == namespaceSelectorKind:
		case kindOf(o) == namespaceKind:
			for depth := 0; dir != namespacesDir; depth, dir = depth+1, path.Dir(dir) {
				o.Set(strconv.Itoa(depth), "metadata", "labels", path.Base(dir)+depthSuffix)
			}
		case isNamespace[dir]:
			o.Set(path.Base(dir), "metadata", "namespace")
		}
		placed = append(placed, o)
	}
	return placed
}

// checkFolder reports whether an object may be where it is.
func (h *hierarchy) checkFolder(o abi.Object, inNamespace bool) bool {
	dir, kind, before := h.dirOf(o), kindOf(o), len(h.Results)
	home := homes[kind]
	if namespaced, known := h.namespaced[kind]; home == "" && (known || top(dir) == systemDir || top(dir) == registryDir) {
		if home = clusterDir; namespaced {
			home = namespacesDir
		}
	}
	_, selected := o.Annotations()[namespaceSelectorKey]
	switch {
	case home != "" && home != top(dir):
		h.Errorf(o, "", "KNV1039: a %s does not belong under %s/; move it under %s/", o.Kind(), top(dir), home)
	case kind == namespaceKind && dir == namespacesDir:
		h.Errorf(o, "", "KNV1019: a Namespace needs a folder of its own; move it to namespaces/%s/", o.Name())
	case kind == namespaceKind && path.Base(dir) != o.Name():
		h.Errorf(o, "metadata.name", "KNV1020: a Namespace has the name of its folder, which is %s; rename one of the two", path.Base(dir))
	case o.Namespace() != "" && top(dir) != namespacesDir:
		h.Errorf(o, "metadata.namespace", "KNV1009: what is under %s/ is in no namespace; remove the field, or move the file under namespaces/", top(dir))
	case o.Namespace() != "" && o.Namespace() != path.Base(dir):
		h.Errorf(o, "metadata.namespace", "KNV1009: its folder, %s, says which namespace it is in; remove the field, or move the file", dir)
	case kind == namespaceSelectorKind && inNamespace:
		h.Errorf(o, "", "KNV1038: a NamespaceSelector cannot be in a Namespace's folder; move it to a folder above")
	case kind == namespaceSelectorKind && o.Get("spec", "mode") == "dynamic":
		h.Errorf(o, "spec.mode", "KNV1014: in a hierarchical repository a NamespaceSelector is static; remove the field")
	case selected && kind != namespaceKind && (inNamespace || top(dir) == clusterDir):
		h.Errorf(o, annotationField(namespaceSelectorKey), "KNV1052: it filters what Namespaces inherit, and none inherits from %s; remove it, or move the file to a folder above the Namespaces", dir)
	}
	for key := range o.Labels() {
		if strings.HasSuffix(key, depthSuffix) {
			h.Errorf(o, "metadata.labels", "KNV1057: the labels that end in %s come from the folders; remove them", depthSuffix)
			break
		}
	}
	return len(h.Results) == before
}

// readConfig notes the kinds that a HierarchyConfig keeps from being inherited.
func (h *hierarchy) readConfig(o abi.Object) {
	var resources []struct {
		Group, HierarchyMode string
		Kinds                []string
	}
	encoded, _ := json.Marshal(o.Get("spec", "resources")) // it was decoded
	if err := json.Unmarshal(encoded, &resources); err != nil {
		h.Errorf(o, "spec.resources", "KNV1006: %v", err)
	}
	for _, r := range resources {
		if !slices.Contains([]string{"", "inherit", "none"}, r.HierarchyMode) {
			h.Errorf(o, "spec.resources", "KNV1042: the hierarchyMode %q is unknown; write inherit or none", r.HierarchyMode)
		} else if len(r.Kinds) == 0 {
			h.Errorf(o, "spec.resources", "KNV1041: an entry has no kinds; list them")
		}
		for _, name := range r.Kinds {
			kind := groupKind{r.Group, name}
			if namespaced, known := h.namespaced[kind]; homes[kind] != "" || name == "" {
				h.Errorf(o, "spec.resources", "KNV1041: the kind %q cannot be inherited; remove it", name)
			} else if known && !namespaced {
				h.Errorf(o, "spec.resources", "KNV1046: a %s is in no namespace, so it cannot be inherited; remove it", name)
			}
			h.notInherited[kind] = r.HierarchyMode == "none"
		}
	}
}

// inherit replaces each object of a folder that is no Namespace's with its copies in the Namespaces below.
func (h *hierarchy) inherit(objects []abi.Object) (all []abi.Object) {
	own, below := map[string]abi.Object{}, map[string][]abi.Object{}
	for _, o := range objects {
		if dir := h.dirOf(o); kindOf(o) == namespaceKind && h.holds(o) && own[dir] == nil {
			for own[dir] = o; dir != namespacesDir; {
				dir = path.Dir(dir)
				below[dir] = append(below[dir], o)
			}
		}
	}
	for _, o := range objects {
		dir := h.dirOf(o)
		for above := path.Dir(dir); top(above) == namespacesDir; above = path.Dir(above) {
			if own[above] != nil {
				h.Errorf(o, "", "KNV1003: %s is a Namespace's folder, which has no subfolders; move the file", above)
			}
		}
		if top(dir) != namespacesDir || own[dir] != nil {
			all = append(all, o)
		} else {
			all = append(all, h.copies(o, below[dir])...)
		}
	}
	if !h.failed() {
		h.checkUnique(all)
	}
	return all
}

func (h *hierarchy) copies(o abi.Object, namespaces []abi.Object) (copies []abi.Object) {
	dir, name := h.dirOf(o), o.Annotations()[namespaceSelectorKey]
	s := h.namespaceSelectors[name]
	switch {
	case len(namespaces) == 0:
		h.Errorf(o, "", "KNV1044: no Namespace for this cluster is at or below %s, so nothing inherits it; add one, or give the object the same cluster selector", dir)
	case h.notInherited[kindOf(o)]:
		h.Errorf(o, "", "KNV1007: a HierarchyConfig says that a %s is not inherited; move it into a Namespace's folder", o.Kind())
	case name != "" && !atOrBelow(dir, h.dirOf(s.object)):
		h.Errorf(o, annotationField(namespaceSelectorKey), "KNV1013: the NamespaceSelector %s is in %s; move it to this folder, or to one above", name, cmp.Or(h.dirOf(s.object), "another source"))
	}
	for _, namespace := range namespaces {
		if name == "" || s.Matches(labels.Set(namespace.Labels())) {
			copies = append(copies, inNamespace(o, namespace.Name()))
			removeSelectors(copies[len(copies)-1], namespaceSelectorKey)
		}
	}
	if len(copies) == 0 && len(namespaces) > 0 {
		h.Warnf(o, "", "the NamespaceSelector %s matches no Namespace below %s, so it has no copy", name, dir)
	}
	return copies
}

func (h *hierarchy) checkUnique(objects []abi.Object) {
	type identity struct {
		groupKind
		namespace, name string
	}
	first := map[identity]abi.Object{}
	for _, o := range objects {
		if id := (identity{kindOf(o), o.Namespace(), o.Name()}); first[id] == nil {
			first[id] = o
		} else if h.holds(o) {
			h.Errorf(o, "metadata.name", "KNV1029: %s gives an object of this kind, namespace and name too; remove or rename one", sourceOf(first[id]))
		}
	}
}
