package main

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/configs"
)

type search struct {
	configs.SearchReplace
	regex *regexp.Regexp
}

func searchReplace(c *call) (err error) {
	var s search
	if err := strictly(c.data(), &s.SearchReplace); err != nil {
		return err
	} else if s.ByValue != "" && s.ByValueRegex != "" {
		return errors.New("by-value and by-value-regex cannot both be set")
	} else if s.regex, err = regexp.Compile(s.ByValueRegex); err != nil {
		return fmt.Errorf("by-value-regex: %w", err)
	} else if _, err := path.Match(s.ByFilePath, ""); err != nil || strings.Contains(s.ByFilePath, "{") {
		return errors.New("by-file-path can have *, **, ? and [a-z], and no other pattern")
	}
	steps := strings.Split(s.ByPath, ".")
	creates := s.PutValue != "" && s.ByValue+s.ByValueRegex == "" && !strings.ContainsAny(s.ByPath, "*[") && !slices.Contains(steps, "")
	return c.each(func(o *yaml.RNode) error {
		file := textAt(o.YNode(), "metadata", "annotations", abi.PathAnnotation)
		switch {
		case s.ByFilePath != "" && !matchSteps(strings.Split(s.ByFilePath, "/"), strings.Split(file, "/"), matchName):
			return nil
		case creates:
			parent, err := o.Pipe(yaml.LookupCreate(yaml.MappingNode, steps[:len(steps)-1]...))
			if err != nil {
				return err
			}
			field := create(parent.YNode(), steps[len(steps)-1])
			*field = yaml.Node{Kind: yaml.ScalarNode, Value: s.PutValue, Style: field.Style & (yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle)}
			return nil
		}
		return walk(o.YNode(), "", s.visit)
	})
}

func (s search) visit(key, value *yaml.Node, at string) (err error) {
	onPath := s.ByPath != "" && matchSteps(strings.Split(s.ByPath, "."), strings.Split(at, "."), matchField)
	if value.Kind == yaml.SequenceNode && key != nil && onPath && s.PutComment != "" && len(value.Content) > 0 {
		key.LineComment, value.Style = "# "+s.PutComment, 0
	}
	byValue := s.ByValue+s.ByValueRegex != ""
	if value.Kind != yaml.ScalarNode || isBookkeeping(at) || !onPath && (s.ByPath != "" || !byValue) ||
		byValue && (s.ByValue != "" && s.ByValue != value.Value || !s.regex.MatchString(value.Value)) {
		return nil
	}
	if s.PutComment != "" {
		if value.LineComment, err = s.expand("# "+s.PutComment, value.Value); err != nil {
			return err
		}
	}
	if s.PutValue != "" {
		value.Tag = ""
		value.Value, err = s.expand(s.PutValue, value.Value)
	}
	return err
}

func isBookkeeping(at string) bool {
	key, _ := strings.CutPrefix(at, "metadata.annotations.")
	return strings.HasPrefix(key, "internal.config.kubernetes.io/") || slices.Contains([]string{"config.k8s.io/id", "config.kubernetes.io/path", "config.kubernetes.io/index"}, key)
}

// expand fills in the groups that the regular expression has captured.
func (s search) expand(pattern, value string) (_ string, err error) {
	if s.ByValueRegex == "" {
		return pattern, nil
	}
	groups := s.regex.FindStringSubmatch(value)
	return regexp.MustCompile(`\$\{\d+\}`).ReplaceAllStringFunc(pattern, func(reference string) string {
		if n, _ := strconv.Atoi(reference[2 : len(reference)-1]); n > 0 && n < len(groups) {
			return groups[n]
		}
		err = fmt.Errorf("by-value-regex has no group %s", reference)
		return reference
	}), err
}

// matchSteps matches a path, in which ** stands for any number of steps.
func matchSteps(pattern, steps []string, one func(pattern, step string) bool) bool {
	for ; len(pattern) > 0 && pattern[0] != "**"; pattern, steps = pattern[1:], steps[1:] {
		if len(steps) == 0 || !one(pattern[0], steps[0]) {
			return false
		}
	}
	if len(pattern) == 0 {
		return len(steps) == 0
	}
	for i := range len(steps) + 1 {
		if matchSteps(pattern[1:], steps[i:], one) {
			return true
		}
	}
	return false
}

func matchName(pattern, name string) bool {
	matches, _ := path.Match(pattern, name) // it has been checked
	return matches
}

func matchField(pattern, step string) bool {
	name, index, indexed := strings.Cut(step, "[")
	wantedName, wantedIndex, _ := strings.Cut(pattern, "[")
	return pattern == "*" || pattern == step || indexed && (wantedName == "*" || wantedName == name) && (wantedIndex == "*]" || wantedIndex == index)
}
