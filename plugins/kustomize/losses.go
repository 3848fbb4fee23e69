package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// losses finds where kustomize gives something else than its source asks for, and says nothing. The output
// stays as it is.
type losses struct {
	out       *guest.Output
	entries   map[*resource.Resource][]entries // that a patch has thinned out
	releases  map[string]bool                  // the namespaces that charts were rendered for
	unreached map[*resource.Resource]string    // the namespace that skipped a chart's object
	warned    map[string]bool
}

func newLosses(out *guest.Output) *losses {
	return &losses{out, map[*resource.Resource][]entries{}, map[string]bool{}, map[*resource.Resource]string{}, map[string]bool{}}
}

// entries identifies the entries of a list that have the same value for their merge key.
type entries struct{ list, key, value string }

// mergeKeys are the merge keys of Kubernetes' lists. An entry uses the first one that it has.
var mergeKeys = []string{"containerPort", "port", "mountPath", "devicePath", "ip", "topologyKey", "name"}

// group finds the entries of all lists under a node.
func group(node *kyaml.Node, path string, into map[entries][]*kyaml.Node) map[entries][]*kyaml.Node {
	for i, child := range node.Content {
		if node.Kind == kyaml.MappingNode {
			if i%2 == 1 && len(child.Content) > 0 && node.Content[i-1].Value != "openAPIV3Schema" {
				group(child, path+"."+node.Content[i-1].Value, into)
			}
			continue
		}
		for _, key := range mergeKeys {
			if value := scalarAt(child, key); value != "" {
				into[entries{path, key, value}] = append(into[entries{path, key, value}], child)
				group(child, path+"["+value+"]", into)
				break
			}
		}
	}
	return into
}

func scalarAt(node *kyaml.Node, key string) string {
	for i := 0; node.Kind == kyaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1].Value
		}
	}
	return ""
}

// distinct returns what entries say, once each, and the last one last.
func distinct(nodes []*kyaml.Node) (texts []string) {
	for _, node := range nodes {
		encoded, _ := kyaml.NewRNode(node).MarshalJSON() // the object's own output reports an error
		texts = append(slices.DeleteFunc(texts, func(text string) bool { return text == string(encoded) }), string(encoded))
	}
	return texts
}

// aroundPatch notes the entries that a strategic merge drops, because another has their key.
func (l *losses) aroundPatch(target, patch *resource.Resource) (after func()) {
	repeated := map[entries][]string{}
	patched := group(patch.YNode(), "", map[entries][]*kyaml.Node{})
	for _, groups := range []map[entries][]*kyaml.Node{group(target.YNode(), "", map[entries][]*kyaml.Node{}), patched} {
		for e, nodes := range groups {
			if len(nodes) > 1 && len(distinct(nodes)) > 1 && !slices.ContainsFunc(patched[e], func(n *kyaml.Node) bool { return scalarAt(n, "$patch") != "" }) {
				repeated[e] = distinct(nodes)
			}
		}
	}
	return func() {
		if len(repeated) == 0 || target.IsNilOrEmpty() {
			return
		}
		now := group(target.YNode(), "", map[entries][]*kyaml.Node{})
		for e, before := range repeated {
			left := distinct(now[e])
			// Of entries with one name a cluster uses the last. A patch may also replace them, or their list.
			harmless := e.key == "name" && (patched[e] != nil || slices.Equal(left, before[len(before)-1:])) || replaces(patch.YNode()) && len(patched[e]) == 1
			if len(left) > 0 && len(left) < len(before) && !harmless && !slices.Contains(l.entries[target], e) {
				l.entries[target] = append(l.entries[target], e)
			}
		}
	}
}

func replaces(node *kyaml.Node) bool {
	return scalarAt(node, "$patch") == "replace" || slices.ContainsFunc(node.Content, replaces)
}

// noteNamespace notes the objects of charts that a kustomization's namespace should reach, and does not. One that
// its template puts somewhere else on purpose is not among them, nor is one whose chart has a namespace here.
func (l *losses) noteNamespace(k *types.Kustomization, objects []*resource.Resource) {
	if len(l.releases) == 0 {
		return
	}
	for _, r := range objects {
		if r.GetAnnotations(konfig.HelmGeneratedAnnotation)[konfig.HelmGeneratedAnnotation] != "true" || r.CurId().IsClusterScoped() {
			continue
		}
		has := r.GetNamespace()
		if has == "" || l.releases[has] && !slices.ContainsFunc(k.HelmCharts, func(c types.HelmChart) bool { return c.Namespace == has }) {
			l.unreached[r] = k.Namespace
		}
	}
}

// report warns of what a finished object has lost.
func (l *losses) report(r *resource.Resource, source string) {
	warn := func(field string, hazard abi.Hazard, format string, args ...any) {
		l.out.Report(abi.Result{
			Severity: abi.SeverityWarning, Message: fmt.Sprintf(format, args...), Hazard: &hazard, Field: &abi.Field{Path: field}, File: &abi.File{Path: source},
			ResourceRef: &abi.ResourceRef{APIVersion: r.GetApiVersion(), Kind: r.GetKind(), Namespace: r.GetNamespace(), Name: r.GetName()},
		})
	}
	if lost := l.entries[r]; lost != nil {
		now := group(r.YNode(), "", map[entries][]*kyaml.Node{})
		slices.SortFunc(lost, func(a, b entries) int { return cmp.Compare(a.list+a.value, b.list+b.value) })
		for _, e := range lost {
			if len(now[e]) == 1 { // or else a later patch has mended it
				warn(e.list[1:], abi.Hazard{}, "several entries have the %s %s, and kustomize keeps only one when it merges a patch\nhint: %s", e.key, e.value, fixFor(e.key))
			}
		}
	}
	if wanted := l.unreached[r]; wanted != "" && r.GetNamespace() != wanted {
		warn("metadata.namespace", abi.Hazard{UnlessNamespace: wanted}, "the kustomization's namespace, %s, does not reach this object, since kustomize leaves that to its chart\n"+
			"hint: set it with a patch: {target: {kind: %s, name: %s}, patch: '- {op: add, path: /metadata/namespace, value: %[1]s}'}", wanted, r.GetKind(), r.GetName())
	}
}

func fixFor(key string) string {
	if key == "containerPort" || key == "port" {
		return "if their protocols differ, write the protocol in each; otherwise remove one, or write the patches for this object as JSON patches"
	}
	return "remove one, or write the patches for this object as JSON patches"
}

// checkEnvFile never quotes a value, which may be a Secret's.
func (l *losses) checkEnvFile(file string, pairs []types.Pair) {
	for _, pair := range pairs {
		for _, slip := range envSlips {
			if slip.pattern.MatchString(pair.Value) && !l.warned[file+" "+pair.Key] {
				l.warned[file+" "+pair.Key] = true
				l.out.Report(abi.Result{Severity: abi.SeverityWarning, File: &abi.File{Path: guest.SourceName(file)}, Message: fmt.Sprintf(slip.message, pair.Key)})
			}
		}
	}
}

var envSlips = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^(".*"|'.*')\s*$`), "the value of %s keeps its quotes, as in kustomize; remove them, unless they are meant"},
	{regexp.MustCompile(`\s#`), "the value of %s keeps the comment after it, as in kustomize; move a comment to a line of its own"},
}
