// Package nodestep is the frame of the node-* plugins.
package nodestep

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/abi/node"
)

// Step is what a plugin knows, and the list that it adds to.
type Step struct {
	node.Config
	Facts node.Facts
	list  *abi.ResourceList
}

// Main runs a step, and exits.
func Main(addGoals func(*Step) error) {
	guest.Main(func(list *abi.ResourceList) error {
		i := slices.IndexFunc(list.Items, func(item abi.Object) bool {
			return item.APIVersion() == node.APIVersion && item.Kind() == node.ConfigKind
		})
		if i < 0 {
			return errors.New("the list has no AgentConfig\nhint: this plugin is a step of `bulkhead node plan` and `node apply`")
		}
		s := &Step{list: list}
		encoded, _ := json.Marshal(list.Items[i]["spec"]) // it was decoded
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.UseNumber()
		if err := errors.Join(decoder.Decode(&s.Config), guest.Fact(abi.FactNode, &s.Facts)); err != nil {
			return err
		}
		return addGoals(s)
	})
}

// Add adds goals, each named after its place.
func (s *Step) Add(goals ...node.Goal) {
	for _, g := range goals {
		name := g.Place()
		switch g := g.(type) {
		case *node.Unit:
			name = g.Name
		case *node.Sysctl:
			name = g.Name
		case *node.KernelModule:
			name = g.Name
		case *node.Package:
			name = g.Name
		case *node.Image:
			name = g.Reference
		case *node.Machine:
			name = "machine"
		case *node.ControlPlane:
			name = "control-plane"
		}
		s.list.Items = append(s.list.Items, node.Item(name, g))
	}
}

// Artifact returns the goal for a download, whose file and checksum are named
// from the site's base. source is what the config has in place of that site.
func Artifact(g node.Artifact, source, site, file, checksum string) *node.Artifact {
	if g.Source = source; source == "" || strings.Contains(source, "://") {
		base := strings.TrimSuffix(cmp.Or(source, site), "/") + "/"
		g.Source, g.Checksum = base+file, base+checksum
	}
	return &g
}

// Merge lays overrides over settings, at every depth. A null removes a key.
func Merge(settings, overrides map[string]any) map[string]any {
	merged := maps.Collect(maps.All(settings))
	for key, value := range overrides {
		inner, _ := merged[key].(map[string]any)
		if more, isMap := value.(map[string]any); isMap {
			value = Merge(inner, more)
		}
		if merged[key] = value; value == nil {
			delete(merged, key)
		}
	}
	return merged
}

// Command returns a unit's command line, in which each word stays one word of text.
func Command(words ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "%", "%%", "$", "$$")
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, `"`+escape.Replace(word)+`"`)
	}
	return strings.Join(quoted, " \\\n  ")
}

// JSON returns the text of a config file.
func JSON(value any) (string, error) {
	encoded, err := json.MarshalIndent(value, "", "  ")
	return string(encoded) + "\n", err
}
