package main

import (
	"errors"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/engine"
)

// hints add the way out to upstream's errors, which name flags that we lack.
var hints = []struct{ symptom, hint string }{
	{"must specify --enable-helm", "this version does not render Helm charts; write the chart's objects to a file with `helm template`, and list that under resources"},
	{"external plugins disabled", "exec and container functions cannot run in the sandbox; build the function for wasip1, and add it as a step in plugins.toml"},
	{"remote resources are not supported", "copy it into the project, and name it by its path"},
	{"is not in or below", "move the file under the kustomization's folder, or pass --load-restrictor LoadRestrictionsNone (in plugins.toml: loadRestrictor)"},
}

// explain words an error of krusty's with paths from the project root.
func explain(err error) error {
	message := strings.NewReplacer(
		"'"+abi.SourceDir+"/", "'",
		" "+abi.SourceDir+"/", " ",
		"'"+abi.SourceDir+"'", "'.'",
		"must specify --enable-helm", "helmCharts are not supported",
	).Replace(engine.WithoutCredentials(strings.TrimSpace(err.Error())))
	for _, h := range hints {
		if strings.Contains(err.Error(), h.symptom) {
			return errors.New(message + "\nhint: " + h.hint)
		}
	}
	return errors.New(message)
}
