package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"sort"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helmengine "helm.sh/helm/v4/pkg/engine"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/charts"
)

// release is a chart with its values, ready to render.
type release struct {
	configs.Helm
	chart        *chart.Chart
	place        string
	values       map[string]any
	capabilities *common.Capabilities
}

func newRelease(c configs.Helm) (r *release, err error) {
	r = &release{Helm: c, capabilities: common.DefaultCapabilities.Copy()}
	if !slices.Contains([]configs.Hooks{"", configs.InstallHooks, configs.AllHooks, configs.NoTests, configs.NoHooks}, r.Hooks) {
		return nil, fmt.Errorf("config: hooks is install, all, no-tests or none, not %q", c.Hooks)
	}
	if c.ReleaseName != "" && c.NameTemplate != "" {
		return nil, fmt.Errorf("config: releaseName and nameTemplate cannot both be set")
	}
	if c.KubeVersion != "" {
		version, err := common.ParseKubeVersion(c.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("config: kubeVersion: %w", err)
		}
		r.capabilities.KubeVersion = *version
	}
	r.capabilities.APIVersions = slices.Concat(r.capabilities.APIVersions, c.APIVersions)
	if r.chart, r.place, err = loadChart(c); err != nil {
		return nil, err
	}
	if r.values, err = loadValues(c); err != nil {
		return nil, err
	}

	about := r.chart.Metadata
	if about.APIVersion != chart.APIVersionV1 && about.APIVersion != chart.APIVersionV2 {
		return nil, fmt.Errorf("the chart's apiVersion is %s, and only v1 and v2 are rendered", about.APIVersion)
	}
	if about.Type == "library" {
		return nil, fmt.Errorf("%s is a library chart, which has no objects\nhint: render the chart that depends on it", about.Name)
	}
	for _, wanted := range about.Dependencies {
		if !hasDependency(r.chart, wanted.Name) {
			return nil, fmt.Errorf("the archive lacks the dependency %s\nhint: package it again, after `helm dependency build`", wanted.Name)
		}
	}
	if version := &r.capabilities.KubeVersion; about.KubeVersion != "" && !chartutil.IsCompatibleRange(about.KubeVersion, version.String()) {
		return nil, fmt.Errorf("the chart needs Kubernetes %s, not %s\nhint: set kubeVersion to that of your cluster", about.KubeVersion, version.Version)
	}
	if about.Deprecated {
		remark("the chart %s is deprecated", about.Name)
	}
	return r, chartutil.ProcessDependencies(r.chart, r.values)
}

// source returns the file that a template is, or the archive that holds it.
func (r *release) source(template string) string {
	if info, err := os.Stat(r.place); err == nil && info.IsDir() {
		return guest.SourceName(path.Join(r.place, strings.TrimPrefix(template, r.chart.Name())))
	}
	return cmp.Or(guest.SourceName(r.place), template)
}

// document is one that a template rendered.
type document struct {
	charts.Document
	events []helmrelease.HookEvent // of a hook
}

// rendering is the output of the templates, in the order that `helm template` prints it.
type rendering struct {
	documents []document
	notes     string
}

func (r *release) render(functions template.FuncMap, checkValues bool) (result rendering, err error) {
	name := cmp.Or(r.ReleaseName, "release-name")
	if r.NameTemplate != "" {
		if name, err = expand(r.NameTemplate, nil, sprig.TxtFuncMap(), functions); err != nil {
			return result, fmt.Errorf("nameTemplate: %w", err)
		}
	}
	if err := chartutil.ValidateReleaseName(name); err != nil {
		return result, fmt.Errorf("release name %q: %w", name, err)
	}
	options := common.ReleaseOptions{Name: name, Namespace: cmp.Or(r.Namespace, "default"), Revision: 1, IsInstall: true}
	values, err := util.ToRenderValuesWithSchemaValidation(r.chart, r.values, options, r.capabilities, !checkValues)
	if err != nil {
		return result, err
	}
	files, err := helmengine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(context.Background(), r.chart, values)
	if err != nil {
		return result, err
	}
	const notes = "NOTES.txt"
	result.notes = files[path.Join(r.chart.Name(), "templates", notes)]
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, notes) })

	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	for i, m := range manifests {
		if i == len(manifests)-1 {
			m.Content = strings.TrimSpace(m.Content) // as Helm prints it, which shows in a block that keeps its line ends
		}
		result.documents = append(result.documents, document{Document: charts.Document{Template: m.Name, Text: m.Content + "\n"}})
	}
	for _, h := range hooks {
		result.documents = append(result.documents, document{charts.Document{Template: h.Path, Text: h.Manifest + "\n"}, h.Events})
	}
	return result, err
}

// documents returns what the config keeps of the chart, and says what it leaves out unasked.
func (r *release) documents() (kept []charts.Document, err error) {
	rendered, random, err := r.renderWatchingRandomness()
	if err != nil {
		return nil, err
	}
	if crds := r.chart.CRDObjects(); r.IncludeCRDs == nil && len(crds) > 0 {
		remark("left out the chart's crds/, as `helm template` does; set includeCRDs to true or false")
	} else if r.IncludeCRDs != nil && *r.IncludeCRDs {
		for _, crd := range crds {
			parts := releaseutil.SplitManifests(string(crd.File.Data))
			order := slices.Collect(maps.Keys(parts))
			sort.Sort(releaseutil.BySplitManifestsOrder(order))
			for _, key := range order {
				kept = append(kept, charts.Document{Template: crd.Filename, Text: parts[key] + "\n"})
			}
		}
	}

	installOnly := r.Hooks == "" || r.Hooks == configs.InstallHooks
	var leftOut []string
	for _, d := range rendered.documents {
		switch isTest := slices.Contains(d.events, helmrelease.HookTest); {
		case d.events != nil && r.Hooks == configs.NoHooks, isTest && r.Hooks == configs.NoTests:
		case !d.installs() && (installOnly || random.reaches(d)):
			leftOut = append(leftOut, d.Template)
		default:
			kept = append(kept, d.Document)
			random.keep(d)
		}
	}
	if len(leftOut) > 0 && r.Hooks != configs.InstallHooks {
		which := ""
		if !installOnly {
			which = " that have a random value"
		}
		remark("left out hooks for tests, deletes or rollbacks%s: %s", which, strings.Join(slices.Compact(slices.Sorted(slices.Values(leftOut))), ", "))
	}
	if r.Notes && strings.TrimSpace(rendered.notes) != "" {
		remark("%s", rendered.notes)
	}
	return kept, random.err(r)
}

// installs reports whether Helm would create the object on an install or an upgrade.
func (d document) installs() bool {
	return d.events == nil || slices.ContainsFunc(d.events, func(event helmrelease.HookEvent) bool {
		return strings.HasSuffix(string(event), "-install") || strings.HasSuffix(string(event), "-upgrade")
	})
}
