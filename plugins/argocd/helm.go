package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/charts"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
)

type helmSource struct {
	ReleaseName, Namespace, KubeVersion string
	APIVersions, ValueFiles             []string
	Values                              string
	ValuesObject                        json.RawMessage
	Parameters                          []struct {
		Name, Value string
		ForceString bool
	}
	FileParameters []struct{ Name, Path string }

	IgnoreMissingValueFiles, SkipCrds, SkipTests, SkipSchemaValidation bool
}

func (s *source) helm() (_ []*delivery.Object, err error) {
	h, config := cmp.Or(s.Helm, new(helmSource)), configs.Helm{Chart: s.dir}
	inline := []byte(h.Values)
	if len(h.ValuesObject) > 0 && string(h.ValuesObject) != "null" {
		inline = h.ValuesObject
	}
	if s.Chart != "" {
		if config, err = s.fetchChart(h, string(inline)); err != nil {
			return nil, err
		}
		s.root, s.dir = config.Chart, config.Chart
	}
	for _, name := range h.ValueFiles {
		files, err := s.valueFiles(name)
		if err != nil {
			return nil, err
		} else if len(files) == 0 && !h.IgnoreMissingValueFiles {
			return nil, fmt.Errorf("valueFiles: there is no %s", name)
		}
		config.ValuesFiles = append(config.ValuesFiles, files...)
	}
	const inlineName = "the Application's values"
	config.ValuesFiles, config.Files = append(config.ValuesFiles, inlineName), map[string][]byte{inlineName: append(inline, '\n')}
	for _, p := range h.Parameters {
		if setting := p.Name + "=" + escape(s.expand(p.Value)); p.ForceString {
			config.SetString = append(config.SetString, setting)
		} else {
			config.Set = append(config.Set, setting)
		}
	}
	for _, p := range h.FileParameters {
		name, err := s.locate(p.Path)
		if err != nil {
			return nil, err
		}
		config.SetFile = append(config.SetFile, p.Name+"="+escape(name))
	}
	config.ReleaseName, config.Namespace = cmp.Or(h.ReleaseName, s.app.Name), cmp.Or(h.Namespace, s.app.Destination.Namespace, "default")
	config.KubeVersion, config.APIVersions, config.SkipSchemaValidation = h.KubeVersion, h.APIVersions, h.SkipSchemaValidation
	config.IncludeCRDs, config.Hooks = new(!h.SkipCrds), charts.HooksFor(false, h.SkipTests)
	crds, objects, err := s.app.Helm(config, false)
	return append(crds, objects...), err
}

// fetchChart first reads the files of other sources, so that a change to one is noticed even without the chart.
func (s *source) fetchChart(h *helmSource, values string) (configs.Helm, error) {
	names := slices.Clone(h.ValueFiles)
	for _, p := range h.FileParameters {
		names = append(names, p.Path)
	}
	for _, name := range names {
		if first, _, _ := strings.Cut(name, "/"); s.app.refs[first].RepoURL != "" {
			files, _ := s.valueFiles(name) // it is asked again
			for _, file := range files {
				data, _ := os.ReadFile(file)
				values += string(data)
			}
		}
	}
	repository := s.RepoURL
	if !strings.Contains(repository, "://") {
		repository = "oci://" + repository
	}
	return delivery.FetchChart(abi.Remote{URL: repository, Chart: s.Chart, Ref: s.TargetRevision}, values)
}

// escape keeps a value's commas, unless it is a list.
func escape(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return regexp.MustCompile(`\\?,`).ReplaceAllString(value, `\,`)
}

// locate returns the path or the URL of a file that a source names.
func (s *source) locate(name string) (string, error) {
	first, rest, _ := strings.Cut(name, "/")
	if other, isRef := s.app.refs[first]; isRef {
		other.Path = rest
		root, err := other.fetch()
		if err != nil {
			return "", err
		}
		return delivery.Inside(root, root, s.expand(rest))
	} else if scheme, _, isURL := strings.Cut(name, "://"); isURL && scheme != "http" && scheme != "https" {
		return "", delivery.Unknown(s.folder(), "a file with the scheme %s needs a Helm plugin, which is not run", scheme)
	} else if isURL {
		return s.expand(name), nil
	}
	return delivery.Inside(s.root, s.dir, s.expand(name))
}

// valueFiles returns the existing files that a name or a pattern matches.
func (s *source) valueFiles(name string) ([]string, error) {
	at, err := s.locate(name)
	switch {
	case err != nil:
		return nil, err
	case strings.Contains(at, "://"), delivery.IsFile(at):
		return []string{at}, nil
	case strings.ContainsAny(at, "*?["):
		return doublestar.FilepathGlob(at, doublestar.WithFilesOnly())
	}
	return nil, nil
}
