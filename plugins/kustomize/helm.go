package main

import (
	"cmp"
	"fmt"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/charts"
)

// pullChart makes a chart appear where `helm pull` would have unpacked it.
func (o *overlay) pullChart(dir string, chart types.HelmChart) (err error) {
	remote := abi.Remote{As: abi.RemoteChart, URL: chart.Repo, Chart: chart.Name, Ref: chart.Version}
	if chart.Devel {
		remote.Ref = cmp.Or(chart.Version, ">0.0.0-0")
	}
	if o.pulled[dir] == "" { // upstream uses the first that it pulled there
		o.pulled[dir], err = guest.Fetch(remote)
	}
	return err
}

type helm struct {
	files  *overlay
	losses *losses
	out    *guest.Output
}

// render returns what `helm template` prints.
func (h helm) render(dir string, chart types.HelmChart, values string) (printed []byte, err error) {
	h.losses.releases[cmp.Or(chart.Namespace, "default")] = true
	h.files.noteValues(values)
	config := configs.Helm{
		Chart: h.files.actual(dir), ReleaseName: chart.ReleaseName, NameTemplate: chart.NameTemplate, Namespace: chart.Namespace,
		ValuesText: values, KubeVersion: chart.KubeVersion, APIVersions: chart.ApiVersions,
		IncludeCRDs: &chart.IncludeCRDs, Hooks: charts.HooksFor(chart.SkipHooks, chart.SkipTests), AsText: true, Probe: h.files.probe != nil,
	}
	for _, name := range chart.AdditionalValuesFiles {
		config.ValuesFiles = append(config.ValuesFiles, h.files.actual(name))
	}
	reply, err := charts.Ask(h.out, nil, config)
	if config.Probe {
		h.files.probe.Lacked = append(h.files.probe.Lacked, reply.Lacked...)
	}
	for _, d := range reply.Documents {
		printed = fmt.Appendf(printed, "---\n# Source: %s\n%s", d.Template, d.Text)
	}
	return printed, err
}
