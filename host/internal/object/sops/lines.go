package sops

import (
	"regexp"
	"strings"
)

// line is a line of a dotenv or an INI file.
type line struct {
	path        []string // its section, if it is in one, and its key, if it has one
	start, rest string   // the text before the value, and the value; with no value, rest is the whole line
}

// decryptLines decrypts a dotenv or an INI file.
func (k *Keyring) decryptLines(file string, learn func(...string)) ([]byte, error) {
	isINI := strings.Contains(file, "\n[sops]\n")
	lines, m := splitLines(file, isINI)
	e, err := k.open(m)
	if err != nil {
		return nil, err
	}
	var printed strings.Builder
	for _, l := range lines {
		if l.start == "" {
			printed.WriteString(e.comments(l.rest, l.path) + "\n")
			continue
		}
		written := unquoted(l.rest, isINI)
		plain, kind, err := e.value(written, strings.ReplaceAll(written, `\n`, "\n"), l.path)
		if err != nil {
			return nil, err
		} else if kind != "" {
			learn(plain)
		}
		switch {
		case !isINI:
			plain = strings.ReplaceAll(plain, "\n", `\n`)
		case strings.ContainsAny(plain, "\n`"):
			plain = `"""` + plain + `"""`
		case strings.ContainsAny(plain, "#;"):
			plain = "`" + plain + "`"
		}
		printed.WriteString(l.start + plain + "\n")
	}
	return []byte(strings.TrimRight(printed.String(), "\n") + "\n"), e.verify()
}

// splitLines sets the metadata apart, whose keys are paths joined with __.
func splitLines(file string, isINI bool) (lines []line, m metadata) {
	var section []string
	if isINI {
		section = []string{"DEFAULT"}
		file = regexp.MustCompile(`(?s)_enc *= """.*?"""`).ReplaceAllStringFunc(file, strings.NewReplacer(`"""`, "", "\n", `\n`).Replace)
	}
	for written := range strings.SplitSeq(strings.TrimRight(file, "\n"), "\n") {
		key, value, assigns := strings.Cut(written, "=")
		if isINI {
			key, value = strings.TrimSpace(key), strings.TrimSpace(value)
			if strings.HasPrefix(written, "[") {
				section, assigns = []string{strings.Trim(written, "[]")}, false
			}
		}
		name, describes := strings.CutPrefix(key, "sops_")
		if isINI {
			name, describes = key, section[0] == "sops"
		}
		switch {
		case describes:
			m.set(name, strings.ReplaceAll(unquoted(value, isINI), `\n`, "\n"))
		case !assigns || strings.HasPrefix(written, "#") || strings.HasPrefix(written, ";"):
			lines = append(lines, line{path: section, rest: written})
		default:
			lines = append(lines, line{append(section[:len(section):len(section)], key), strings.TrimSuffix(written, value), value})
		}
	}
	return lines, m
}

// unquoted removes the quotes that an INI file may have around a value.
func unquoted(value string, isINI bool) string {
	for _, quote := range []string{`"""`, "`", `"`, `'`} {
		if inner, opens := strings.CutPrefix(value, quote); isINI && opens && strings.HasSuffix(inner, quote) && strings.Count(inner, quote) == 1 {
			return strings.TrimSuffix(inner, quote)
		}
	}
	return value
}

func (m *metadata) set(name, value string) {
	switch isAge := strings.HasPrefix(name, "age__") || strings.HasPrefix(name, "key_groups__list_0__map_age__"); {
	case name == "mac":
		m.MAC = value
	case name == "lastmodified":
		m.Modified = value
	case name == "mac_only_encrypted":
		m.OnlyEncrypted = value == "true"
	case isAge && strings.HasSuffix(name, "__map_enc"):
		m.Age = append(m.Age, recipient{Enc: value})
	case isAge && len(m.Age) > 0: // the keys are sorted
		m.Age[len(m.Age)-1].Recipient = value
	}
}
