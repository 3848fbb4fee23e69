package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
)

const maxRows = 10_000

type generator struct {
	List *struct {
		Elements     []row
		ElementsYaml string
	}
	Git           *gitGenerator
	Clusters      *clusterGenerator
	Matrix, Merge *combination
	Selector      selector
}

type combination struct {
	Generators []map[string]any
	MergeKeys  []string
}

// rows returns the rows of a generator that match its selector.
func (set *applicationSet) rows(written map[string]any, depth int) (rows []row, err error) {
	var g generator
	switch err = convert(written, &g); {
	case err != nil:
	case g.List != nil:
		var more []row
		err = delivery.DecodeYAML(g.List.ElementsYaml, &more)
		for _, element := range g.List.Elements {
			rows = append(rows, set.shaped(element))
		}
		rows = append(rows, more...)
	case g.Git != nil:
		rows, err = set.gitRows(g.Git)
	case g.Clusters != nil:
		rows, err = set.clusterRows(g.Clusters)
	case (g.Matrix != nil || g.Merge != nil) && depth > 1:
		err = errors.New("matrix and merge generators nest only once")
	case g.Matrix != nil:
		rows, err = set.matrixRows(g.Matrix, depth)
	case g.Merge != nil:
		rows, err = set.mergeRows(g.Merge, depth)
	default:
		kinds := slices.DeleteFunc(slices.Sorted(maps.Keys(written)), func(key string) bool { return key == "selector" })
		err = delivery.Unknown(".", "the generator %s asks a service or a cluster", cmp.Or(kinds...))
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(rows, func(r row) bool { return !g.Selector.matches(flatten(row{}, "", r)) }), nil
}

// shaped returns nested parameters as the set's templates take them.
func (set *applicationSet) shaped(nested row) row {
	if set.GoTemplate {
		return nested
	}
	return flatten(row{}, "", nested)
}

// withValues adds a generator's values, which are templates of its own parameters.
func (set *applicationSet) withValues(r row, values map[string]any) (row, error) {
	filled, err := set.fill(values, r)
	if len(values) > 0 {
		maps.Copy(r, set.shaped(row{"values": filled}))
	}
	return r, err
}

func (set *applicationSet) matrixRows(m *combination, depth int) (rows []row, _ error) {
	if len(m.Generators) != 2 {
		return nil, errors.New("a matrix has exactly two generators")
	}
	firsts, err := set.rows(m.Generators[0], depth+1)
	if err != nil {
		return nil, err
	}
	for _, first := range firsts {
		second, err := set.fill(m.Generators[1], first)
		if err != nil {
			return nil, err
		}
		seconds, err := set.rows(second.(map[string]any), depth+1)
		if err != nil {
			return nil, err
		} else if len(rows)+len(seconds) > maxRows {
			return nil, fmt.Errorf("a matrix has more than the limit of %d rows", maxRows)
		}
		for _, other := range seconds {
			for _, key := range slices.Sorted(maps.Keys(other)) {
				if value, clashes := first[key]; !set.GoTemplate && clashes && fmt.Sprint(value) != fmt.Sprint(other[key]) {
					return nil, fmt.Errorf("both generators of a matrix have the parameter %s, with different values", key)
				}
			}
			rows = append(rows, delivery.MergeValues(other, first))
		}
	}
	return rows, nil
}

func (set *applicationSet) mergeRows(m *combination, depth int) (rows []row, _ error) {
	if len(m.Generators) < 2 || len(m.MergeKeys) == 0 {
		return nil, errors.New("a merge has mergeKeys, and at least two generators")
	}
	position := map[string]int{}
	for i, written := range m.Generators {
		more, err := set.rows(written, depth+1)
		if err != nil {
			return nil, err
		}
		seen := map[string]bool{}
		for _, r := range more {
			var values []any
			for _, name := range m.MergeKeys {
				values = append(values, r[name])
			}
			encoded, _ := json.Marshal(values) // they were decoded from JSON
			key := string(encoded)
			if at, known := position[key]; seen[key] {
				return nil, fmt.Errorf("two rows of a merge have the key %s", key)
			} else if known {
				rows[at] = delivery.MergeValues(rows[at], r)
			} else if i == 0 {
				position[key], rows = len(rows), append(rows, r)
			}
			seen[key] = true
		}
	}
	return rows, nil
}

type selector struct {
	MatchLabels      map[string]string
	MatchExpressions []struct {
		Key, Operator string
		Values        []string
	}
}

func (s selector) matches(labels row) bool {
	for key, value := range s.MatchLabels {
		if labels[key] != value {
			return false
		}
	}
	for _, e := range s.MatchExpressions {
		value, exists := labels[e.Key].(string)
		listed := exists && slices.Contains(e.Values, value)
		if !map[string]bool{"In": listed, "NotIn": !listed, "Exists": exists, "DoesNotExist": !exists}[e.Operator] {
			return false
		}
	}
	return true
}

type clusterGenerator struct {
	Selector selector
	Values   map[string]any
	FlatList bool
}

const inCluster = "https://kubernetes.default.svc"

func (set *applicationSet) clusterRows(g *clusterGenerator) (rows []row, _ error) {
	secrets, err := delivery.List[struct{}](abi.Lookup{APIVersion: "v1", Kind: "Secret", Namespace: set.Namespace})
	if err != nil {
		return nil, err
	}
	secrets = slices.DeleteFunc(secrets, func(s delivery.Live[struct{}]) bool {
		return s.Metadata.Labels["argocd.argoproj.io/secret-type"] != "cluster"
	})
	needsLocal := len(g.Selector.MatchLabels)+len(g.Selector.MatchExpressions) == 0
	if len(secrets) == 0 {
		set.Gap(abi.Gap{Incomplete: true, Folder: "."}, "no cluster's Secret is among the rendered objects, so only Argo CD knows its clusters")
	} else {
		set.Assume("Argo CD has only the clusters whose Secrets are among the rendered objects")
	}
	for _, secret := range secrets {
		data, metadata := secret.Values(), row{}
		if err := convert(map[string]any{"labels": secret.Metadata.Labels, "annotations": secret.Metadata.Annotations}, &metadata); err != nil {
			return nil, err
		}
		maps.DeleteFunc(metadata, func(key string, value any) bool { return value == nil })
		if !g.Selector.matches(flatten(row{}, "", metadata["labels"])) {
			continue
		} else if delivery.IsEncrypted(data["name"] + data["server"] + data["project"]) {
			set.Gap(abi.Gap{Incomplete: true, Folder: "."}, "the Secret %s of a cluster is encrypted", secret.Metadata.Name)
			continue
		}
		needsLocal = needsLocal && data["server"] != inCluster
		rows = append(rows, row{"name": data["name"], "nameNormalized": normalize(data["name"]), "server": data["server"], "project": data["project"], "metadata": metadata})
	}
	if len(secrets) > 0 && len(rows) == 0 && !needsLocal {
		set.Gap(abi.Gap{Incomplete: true, Folder: "."}, "no cluster whose Secret can be read matches its selector, so only Argo CD knows its clusters")
	} else if needsLocal {
		rows = append(rows, row{"name": "in-cluster", "nameNormalized": "in-cluster", "server": inCluster, "project": ""})
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		rows[i], err = set.withValues(set.shaped(rows[i]), g.Values)
	}
	if g.FlatList {
		return []row{{"clusters": rows}}, err
	}
	return rows, err
}
