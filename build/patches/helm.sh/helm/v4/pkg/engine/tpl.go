//go:build ignore

// Reason: for each call of tpl, upstream copies every template and every function, in case the text defines a
// template. Most texts define none, and many have no action at all.

package engine

import (
	"fmt"
	"strings"
	"text/template"
)

func withoutCloning(parent *template.Template, upstream func(string, any) (string, error)) func(string, any) (string, error) {
	parsed := map[string]*template.Template{}
	return func(text string, values any) (string, error) {
		if strings.Contains(text, "{{") {
			t := parsed[text]
			if t == nil {
				if strings.Contains(text, "define") || strings.Contains(text, "block") || strings.Contains(text, parent.Name()) {
					return upstream(text, values)
				}
				var err error
				if t, err = parent.New(parent.Name()).Parse(text); err != nil {
					return upstream(text, values)
				}
				parsed[text] = t
			}
			var out strings.Builder
			if err := t.Execute(&out, values); err != nil {
				return "", fmt.Errorf("error during tpl function execution for %q: %w", text, err)
			}
			text = out.String()
		}
		return strings.ReplaceAll(text, "<no value>", ""), nil
	}
}
