package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

// loadChart returns a chart with its dependencies, and the path of its folder or archive.
func loadChart(c configs.Helm) (loaded *chart.Chart, place string, err error) {
	switch isURL := strings.Contains(c.Chart, "://"); {
	case c.Archive != nil:
		loaded, err = loader.LoadArchive(bytes.NewReader(c.Archive))
	case c.Chart == "":
		return nil, "", errors.New("config: chart is not set\nhint: give it a folder, an archive, an oci:// reference, or a name together with repo")
	case c.Unpacked:
		if loaded, err = loadUnpacked(c.Chart); err == nil {
			place, err = c.Chart, addDependencies(loaded, c.Chart, 0)
		}
	case c.Repo != "":
		return fetchChart(abi.Remote{As: abi.RemoteChart, URL: c.Repo, Chart: c.Chart, Ref: c.Version})
	case strings.HasPrefix(c.Chart, "oci://"):
		reference, digest, _ := strings.Cut(c.Chart, "@")
		tag := ""
		if i := strings.LastIndex(reference, ":"); i > strings.LastIndex(reference, "/") {
			reference, tag = reference[:i], reference[i+1:]
		}
		if tag != "" && c.Version != "" && tag != c.Version {
			return nil, "", fmt.Errorf("config: the chart has the tag %s, and version is %s\nhint: keep one of them", tag, c.Version)
		}
		return fetchChart(abi.Remote{As: abi.RemoteChart, URL: reference, Ref: cmp.Or(digest, tag, c.Version)})
	case c.Version != "":
		return nil, "", errors.New("config: version chooses among a repository's charts, and there is no repo\nhint: set repo, or remove version")
	case isURL:
		if place, err = guest.Fetch(abi.Remote{URL: c.Chart}); err == nil {
			loaded, err = loadPath(place, 0, nil)
		}
	default:
		if place, err = filepath.Abs(c.Chart); err == nil {
			loaded, err = loadPath(place, 0, c.Omit)
		}
	}
	return loaded, place, err
}

func loadPath(path string, depth int, omit []string) (*chart.Chart, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no chart at %s\nhint: for one in a repository, set repo to that URL", guest.SourceName(path))
	} else if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return loader.LoadArchive(file)
	}
	// Others' charts are taken as Helm takes them, and only the user's own is held to more.
	if values := filepath.Join(path, "values.yaml"); strings.HasPrefix(path, abi.SourceDir) {
		data, _ := os.ReadFile(values) // it is optional
		if err := renderer.CheckSlips(values, data); err != nil {
			return nil, err
		}
	}
	loaded, err := loader.LoadDir(path)
	if err == nil && len(omit) > 0 {
		var kept []*archive.BufferedFile
		for _, f := range loaded.Raw {
			if !slices.Contains(omit, f.Name) {
				kept = append(kept, &archive.BufferedFile{Name: f.Name, Data: f.Data})
			}
		}
		loaded, err = loader.LoadFiles(kept)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", guest.SourceName(path), err)
	}
	return loaded, addDependencies(loaded, path, depth)
}

func fetchChart(remote abi.Remote) (*chart.Chart, string, error) {
	dir, err := guest.Fetch(remote)
	if err != nil {
		return nil, "", err
	}
	loaded, err := loadUnpacked(dir)
	return loaded, dir, err
}

// loadUnpacked reads all that an archive had, as Helm does: .helmignore is for folders.
func loadUnpacked(dir string) (*chart.Chart, error) {
	var files []*archive.BufferedFile
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files = append(files, &archive.BufferedFile{Name: name, Data: bytes.TrimPrefix(data, []byte("\ufeff"))})
		return err
	})
	if err != nil {
		return nil, err
	}
	return loader.LoadFiles(files)
}

const maxDependencyDepth = 16

// addDependencies does what `helm dependency build` would, for those that charts/ lacks.
func addDependencies(parent *chart.Chart, dir string, depth int) error {
	if depth == maxDependencyDepth {
		return fmt.Errorf("dependencies nest deeper than the limit of %d", maxDependencyDepth)
	}
	var missing []*chart.Dependency
	for _, wanted := range parent.Metadata.Dependencies {
		if !hasDependency(parent, wanted.Name) {
			missing = append(missing, wanted)
		}
	}
	for _, wanted := range missing {
		var added *chart.Chart
		var err error
		if path, isLocal := strings.CutPrefix(wanted.Repository, "file://"); isLocal {
			added, err = loadPath(filepath.Join(dir, path), depth+1, nil)
		} else if strings.Contains(wanted.Repository, "://") {
			added, _, err = fetchChart(abi.Remote{As: abi.RemoteChart, URL: wanted.Repository, Chart: wanted.Name, Ref: lockedVersion(parent, wanted)})
		} else {
			err = errors.New("it is not in charts/, and its repository is not a URL\nhint: write the URL in Chart.yaml, or run `helm dependency build`")
		}
		if err != nil {
			return fmt.Errorf("dependency %s of %s: %w", wanted.Name, parent.Name(), err)
		}
		// Two aliases of one chart share it.
		if !slices.ContainsFunc(parent.Dependencies(), func(d *chart.Chart) bool {
			return d.Name() == added.Name() && d.Metadata.Version == added.Metadata.Version
		}) {
			parent.AddDependency(added)
		}
	}
	return nil
}

func hasDependency(parent *chart.Chart, name string) bool {
	return slices.ContainsFunc(parent.Dependencies(), func(d *chart.Chart) bool { return d.Name() == name })
}

// lockedVersion prefers what Chart.lock has, if that is still in the range.
func lockedVersion(parent *chart.Chart, wanted *chart.Dependency) string {
	if parent.Lock != nil {
		for _, locked := range parent.Lock.Dependencies {
			if locked != nil && locked.Name == wanted.Name && locked.Repository == wanted.Repository && chartutil.IsCompatibleRange(wanted.Version, locked.Version) {
				return locked.Version
			}
		}
	}
	return wanted.Version
}

// The patch in chart/common/util sends a values schema's references to URLs here too.
func init() {
	upstream := util.URNResolver
	util.URNResolver = func(reference string) (any, error) {
		if strings.HasPrefix(reference, "urn:") {
			return upstream(reference)
		}
		data, err := guest.ReadFile(reference)
		if err != nil {
			return nil, err
		}
		return jsonschema.UnmarshalJSON(bytes.NewReader(data))
	}
}
