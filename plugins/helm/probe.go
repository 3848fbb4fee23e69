package main

import (
	"bytes"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// probedCapabilities look to a template as Helm's own do.
type probedCapabilities struct {
	*common.Capabilities
	APIVersions probedVersions
}

type probedVersions []string

// lacked is global, since a template may range over the versions, and so they can hold nothing else.
var lacked []string

// Has notes what is not there.
func (v probedVersions) Has(api string) bool {
	found := slices.Contains(v, api)
	if !found && !slices.Contains(lacked, api) {
		lacked = append(lacked, api)
	}
	return found
}

func tellsUpgrade(c *chart.Chart) bool {
	return slices.ContainsFunc(c.Dependencies(), tellsUpgrade) || slices.ContainsFunc(c.Templates, func(f *common.File) bool {
		return bytes.Contains(f.Data, []byte(".IsUpgrade")) || bytes.Contains(f.Data, []byte(".IsInstall"))
	})
}
