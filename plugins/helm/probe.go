package main

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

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

// noteSearchedAPIs is for the templates that search the list of versions themselves. It notes each API that they name.
func noteSearchedAPIs(c *chart.Chart, versions []string) {
	for _, f := range c.Templates {
		if bytes.Count(f.Data, []byte(".APIVersions")) > bytes.Count(f.Data, []byte(".APIVersions.Has")) {
			for _, named := range regexp.MustCompile(`"([a-z0-9.-]+/v\d\w*(?:/\w+)?)"`).FindAllSubmatch(f.Data, -1) {
				probedVersions(versions).Has(string(named[1]))
			}
		}
	}
	for _, child := range c.Dependencies() {
		noteSearchedAPIs(child, versions)
	}
}

// tellsUpgrade reports whether the chart may tell an upgrade from an install. With tpl, a value or a file can.
func (r *release) tellsUpgrade() bool {
	return holdsUpgradeWord(r.values) || chartTellsUpgrade(r.chart)
}

func chartTellsUpgrade(c *chart.Chart) bool {
	return holdsUpgradeWord(c.Values) || slices.ContainsFunc(c.Dependencies(), chartTellsUpgrade) ||
		slices.ContainsFunc(slices.Concat(c.Templates, c.Files), func(f *common.File) bool {
			return f != nil && !strings.HasPrefix(f.Name, "crds/") && !strings.HasSuffix(f.Name, ".md") && !strings.HasSuffix(f.Name, "NOTES.txt") && hasUpgradeWord(f.Data)
		})
}

func holdsUpgradeWord(values map[string]any) bool {
	return holdsText(values, func(text string) bool { return hasUpgradeWord([]byte(text)) })
}

func hasUpgradeWord(text []byte) bool {
	return slices.ContainsFunc([]string{"IsUpgrade", "IsInstall", ".Revision", `"Revision"`}, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}
