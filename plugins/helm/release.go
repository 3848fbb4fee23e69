package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helmengine "helm.sh/helm/v4/pkg/engine"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"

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
	onCluster    bool
	sought       []string // what its lookups would have asked a cluster for
}

func newRelease(c configs.Helm) (r *release, err error) {
	r = &release{Helm: c, capabilities: common.DefaultCapabilities.Copy()}
	if !slices.Contains([]configs.Hooks{"", configs.InstallHooks, configs.AllHooks, configs.NoTests, configs.NoHooks}, r.Hooks) {
		return nil, fmt.Errorf("config: hooks is install, all, no-tests or none, not %q", c.Hooks)
	}
	if c.ReleaseName != "" && c.NameTemplate != "" {
		return nil, fmt.Errorf("config: releaseName and nameTemplate cannot both be set")
	}
	if err := r.learnPlace(); err != nil {
		return nil, err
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
	if c.Defaults != nil {
		if r.chart.Values, err = common.ReadValues(c.Defaults); err != nil {
			return nil, fmt.Errorf("config: defaults: %w", err)
		}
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
		return nil, fmt.Errorf("the chart needs Kubernetes %s, not %s\nhint: use another version of the chart, or pass --kube-version, or set kubeVersion in the step's config", about.KubeVersion, version.Version)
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

// rendering is the output of the templates, in the order that `helm template` prints it.
type rendering struct {
	documents []document
	notes     string
}

func (r *release) render() (result rendering, err error) {
	functions, streams := r.functions()
	name := cmp.Or(r.ReleaseName, "release-name")
	if r.NameTemplate != "" {
		if name, err = expand(r.NameTemplate, nil, sprig.TxtFuncMap(), functions); err != nil {
			return result, fmt.Errorf("nameTemplate: %w", err)
		}
	}
	if err := chartutil.ValidateReleaseName(name); err != nil {
		return result, fmt.Errorf("release name %q: %w", name, err)
	}
	options, err := r.options(name)
	if err != nil {
		return result, err
	}
	streams.release = options.Namespace + "/" + name
	values, err := util.ToRenderValuesWithSchemaValidation(r.chart, r.values, options, r.capabilities, r.SkipSchemaValidation)
	if err != nil {
		return result, err
	}
	if streams.values, _ = values["Values"].(common.Values); r.Probe {
		values["Capabilities"] = probedCapabilities{r.capabilities, probedVersions(r.capabilities.APIVersions)}
	}
	files, err := helmengine.Engine{CustomTemplateFuncs: functions}.RenderWithContext(context.Background(), r.chart, values)
	if err != nil {
		return result, err
	}
	const notes = "NOTES.txt"
	result.notes = files[path.Join(r.chart.Name(), "templates", notes)]
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, notes) })

	result.documents, err = sortDocuments(files)
	return result, err
}

// crds returns the documents of crds/, unless the config leaves them out.
func (r *release) crds() (documents []document) {
	if r.IncludeCRDs != nil && !*r.IncludeCRDs {
		return nil
	}
	seen := map[string]bool{} // two aliases of a subchart have the same
	for _, crd := range r.chart.CRDObjects() {
		for _, text := range split(string(crd.File.Data)) {
			if r.AsText || !seen[text] {
				documents = append(documents, document{Document: charts.Document{Template: crd.Filename, Text: text, CRD: true}, shared: r.onCluster})
			}
			seen[text] = true
		}
	}
	return documents
}

// documents returns what the config keeps of the chart.
func (r *release) documents() (kept []document, err error) {
	if kept = r.crds(); r.onCluster {
		if err := r.expectKinds(kept); err != nil {
			return nil, err
		}
	}
	rendered, err := r.render()
	for _, d := range rendered.documents {
		switch isTest := slices.Contains(d.events, helmrelease.HookTest); {
		case d.events != nil && r.Hooks == configs.NoHooks, isTest && r.Hooks == configs.NoTests, !d.installs() && r.Hooks == configs.InstallHooks:
		default:
			kept = append(kept, d)
		}
	}
	if r.Notes && strings.TrimSpace(rendered.notes) != "" {
		remark("%s", rendered.notes)
	}
	return kept, err
}

// installs reports whether Helm would create the object on an install or an upgrade.
func (d document) installs() bool {
	return d.events == nil || slices.ContainsFunc(d.events, func(event helmrelease.HookEvent) bool {
		return strings.HasSuffix(string(event), "-install") || strings.HasSuffix(string(event), "-upgrade")
	})
}
