package secret

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

// quoting are the messages in which the engines' parsers quote their input. The first group
// of each is what they quote.
var quoting = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, pattern := range []string{
		`unknown anchor '(.*)' referenced`,                         // YAML
		`anchor '(.*)' value contains itself`,                      // YAML
		"cannot (?:unmarshal|decode) !\\S* `((?s:.*?))` (?:in|as)", // YAML
		`invalid map key: (.*)`,                                    // YAML
		`unsupported map key of type: .*?, key: (.*)`,              // YAML to JSON
		`invalid literal source (.*), expected key=value`,          // kustomize's generators
		`literal sources \[(.*)\]:`,                                // kustomize's generators
		`line (\[[\d ]*\]) has invalid utf8`,                       // kustomize's env files
		`invalid utf8 bytes ?: (.*)`,                               // kustomize's env files
	} {
		patterns = append(patterns, regexp.MustCompile(pattern))
	}
	return patterns
})

// MaskMessage is like Mask, for what a parser may have written. It also hides the input that the message quotes,
// since a value that does not parse is in no Secret yet.
func (m *Masker) MaskMessage(message string) string {
	for _, pattern := range quoting() {
		message = pattern.ReplaceAllStringFunc(message, func(found string) string {
			at := pattern.FindStringSubmatchIndex(found)
			return found[:at[2]] + Placeholder + found[at[3]:]
		})
	}
	return m.Mask(message)
}

var (
	mentionsSecret = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bSecret\b|secretGenerator`) })
	startsValues   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(data|stringData|literals)["']?\+?\s*:(.*)`) })
	// A JSON patch has the key in its path, and the value beside it.
	patchesValues       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`path["']?\s*:\s*["']?/(data|stringData)\b`) })
	startsValuesOfPatch = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(data|stringData|literals|value)["']?\+?\s*:(.*)`) })
	// A quoted text, and the colon that makes it a key.
	quotedText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:"((?:[^"\\]|\\.)*)"|'([^']*)')(\s*:)?`) })
	keyOfLine  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(- )?[\w.-]+(:( |$)|=)`) })
)

// LearnText remembers what looks like the values of Secrets in a file that may not parse. It goes by
// indentation: in a document that mentions a Secret, all beneath data, stringData or literals counts.
func (m *Masker) LearnText(name string, contents []byte) {
	isCode := strings.HasSuffix(name, "sonnet") // where only what is quoted is a value
	for document := range bytes.SplitSeq(contents, []byte("\n---")) {
		starts := startsValues()
		if !mentionsSecret().Match(document) {
			continue
		} else if patchesValues().Match(document) {
			starts = startsValuesOfPatch()
		}
		within := -1 // the indentation of the key that the values are beneath
		for line := range strings.Lines(string(document)) {
			rest := strings.TrimSpace(line)
			indent := len(line) - len(strings.TrimLeft(line, " \t"))
			if rest == "" || within >= 0 && (indent > within || indent == within && rest[0] == '-') {
				m.learnLine(rest, isCode)
			} else if start := starts.FindStringSubmatch(rest); start != nil {
				within = indent
				m.learnLine(strings.TrimSpace(start[2]), isCode)
			} else {
				within = -1
			}
		}
	}
}

func (m *Masker) learnLine(line string, isCode bool) {
	if strings.Contains(line, "{{") { // a template's error must show its expression
		return
	}
	for _, quoted := range quotedText().FindAllStringSubmatch(line, -1) {
		if quoted[3] == "" {
			m.LearnValues(quoted[1] + quoted[2])
		}
	}
	if isCode {
		return
	}
	for part := range strings.SplitSeq(strings.Trim(line, "{}[]"), ", ") {
		value := keyOfLine().ReplaceAllString(strings.TrimSpace(part), "")
		m.LearnValues(strings.Trim(strings.TrimPrefix(value, "- "), `*&!"' `))
	}
}
