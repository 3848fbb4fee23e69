package main

import (
	"errors"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

// hints add the way out to upstream's errors, which name flags that we lack.
var hints = []struct{ symptom, hint string }{
	{"is not in or below", "move the file under the kustomization's folder, or pass --load-restrictor LoadRestrictionsNone (in plugins.toml: loadRestrictor)"},
}

// explain words an error of krusty's with paths from the project root.
func explain(err error) error {
	message := strings.NewReplacer(
		"'"+abi.SourceDir+"/", "'",
		" "+abi.SourceDir+"/", " ",
		"'"+abi.SourceDir+"'", "'.'",
	).Replace(renderer.WithoutCredentials(guest.WithURLs(strings.TrimSpace(err.Error()))))
	for _, h := range hints {
		if strings.Contains(err.Error(), h.symptom) {
			return errors.New(message + "\nhint: " + h.hint)
		}
	}
	return errors.New(message)
}
