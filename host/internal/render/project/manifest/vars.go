package manifest

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/builtin"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Var is an entry under [vars]: a table, or its default alone.
type Var struct {
	Default     *string `toml:"default"`
	Description string  `toml:"description"`
}

// UnmarshalTOML reads either form, whose shape has been checked.
func (v *Var) UnmarshalTOML(value any) error {
	if table, ok := value.(map[string]any); ok {
		v.Description, _ = table["description"].(string)
		value = table["default"]
	}
	if text, ok := value.(string); ok {
		v.Default = &text
	}
	return nil
}

func (m *Manifest) checkVars() error {
	for _, name := range slices.Sorted(maps.Keys(m.Vars)) {
		if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name) {
			return problem.New("vars: %q is not a name", name).Hint("use letters, digits and _, and start with no digit")
		}
	}
	return nil
}

// CheckGiven refuses values for variables that are not declared.
func (m *Manifest) CheckGiven(given map[string]string) (failures error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, declared := m.Vars[name]; !declared {
			failures = errors.Join(failures, problem.New("there is no variable %q", name).Hint("%sdeclare it under [vars]", problem.DidYouMean(name, slices.Sorted(maps.Keys(m.Vars)))))
		}
	}
	return failures
}

// withVars gives each variable the value that is given, or the pipeline's, or its default.
func (m *Manifest) withVars(p Pipeline, given map[string]string) (Pipeline, error) {
	own := p.Vars
	p.Vars = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(m.Vars)) {
		if value, ok := given[name]; ok {
			p.Vars[name] = value
		} else if value, ok := own[name]; ok {
			p.Vars[name] = value
		} else if value := m.Vars[name].Default; value != nil {
			p.Vars[name] = *value
		} else {
			p.Unset = append(p.Unset, name)
		}
	}
	f := filler{Pipeline: p}
	for _, setting := range []*string{&p.ApplySet, &p.Namespace, &p.Context, &p.Cluster} {
		// An empty one would mean the kubeconfig's own cluster, or namespace.
		if written := *setting; written != "" {
			if *setting = f.text(written, false); *setting == "" && f.err == nil {
				f.err = problem.New("%s is empty", written).Hint("give it a value with %s", problem.Var)
			}
		}
	}
	if f.err != nil {
		return p, fmt.Errorf("pipeline %s: %w", p.Name, f.err)
	}
	return p, nil
}

// UnsetError says that variables have no value.
func UnsetError(names ...string) error {
	return problem.New("there is no value for %s", strings.Join(names, ", ")).Hint("%+v %s=VALUE, or give it a default under [vars]", problem.Var, names[0])
}

// Fill returns the step with a pipeline's variables in its paths and its config.
func (s Step) Fill(p Pipeline) (Step, error) {
	if s.Implicit {
		return s, nil
	}
	f := &filler{Pipeline: p}
	f.function, _ = builtin.FunctionOf(s.Use)
	for _, paths := range []*[]string{&s.Files, &s.Read} {
		*paths = slices.Clone(*paths)
		for i, path := range *paths {
			(*paths)[i] = f.text(path, false)
		}
	}
	s.Package = f.text(s.Package, false)
	s.ConfigPath, s.ConfigMap = f.text(s.ConfigPath, false), maps.Clone(s.ConfigMap)
	for key, value := range s.ConfigMap {
		s.ConfigMap[key] = f.text(value, f.isCode(key))
	}
	if s.Config != nil {
		s.Config = f.value(s.Config, false).(map[string]any)
	}
	return s, f.err
}

type filler struct {
	function string // of the catalog, if the step is one
	Pipeline
	err error
}

var (
	reference = regexp.MustCompile(`\$?\$\{vars?\.[^}]*\}`)
	plain     = regexp.MustCompile(`^([\w./:@+=-]*[\w./=])?$`)

	// codeKeys are those of the built-in plugins under which a string is code, or YAML.
	codeKeys = []string{"extCode", "tlaCode", "inject", "patch", "patchesStrategicMerge", "generators", "transformers", "validators"}
)

// text fills in one string. Any value can be a whole one. Among other text, which may
// be code for all we know, it must be a word that ends no string and starts no line.
func (f *filler) text(written string, isCode bool) string {
	return reference.ReplaceAllStringFunc(written, func(found string) string {
		if strings.HasPrefix(found, "$$") {
			return found[1:]
		}
		prefix, name, _ := strings.Cut(strings.TrimSuffix(found, "}"), ".")
		value, known := f.Vars[name]
		switch {
		case prefix != "${vars": // which may be another language's, such as Terraform's
			if known || slices.Contains(f.Unset, name) {
				f.err = problem.New("%s is not filled in", found).Hint("write ${vars.%s}, or $%s to keep it as text", name, found)
			}
			return found
		case slices.Contains(f.Unset, name):
			f.err = UnsetError(name)
		case !known:
			f.err = problem.New("%s: there is no such variable", found).Hint("%sdeclare it under [vars]", problem.DidYouMean(name, slices.Sorted(maps.Keys(f.Vars))))
		case (isCode || found != written) && !plain.MatchString(value):
			f.err = problem.New("%s stands in code or in a longer text, where its value may have only letters, digits and _./:@+=-, and may not end in one of :@+-", found).
				Hint("give it a key of its own, such as one under extStr, or use the substitute plugin")
		}
		return value
	})
}

func (f *filler) value(written any, isCode bool) any {
	switch written := written.(type) {
	case string:
		return f.text(written, isCode)
	case map[string]any:
		filled := make(map[string]any, len(written))
		for key, member := range written {
			filled[key] = f.value(member, isCode || f.isCode(key))
		}
		return filled
	case []map[string]any:
		return fillEach(f, written, isCode)
	case []any:
		return fillEach(f, written, isCode)
	}
	return written
}

func fillEach[T any](f *filler, list []T, isCode bool) []any {
	filled := make([]any, len(list))
	for i, element := range list {
		filled[i] = f.value(element, isCode)
	}
	return filled
}

func (f *filler) isCode(key string) bool {
	return slices.Contains(codeKeys, key) || f.function == "starlark" && key == "source"
}
