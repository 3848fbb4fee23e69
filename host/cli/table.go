package cli

import (
	"io"
	"strings"
	"text/tabwriter"

	"github.com/bulkhead/bulkhead/internal/text"
)

// printTable lines up columns. A row with no cells ends a table, and starts another.
func printTable(w io.Writer, rows [][]string) error {
	var page, trimmed strings.Builder
	table := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.OneLine(cell)
		}
		_, _ = io.WriteString(table, strings.Join(row, "\t")+"\n") // it writes to memory
	}
	_ = table.Flush()
	for line := range strings.Lines(page.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := io.WriteString(w, trimmed.String())
	return err
}
