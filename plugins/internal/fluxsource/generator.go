package fluxsource

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
)

type generatorSpec struct {
	Sources []struct {
		Alias string
		Reference
	}
	PathPattern string
	Artifacts   []struct {
		Name string
		Copy []copyStep
	}
}

type copyStep struct {
	From, To, Strategy string
	Exclude            []string
}

// generate makes an ExternalArtifact as its ArtifactGenerator does.
func generate(r *delivery.Reader, ref Reference, depth int) (*Artifact, error) {
	generators, err := delivery.List[generatorSpec](abi.Lookup{APIVersion: "source.extensions.fluxcd.io/v1beta1", Kind: "ArtifactGenerator", Namespace: ref.Namespace})
	if err != nil {
		return nil, err
	}
	for _, g := range generators {
		for _, artifact := range g.Spec.Artifacts {
			if artifact.Name != ref.Name || g.Spec.PathPattern != "" {
				continue
			}
			made := newCopy()
			for _, step := range artifact.Copy {
				from, pattern, err := g.Spec.open(r, step.From, ref.Namespace, depth)
				if err == nil {
					err = made.copy(from, pattern, step)
				}
				if err != nil {
					return nil, fmt.Errorf("ArtifactGenerator %s: %s: %w", g.Metadata.Name, step.From, err)
				}
			}
			return made, nil
		}
	}
	return nil, delivery.Unknown(".", "no ArtifactGenerator among the rendered objects names the %s; one with a pathPattern is not followed", ref)
}

func (g generatorSpec) open(r *delivery.Reader, from, namespace string, depth int) (*Artifact, string, error) {
	alias, pattern, _ := strings.Cut(strings.TrimPrefix(from, "@"), "/")
	for _, source := range g.Sources {
		if source.Alias == alias {
			base, _ := doublestar.SplitPattern(pattern)
			a, err := open(r, source.From(namespace), delivery.SameFolder(base), depth+1)
			return a, pattern, err
		}
	}
	return nil, "", fmt.Errorf("no source has the alias %q", alias)
}

func (step copyStep) excludes(name, base string) bool {
	return slices.ContainsFunc(step.Exclude, func(pattern string) bool {
		for above := name; above != "." && above != "/"; above = path.Dir(above) {
			for _, spelling := range []string{above, strings.TrimPrefix(above, base+"/"), path.Base(above)} {
				if doublestar.MatchUnvalidated(pattern, spelling) {
					return true
				}
			}
		}
		return false
	})
}

// copy is like cp -r. Only a pattern that ends in /** drops the folders before that.
func (a *Artifact) copy(from *Artifact, pattern string, step copyStep) (err error) {
	to, base := strings.TrimPrefix(step.To, "@artifact"), path.Clean(pattern)
	isGlob, files := strings.ContainsAny(pattern, "*?[]"), []string{base}
	if isGlob {
		base, _ = doublestar.SplitPattern(pattern)
	}
	if step.Strategy == "Extract" {
		return delivery.Unknown(".", "the strategy Extract is not followed")
	} else if isGlob || from.IsDir(base) {
		if files, err = from.Walk(base); err != nil {
			return err
		}
	} else if !from.IsFile(base) {
		return errors.New("the source has no such path")
	}
	copied := 0
	for _, name := range files {
		if isGlob && !doublestar.MatchUnvalidated(pattern, name) && !doublestar.MatchUnvalidated(pattern+"/**", name) || step.excludes(name, base) {
			continue
		}
		destination := to
		switch folder, isTree := strings.CutSuffix(pattern, "/**"); {
		case isTree:
			destination += "/" + strings.TrimPrefix(name, folder+"/")
		case isGlob:
			destination += "/" + name
		case name != base || strings.HasSuffix(to, "/") || a.IsDir(to):
			destination += "/" + strings.TrimPrefix(name, path.Dir(base)+"/")
		}
		file := from.file(name)
		if copied++; step.Strategy == "Merge" && a.IsFile(destination) {
			if file, err = a.merge(destination, from, name); err != nil {
				return err
			}
		}
		a.Files[a.Path(destination)] = file
	}
	if isGlob && copied == 0 {
		return errors.New("no file matches")
	}
	return nil
}

func (a *Artifact) merge(own string, from *Artifact, name string) (configs.File, error) {
	var base, over map[string]any
	if err := cmp.Or(a.Decode(own, &base), from.Decode(name, &over)); err != nil {
		return configs.File{}, err
	}
	data, err := yaml.Marshal(delivery.MergeValues(base, over))
	return configs.File{Data: data}, err
}

// Decode reads a YAML file.
func (a *Artifact) Decode(name string, into any) error {
	data, err := a.ReadFile(name)
	if err != nil {
		return err
	} else if err := delivery.DecodeYAML(string(data), into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
