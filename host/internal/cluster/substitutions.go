package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spyzhov/ajson"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// substitution is one entry of the annotation [object.SubstitutionsKey].
type substitution struct {
	SourceRef struct {
		APIVersion string `json:"apiVersion"`
		Group      string `json:"group"`
		Kind       string `json:"kind"`
		Namespace  string `json:"namespace"`
		Name       string `json:"name"`
	} `json:"sourceRef"`
	SourcePath string `json:"sourcePath"`
	TargetPath string `json:"targetPath"`
	Token      string `json:"token"`

	version string
	source  object.ID // its namespace is as written, until the kind's scope is known
}

func parseSubstitutions(value string) (all []*substitution, _ error) {
	const hint = "it is a list, whose entries have sourceRef (kind, name, and apiVersion or group), sourcePath, targetPath, and optionally token"
	if value == "" {
		return nil, nil
	} else if err := yaml.UnmarshalStrict([]byte(value), &all); err != nil {
		return nil, problem.New("%s: %w", object.SubstitutionsKey, err).Hint(hint)
	}
	for _, s := range all {
		if s == nil || s.SourceRef.Kind == "" || s.SourceRef.Name == "" || s.SourcePath == "" || s.TargetPath == "" {
			return nil, problem.New("%s: an entry is incomplete", object.SubstitutionsKey).Hint(hint)
		}
		ref := s.SourceRef
		s.source = object.ID{Group: cmp.Or(ref.Group, object.Group(ref.APIVersion)), Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
		s.version = ref.APIVersion[strings.LastIndex(ref.APIVersion, "/")+1:]
	}
	return all, nil
}

// sourcesOf returns all that a live object's substitutions may name. A damaged annotation names nothing.
func sourcesOf(value, namespace string) (ids []object.ID) {
	all, _ := parseSubstitutions(value)
	for _, s := range all {
		ids = append(ids, s.source)
		if s.source.Namespace == "" {
			s.source.Namespace = namespace
			ids = append(ids, s.source)
		}
	}
	return ids
}

// findSources makes each member depend on the objects that it is filled from. A namespaced source that names
// no namespace is in the member's namespace.
func (r *run) findSources(ctx context.Context, p *plan) error {
	for _, m := range p.members {
		for _, s := range m.substitutions {
			beside := s.source
			beside.Namespace = cmp.Or(beside.Namespace, m.id.Namespace)
			if p.expected(beside) != nil {
				s.source = beside
			} else if p.expected(s.source) == nil {
				kind, err := p.discovery.FindAnyVersion(ctx, groupKind(s.source).WithVersion(s.version))
				if err != nil {
					return problem.Invalid.New("%s is filled from %s: %w", describe(m.id, m.Source), s.source, err).Hint("check the sourceRef in %s", object.SubstitutionsKey)
				} else if s.source = beside; !kind.Namespaced {
					s.source.Namespace = ""
				}
			}
			if !slices.Contains(m.dependsOn, s.source) {
				m.dependsOn = append(m.dependsOn, s.source)
			}
		}
	}
	return nil
}

// errNoValue means that a source, or its field, is not there.
var errNoValue = errors.New("it is not there")

// fillForPlan fills a member from its sources as they are now. If this run will write one of them, the
// member is filled again after that.
func (r *run) fillForPlan(ctx context.Context, p *plan, m *member) (again bool, err error) {
	again = slices.ContainsFunc(m.substitutions, func(s *substitution) bool {
		return p.earlier[s.source] != nil || p.member(s.source) != nil && p.member(s.source).needsWrite
	})
	// A source in this set may have been applied, and have no status yet.
	if err = r.fill(ctx, p, m); errors.Is(err, errNoValue) && (again || m.live == nil && !slices.ContainsFunc(m.substitutions, func(s *substitution) bool { return p.member(s.source) == nil })) {
		m.Unchecked = "it is filled from an object that is not ready yet"
		return true, nil
	}
	return again, err
}

// fill makes the member's body anew from the source's, with each substitution made.
func (r *run) fill(ctx context.Context, p *plan, m *member) error {
	written := m.written
	target, err := ajson.Unmarshal(written.JSON)
	if err != nil {
		return err
	}
	m.filledWith = nil
	for _, s := range m.substitutions {
		value, err := r.readSource(ctx, p, s)
		if err != nil {
			return fmt.Errorf("%s: %s of %s: %w", object.SubstitutionsKey, s.SourcePath, s.source, err)
		} else if err := s.put(target, value); err != nil {
			return fmt.Errorf("%s: %s: %w", object.SubstitutionsKey, s.TargetPath, err)
		}
		m.filledWith = append(m.filledWith, asText(value))
	}
	if written.JSON, err = ajson.Marshal(target); err != nil {
		return err
	}
	filled, err := newMember(written)
	if err != nil {
		return err
	} else if object.Field[string](filled.body, "metadata", "name") != written.Name || object.Field[string](filled.body, "metadata", "namespace") != written.Namespace {
		return problem.New("%s would change the object's name or namespace, by which it is tracked", object.SubstitutionsKey).Hint("write those in the source")
	}
	m.body, m.labels, m.annotations, filled.resource = filled.body, filled.labels, filled.annotations, m.resource
	r.place(filled)
	if err := r.tidy(ctx, m); err != nil {
		return err
	}
	m.hash, m.secrets = m.digest(), m.secrets.Union(r.secretFields(m))
	return nil
}

// readSource reads with the rights of whoever applies.
func (r *run) readSource(ctx context.Context, p *plan, s *substitution) (*ajson.Node, error) {
	discovery := p.discovery
	if source := p.member(s.source); source != nil && source.Outcome == Done && source.readable.Plural == "" { // its kind is new
		discovery = r.client.Discover()
	}
	kind, err := discovery.FindAnyVersion(ctx, groupKind(s.source).WithVersion(s.version))
	if errors.Is(err, kube.ErrNoKind) {
		return nil, errNoValue
	} else if err != nil {
		return nil, err
	}
	live, err := r.client.Get(ctx, kind.Ref(s.source.Namespace, s.source.Name))
	if err != nil || live == nil {
		return nil, cmp.Or(err, errNoValue)
	}
	encoded, _ := json.Marshal(live.Object) // it was decoded from JSON
	source, err := ajson.Unmarshal(encoded)
	if err != nil {
		return nil, err
	}
	value, err := onlyMatch(source, s.SourcePath)
	if err == nil && groupKind(s.source) == kindSecret && !strings.HasPrefix(value.Path(), "$['metadata']") {
		r.masker.Learn(object.Object{APIVersion: "v1", Kind: kindSecret.Kind, JSON: encoded})
		decoded, _ := base64.StdEncoding.DecodeString(asText(value)) // a value that is not base64 is learned as it is
		r.masker.LearnValues(asText(value), string(decoded))
	}
	return value, err
}

func onlyMatch(root *ajson.Node, path string) (*ajson.Node, error) {
	switch found, err := root.JSONPath(path); {
	case err != nil:
		return nil, problem.New("it is not a JSONPath: %w", err).Hint("write it as $.spec.ports[0].port, or $.metadata.labels['a.b/c']")
	case len(found) == 0:
		return nil, errNoValue
	case len(found) > 1:
		return nil, fmt.Errorf("it matches %d fields, and must match one", len(found))
	default:
		return found[0], nil
	}
}

func asText(value *ajson.Node) string {
	if text, err := value.GetString(); err == nil {
		return text
	}
	return string(value.Source())
}

// put replaces the token in the target's field, or with no token the whole field.
func (s *substitution) put(target, value *ajson.Node) error {
	field, err := onlyMatch(target, s.TargetPath)
	if errors.Is(err, errNoValue) {
		return problem.New("the object has no such field").Hint("write it in the source, with a placeholder for its value")
	} else if err != nil {
		return err
	} else if s.Token == "" {
		return field.SetNode(value)
	}
	text, err := field.GetString()
	if err != nil {
		return problem.New("a token can only be replaced in a string").Hint("leave out token, to replace the whole field")
	} else if !strings.Contains(text, s.Token) {
		return problem.New("it does not hold the token %s", s.Token).Hint("correct one of the two")
	}
	return field.SetString(strings.ReplaceAll(text, s.Token, asText(value)))
}
