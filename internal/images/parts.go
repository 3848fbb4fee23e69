package images

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

// setting is a field, a flag or a variable, and its place among its siblings.
type setting struct {
	name, value string
	at          int
}

// settingsIn returns a list's flags or variables.
func settingsIn(list []any) (settings []setting) {
	for i, element := range list {
		switch element := element.(type) {
		case string:
			if name, value, joined := strings.Cut(element, "="); joined && strings.HasPrefix(name, "-") {
				settings = append(settings, setting{name, value, i})
			} else if flag, _ := list[max(i-1, 0)].(string); strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") && !strings.HasPrefix(element, "-") {
				settings = append(settings, setting{flag, element, i})
			}
		case map[string]any:
			name, _ := element["name"].(string)
			if value, isText := element["value"].(string); isText {
				settings = append(settings, setting{name, value, i})
			}
		}
	}
	return settings
}

var (
	separators = strings.NewReplacer("-", "", "_", "", ".", "")
	// namesImage has the part of a name that its siblings share.
	namesImage = regexp.MustCompile(`^(relatedimage.+|.*image)(?:repository|repo|name)?$`)
	untagged   = regexp.MustCompile(`^(?:` + hostForm + `/)?` + pathForm + `$`)
	noName     = regexp.MustCompile(`^(?:true|false|yes|no|on|off|default|[\d.]+)$`)
)

// fromParts finds the images whose tag or registry is in a sibling setting, and returns the places of their names.
// If alone is set, an image with no tag counts too.
func (f *Finder) fromParts(settings []setting, alone bool) map[int]bool {
	byName, used := map[string]string{}, map[int]bool{}
	for i, s := range settings {
		settings[i].name = strings.ToLower(separators.Replace(s.name))
		byName[settings[i].name] = s.value
	}
	for _, s := range settings {
		match := namesImage.FindStringSubmatch(s.name)
		if match == nil || placeholder.MatchString(s.value) || noName.MatchString(s.value) {
			continue
		}
		reference := s.value
		if !qualified.MatchString(reference) {
			reference = path.Join(byName[match[1]+"registry"], reference)
		}
		if tag := cmp.Or(byName[match[1]+"tag"], byName[match[1]+"version"]); tag != "" && untagged.MatchString(reference) {
			reference += ":" + tag
		}
		// An operator adds the tag to a base image itself.
		isWhole := alone && match[0] == match[1] && !strings.Contains(s.name, "base") && untagged.MatchString(reference)
		if isWhole || reference != s.value && versioned.MatchString(reference) {
			f.add(reference)
			used[s.at] = true
		}
	}
	return used
}

// expandVariables fills each $(NAME) in a container's variables and arguments from its earlier variables, as the kubelet does.
func expandVariables(container map[string]any) {
	variables, _ := container["env"].([]any)
	var pairs []string
	expand := func(text string) string {
		if !strings.Contains(text, "$(") {
			return text
		}
		return strings.NewReplacer(pairs...).Replace(text)
	}
	for _, variable := range variables {
		fields, _ := variable.(map[string]any)
		name, _ := fields["name"].(string)
		if value, isText := fields["value"].(string); isText {
			value = expand(value)
			fields["value"], pairs = value, append(pairs, "$("+name+")", value)
		}
	}
	for _, key := range []string{"command", "args"} {
		words, _ := container[key].([]any)
		for i, word := range words {
			if text, isText := word.(string); isText {
				words[i] = expand(text)
			}
		}
	}
}
