// The helm plugin is Helm's own engine, as Wasm. With no cluster it does what `helm template` does, and
// on one it renders a release.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/charts"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

func main() {
	log.SetFlags(0) // Helm logs warnings, and the sandbox's time means nothing
	guest.MainRaw(render)
}

func render(in *guest.Input, out *guest.Output) error {
	var c configs.Helm
	if err := in.Config(&c); err != nil {
		return err
	}
	if c.NameFormat != "" {
		return nameItems(in.Items, c.NameFormat, out)
	}
	if len(in.Items) > 0 {
		return errors.New("a chart is given no items, and as a transformer would drop them all\nhint: remove role from the step")
	}
	r, err := newRelease(c)
	if err != nil {
		return err
	}
	documents, err := r.documents()
	if err != nil {
		return err
	}
	if c.AsText {
		texts := charts.Reply{Sought: slices.Compact(slices.Sorted(slices.Values(r.sought)))}
		if r.Probe {
			noteSearchedAPIs(r.chart, r.capabilities.APIVersions)
			texts.Lacked, texts.TellsUpgrade = lacked, r.tellsUpgrade()
		}
		for _, d := range documents {
			texts.Documents = append(texts.Documents, d.Document)
		}
		return renderer.Reply(out, "HelmReply", texts)
	}
	if err := parseAll(documents); err != nil {
		return err
	}
	for _, d := range documents {
		if err := addObject(out, d, r.source(d.Template)); err != nil {
			return fmt.Errorf("%s: %w", d.Template, err)
		}
	}
	return nil
}

// addObject decodes only a document's metadata, since a chart's CRDs may be megabytes.
func addObject(out *guest.Output, d document, source string) error {
	fields, err := d.fields()
	if len(fields) == 0 {
		return err
	}
	object := abi.Object{}
	for name, value := range fields {
		object[name] = value
	}
	var metadata map[string]any
	decoder := json.NewDecoder(bytes.NewReader(fields["metadata"]))
	if decoder.UseNumber(); decoder.Decode(&metadata) == nil && metadata != nil {
		object["metadata"] = metadata
	}
	if fields["kind"] == nil || object.Name() == "" && fields["items"] == nil {
		return errors.New("an object has no kind, or no metadata.name")
	}
	if d.shared && object.Name() != "" {
		object.Set("true", "metadata", "annotations", abi.SharedKey)
	}
	guest.SetSource(object, source)
	return out.AddObject(object)
}

// nameItems serves the jsonnet plugin, which would be slower to load for every
// program if it linked Go's templates itself.
func nameItems(items []json.RawMessage, format string, out *guest.Output) error {
	var names []string
	for _, item := range items {
		var object map[string]any
		if err := json.Unmarshal(item, &object); err != nil {
			return err
		}
		name, err := expand(format, object, sprig.HermeticTxtFuncMap())
		if err != nil {
			return fmt.Errorf("nameFormat: %w", err)
		}
		names = append(names, name)
	}
	return renderer.Reply(out, "HelmReply", charts.Reply{Names: names})
}

func expand(text string, data any, functions ...template.FuncMap) (string, error) {
	t := template.New("")
	for _, more := range functions {
		t.Funcs(more)
	}
	var expanded strings.Builder
	if _, err := t.Parse(text); err != nil {
		return "", err
	}
	err := t.Execute(&expanded, data)
	return expanded.String(), err
}

// remark tells the user of something that is left out.
func remark(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
