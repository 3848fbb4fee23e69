package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

type setters struct {
	values    map[string]string
	reference *regexp.Regexp
	used      bool
}

func applySetters(c *call) error {
	_, err := c.applySetters()
	return err
}

func applySettersStrictly(c *call) error {
	used, err := c.applySetters()
	if err == nil && !used {
		err = errors.New("no field has any of these setters")
	}
	return err
}

func (c *call) applySetters() (used bool, _ error) {
	s := &setters{values: c.data(), reference: regexp.MustCompile(`\$\{([^}]*)\}`)}
	err := c.each(func(o *yaml.RNode) error {
		return walk(o.YNode(), "", func(key, value *yaml.Node, path string) (err error) {
			if value.Kind == yaml.ScalarNode {
				err = s.setScalar(value)
			} else if value.Kind == yaml.SequenceNode && key != nil {
				err = s.setList(key, value)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			return nil
		})
	})
	return s.used, err
}

// patternIn returns a comment's pattern and the names in it, if a value is given for any of them.
func (s *setters) patternIn(comment string) (pattern string, names []string) {
	pattern, marked := strings.CutPrefix(comment, "# kpt-set: ")
	if !marked {
		return "", nil
	}
	for _, match := range s.reference.FindAllStringSubmatch(pattern, -1) {
		names = append(names, match[1])
	}
	if !slices.ContainsFunc(names, func(name string) bool { _, given := s.values[name]; return given }) {
		return "", nil
	}
	s.used = true
	return strings.TrimSpace(pattern), names
}

// setScalar takes missing setters from the field's current value. An unquoted field gets the type of its new text.
func (s *setters) setScalar(field *yaml.Node) (err error) {
	pattern, names := s.patternIn(field.LineComment)
	if names == nil {
		return nil
	}
	literals := s.reference.Split(pattern, -1)
	quoted := make([]string, len(literals))
	for i, literal := range literals {
		quoted[i] = regexp.QuoteMeta(literal)
	}
	present := regexp.MustCompile(strings.Join(quoted, "(.*)")).FindStringSubmatch(field.Value)
	filled := literals[0]
	for i, name := range names {
		value, given := s.values[name]
		if !given && (present == nil || slices.Contains(present[1:], "")) {
			return fmt.Errorf("the setter %s has no value, and the field does not show one\nhint: add it to the config", name)
		} else if !given {
			value = present[i+1]
		}
		filled += value + literals[i+1]
	}
	if field.Value, field.Tag = filled, ""; filled == "" {
		field.Style = yaml.DoubleQuotedStyle
	}
	return nil
}

func (s *setters) setList(key, list *yaml.Node) error {
	comment := key.LineComment
	if list.Style&yaml.FlowStyle != 0 {
		comment = list.LineComment
	}
	pattern, names := s.patternIn(comment)
	if names == nil {
		return nil
	} else if pattern != "${"+names[0]+"}" {
		return errors.New("the pattern of a list must be one setter, and nothing else")
	}
	var elements []*yaml.Node
	if value := s.values[names[0]]; value != "" {
		parsed, err := yaml.Parse(value)
		if err != nil || parsed.YNode().Kind != yaml.SequenceNode {
			return fmt.Errorf("the setter %s is for a list, and its value is none", names[0])
		}
		elements = parsed.Content()
	}
	if list.Content, list.Style, key.LineComment, list.LineComment = elements, 0, comment, ""; len(elements) == 0 {
		list.Style, key.LineComment, list.LineComment = yaml.FlowStyle, "", comment
	}
	return nil
}
