package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
	"github.com/bulkhead/bulkhead/plugins/internal/fluxsource"
)

// chartSpec is the spec of a HelmChart, or of a HelmRelease's chart template.
type chartSpec struct {
	Chart, Version           string
	SourceRef                fluxsource.Reference
	ValuesFile               string // of versions before v2
	ValuesFiles              []string
	IgnoreMissingValuesFiles bool
}

// findChart returns a config that names the release's chart.
func (spec releaseSpec) findChart(r *delivery.Reader, values string) (none configs.Helm, _ error) {
	if spec.ChartRef == nil {
		return spec.Chart.Spec.find(r, r.Namespace, values)
	}
	ref := spec.ChartRef.From(r.Namespace)
	switch ref.Kind {
	case "HelmChart":
		found, err := delivery.Find[chartSpec](fluxsource.APIVersion, ref.Kind, ref.Namespace, ref.Name)
		if found == nil {
			return none, cmp.Or(err, fluxsource.Missing(ref, "."))
		}
		return found.Spec.find(r, ref.Namespace, values)
	case "OCIRepository":
		source, err := fluxsource.Find(ref)
		if source == nil {
			return none, cmp.Or(err, fluxsource.Missing(ref, ""))
		} else if err := source.CheckFilter(""); err != nil {
			return none, err
		}
		r.Assume("a chart's version is its own, without the digest or the commit that Flux may add after a +")
		return delivery.FetchChart(abi.Remote{URL: source.URL, Ref: cmp.Or(source.Ref.Digest, source.Ref.SemVer, source.Ref.Tag, "latest")}, values)
	}
	return chartSpec{SourceRef: ref}.find(r, ref.Namespace, values)
}

func (c chartSpec) find(r *delivery.Reader, namespace, values string) (config configs.Helm, err error) {
	ref := c.SourceRef.From(namespace)
	var read func(name string) ([]byte, error)
	if ref.Kind == "HelmRepository" {
		source, failure := fluxsource.Find(ref)
		if source == nil {
			return config, cmp.Or(failure, fluxsource.Missing(ref, ""))
		}
		config, err = delivery.FetchChart(abi.Remote{URL: source.URL, Chart: c.Chart, Ref: c.Version}, values)
		read = func(name string) ([]byte, error) { return os.ReadFile(path.Join(config.Chart, path.Join("/", name))) }
	} else {
		source, failure := fluxsource.Open(r, ref, c.Chart)
		if failure != nil {
			return config, failure
		} else if config.Chart, read = source.Path(c.Chart), source.ReadFile; source.Files != nil {
			config.Chart = ""
			config.Archive, err = pack(source, c.Chart)
		} else {
			config.Omit = source.LeftOut(c.Chart)
		}
	}
	if c.ValuesFile != "" {
		c.ValuesFiles = append([]string{c.ValuesFile}, c.ValuesFiles...)
	}
	if err != nil || len(c.ValuesFiles) == 0 {
		return config, err
	}
	// The values files replace the chart's own values.yaml.
	var defaults map[string]any
	for _, name := range c.ValuesFiles {
		var more map[string]any
		data, err := read(name)
		if errors.Is(err, os.ErrNotExist) && c.IgnoreMissingValuesFiles {
			continue
		} else if err = cmp.Or(err, delivery.DecodeYAML(string(data), &more)); err != nil {
			return config, fmt.Errorf("valuesFiles: %s: %w", name, err)
		}
		defaults = delivery.MergeValues(defaults, more)
	}
	if len(defaults) > 0 {
		config.Defaults, err = json.Marshal(defaults)
	}
	return config, err
}

// pack makes an archive of a chart that is in no one folder.
func pack(source *fluxsource.Artifact, dir string) ([]byte, error) {
	if source.IsFile(dir) {
		return source.ReadFile(dir)
	}
	files, folders, err := source.List(dir)
	if len(files) == 0 && len(folders) == 1 {
		dir = folders[0]
	}
	files, failure := source.Walk(dir)
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression) // the level is valid
	archive := tar.NewWriter(zipped)
	for _, name := range files {
		data, unread := source.ReadFile(name)
		unwritten := archive.WriteHeader(&tar.Header{Name: "chart" + strings.TrimPrefix(source.Path(name), source.Path(dir)), Size: int64(len(data))})
		_, _ = archive.Write(data) // Close reports it
		err = cmp.Or(err, unread, unwritten)
	}
	err = cmp.Or(err, failure, archive.Close(), zipped.Close())
	return packed.Bytes(), err
}
