// Package kindtable embeds the table of Kubernetes' own kinds and types.
package kindtable

import (
	"embed"
	"errors"
	"strings"
)

// data has kinds.txt, from build/plugins. Its lines are tab-separated, so that
// only the types in use need be decoded:
//
//	type  NAME        JSON
//	kind  APIVERSION  KIND  NAMESPACED  REMOVED-IN  NAME
//
//go:embed data
var data embed.FS

// Kind is one version of a kind.
type Kind struct {
	APIVersion, Kind string
	Namespaced       bool
	RemovedIn        string // the release that no longer serves it, if one is planned
	Type             string
}

// Read returns the kinds, and the JSON of each type by its name.
func Read() (kinds []Kind, types map[string]string, err error) {
	text, err := data.ReadFile("data/kinds.txt")
	if err != nil {
		return nil, nil, errors.New("this plugin was built without Kubernetes' types\nhint: build it with `make build`")
	}
	types = map[string]string{}
	for line := range strings.Lines(string(text)) {
		switch parts := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); parts[0] {
		case "type":
			types[parts[1]] = parts[2]
		case "kind":
			kinds = append(kinds, Kind{parts[1], parts[2], parts[3] == "true", parts[4], parts[5]})
		}
	}
	return kinds, types, nil
}
