package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/internal/problem"
)

var konfigurations = kube.Resource{
	Group: konfiguration.Kind.Group, Version: konfiguration.Kind.Version, Kind: konfiguration.Kind.Kind, Plural: "konfigurations", Namespaced: true,
}

// maxDependencies bounds the Konfigurations that one depends on, directly or not.
const maxDependencies = 1000

// graph reads dependencies from the server, since they may belong to another shard.
type graph struct {
	*reconciliation
	read map[key]*konfiguration.Konfiguration // with no UID where there is none
}

func (r *reconciliation) checkDependencies(ctx context.Context) error {
	g := graph{r, map[key]*konfiguration.Konfiguration{}}
	err := g.visit(ctx, &r.k, []key{r.key})
	for _, ref := range r.k.Spec.DependsOn {
		if err != nil {
			break
		}
		name := dependency(&r.k, ref)
		switch needed := g.read[name]; {
		case needed.UID == "":
			err = fmt.Errorf("the dependency %s does not exist", name)
		case needed.Status.ObservedGeneration != needed.Generation || !meta.IsStatusConditionTrue(needed.Status.Conditions, ready):
			err = fmt.Errorf("the dependency %s is not ready", name)
		}
	}
	if err != nil {
		for name, k := range g.read {
			r.awaited[konfigurations.Ref(name.Namespace, name.Name)] = k.ResourceVersion
		}
	}
	return err
}

func dependency(of *konfiguration.Konfiguration, ref konfiguration.Reference) key {
	if ref.Namespace == "" {
		ref.Namespace = of.Namespace
	}
	return key{Namespace: ref.Namespace, Name: ref.Name}
}

func (g graph) visit(ctx context.Context, k *konfiguration.Konfiguration, trail []key) error {
	for _, ref := range k.Spec.DependsOn {
		name := dependency(k, ref)
		if _, err := g.namespaceOf(konfiguration.Reference{Namespace: name.Namespace}); err != nil {
			return fmt.Errorf("the dependency %s: %w", name, err)
		}
		if start := slices.Index(trail, name); start >= 0 {
			var names []string
			for _, step := range append(trail[start:], name) {
				names = append(names, step.String())
			}
			return problem.New("dependsOn has a cycle: %s", strings.Join(names, " → ")).Hint("remove one of these")
		} else if g.read[name] != nil {
			continue
		} else if len(g.read) == maxDependencies {
			return fmt.Errorf("it has more than the limit of %d dependencies", maxDependencies)
		}
		needed := new(konfiguration.Konfiguration)
		if _, err := g.own.GetInto(ctx, konfigurations.Ref(name.Namespace, name.Name), needed); err != nil {
			return fmt.Errorf("the dependency %s: %w", name, err)
		}
		g.read[name] = needed
		if err := g.visit(ctx, needed, append(trail, name)); err != nil {
			return err
		}
	}
	return nil
}
