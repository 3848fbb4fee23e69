package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/plugins/internal/charts"
)

// document is one that a template rendered, or one of crds/.
type document struct {
	charts.Document
	value  []byte                  // its JSON, once it is parsed
	events []helmrelease.HookEvent // of a hook
	shared bool
}

func split(text string) (texts []string) {
	parts := releaseutil.SplitManifests(text)
	order := slices.Collect(maps.Keys(parts))
	sort.Sort(releaseutil.BySplitManifestsOrder(order))
	for _, key := range order {
		texts = append(texts, parts[key]+"\n")
	}
	return texts
}

// batchSize is half of what the host takes at once.
const batchSize = 4 << 20

// parseAll has the host read documents as Helm's client does, which is as kubectl does. It spreads them over its cores.
func parseAll(documents []document) error {
	for len(documents) > 0 {
		request, batch := []byte(`{"op":"yaml","as":"json","texts":[`), []*document{}
		for size := 0; len(documents) > 0 && (size == 0 || size+len(documents[0].Text) < batchSize); documents = documents[1:] {
			if d := &documents[0]; d.value == nil {
				request, batch, size = append(guest.AppendString(request, d.Text), ','), append(batch, d), size+len(d.Text)
			}
		}
		if len(batch) == 0 {
			break
		}
		answer, err := guest.Request(append(request[:len(request)-1], "]}"...))
		if err != nil {
			return explain(batch, err)
		}
		rest := answer[len(`{"values":[`):]
		for _, d := range batch {
			d.value, rest = cutValue(rest)
		}
	}
	return nil
}

// explain names the template of the document that the host has refused.
func explain(batch []*document, refusal error) error {
	if len(batch) == 1 {
		return fmt.Errorf("%s: %w", batch[0].Template, refusal)
	}
	for _, d := range batch {
		alone := []document{*d}
		if err := parseAll(alone); err != nil {
			return err
		}
		d.value = alone[0].value
	}
	return refusal
}

// cutValue returns the JSON value that some text of the host's starts with, and what follows the next character.
func cutValue(text []byte) (value, rest []byte) {
	for at, depth := 0, 0; ; at++ {
		switch c := text[at]; {
		case c == '"':
			for at++; text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
		case depth == 0 && (c == ',' || c == ':' || c == '}' || c == ']'):
			return text[:at:at], text[at+1:]
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
}

// fields returns nil for an empty document.
func (d document) fields() (map[string]json.RawMessage, error) {
	if string(d.value) == "null" {
		return nil, nil
	} else if d.value[0] != '{' {
		return nil, errors.New("a document is not an object")
	}
	fields := map[string]json.RawMessage{}
	for rest := d.value[1:]; len(rest) > 1; {
		var quoted []byte
		quoted, rest = cutValue(rest)
		name := string(quoted[1 : len(quoted)-1])
		if bytes.IndexByte(quoted, '\\') >= 0 {
			_ = json.Unmarshal(quoted, &name) // it is a string
		}
		fields[name], rest = cutValue(rest)
	}
	return fields, nil
}

// head returns what Helm sorts a document by, and its number, as a line of JSON.
func (d document) head(number int) string {
	fields, err := d.fields()
	if err != nil {
		return string(d.value) // for Helm to refuse
	}
	head := fmt.Appendf(nil, `{"n":%d`, number)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if strings.EqualFold(name, "kind") || strings.EqualFold(name, "apiVersion") || strings.EqualFold(name, "metadata") {
			head = append(append(guest.AppendString(append(head, ','), name), ':'), fields[name]...)
		}
	}
	return string(head) + "}"
}

// sortDocuments returns those of the templates' output, in the order in which `helm template` prints them.
func sortDocuments(files map[string]string) (sorted []document, _ error) {
	var all []document
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasPrefix(path.Base(name), "_") {
			for _, text := range split(files[name]) {
				all = append(all, document{Document: charts.Document{Template: name, Text: text}})
			}
		}
	}
	if refusal := parseAll(all); refusal != nil {
		_, _, inHelmsWords := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
		return nil, cmp.Or(inHelmsWords, refusal)
	}
	lines, heads, byHead := map[string][]string{}, map[string]string{}, map[string]document{}
	for i, d := range all {
		head := d.head(i) + "\n"
		lines[d.Template], byHead[head] = append(lines[d.Template], head), d
	}
	for name, own := range lines {
		heads[name] = strings.Join(own, "---\n")
	}
	hooks, manifests, err := releaseutil.SortManifests(heads, nil, releaseutil.InstallOrder)
	for _, m := range manifests {
		sorted = append(sorted, byHead[m.Content])
	}
	if n := len(sorted); n > 0 { // Helm trims the last, which shows in a block that ends with spaces or keeps its line ends
		last := &sorted[n-1]
		trimmed := strings.TrimSpace(last.Text)
		if strings.TrimRight(last.Text, "\n") != trimmed || strings.Contains(trimmed, "+") {
			last.value = nil
		}
		last.Text = trimmed + "\n"
	}
	for _, h := range hooks {
		d := byHead[h.Manifest]
		d.events = h.Events
		sorted = append(sorted, d)
	}
	return sorted, err
}
