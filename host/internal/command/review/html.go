package review

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/text"
)

var (
	//go:embed page/review.html
	pageTemplate string
	//go:embed page/filter.js
	pageScript string
)

// row is a line of a diff, side by side. A side is nil where it has no line.
type row struct {
	Gap           bool // lines are left out above the next
	Same          bool
	Before, After *string
}

func sideBySide(diff string) (rows []row) {
	added, started := 0, false // the row that takes the next added line
	for line := range strings.Lines(text.Printable(diff)) {
		rest := strings.TrimSuffix(line[1:], "\n")
		switch {
		case line[0] == '@':
			if started {
				rows = append(rows, row{Gap: true})
			}
			added, started = len(rows), true
		case !started:
		case line[0] == '-':
			rows = append(rows, row{Before: &rest})
		case line[0] == '+':
			if added == len(rows) {
				rows = append(rows, row{})
			}
			rows[added].After = &rest
			added++
		default:
			rows = append(rows, row{Same: true, Before: &rest, After: &rest})
			added = len(rows)
		}
	}
	return rows
}

// HTML writes the review as one page. Its Content Security Policy lets it load nothing, and run only its own script.
func (r *Review) HTML(w io.Writer) error {
	page, err := template.New("").Funcs(template.FuncMap{"sideBySide": sideBySide, "printable": text.Printable}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(pageScript))
	notable, quiet := r.applications()
	return page.Execute(w, struct {
		*Review
		Applications []application
		Groups       []*group
		Notes        []string
		Settings     []Setting
		Script       template.JS
		ScriptSum    string
	}{r, append(notable, quiet...), r.groups(), r.notes(), slices.Concat(r.Grants, r.Pins), template.JS(pageScript), base64.StdEncoding.EncodeToString(sum[:])})
}
