package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/renderflags"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object/sops"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/project/tree"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// ChartOptions are for a target that is a chart, beside the flags that give its values.
type ChartOptions struct {
	Repo, Version string
	Lookup        []string // grants
	// KubeVersion and APIVersions are also for the charts that are followed.
	KubeVersion string
	APIVersions []string
	// SetName is the release's name, unless --release-name is given.
	SetName string
}

type chartOptions struct {
	ChartOptions
	renderflags.Values
}

func (o Options) chart() chartOptions { return chartOptions{o.Chart, o.Flags} }

func (o chartOptions) given() bool {
	return o.Repo+o.Version+o.ReleaseName != "" || len(slices.Concat(o.ValuesFiles, o.Set, o.SetString, o.SetFile, o.SetJSON, o.SetLiteral, o.Lookup)) > 0
}

// mapFiles returns the options with other names for the files that they read.
func (o chartOptions) mapFiles(rename func(string) string) chartOptions {
	renamed := renderflags.Values{ValuesFiles: o.ValuesFiles, SetFile: o.SetFile}.MapPaths(rename)
	o.ValuesFiles, o.SetFile = renamed.ValuesFiles, renamed.SetFile
	return o
}

// named returns the files and the URLs that the options read.
func (o chartOptions) named() (names []string) {
	o.mapFiles(func(name string) string { names = append(names, name); return name })
	return names
}

func isURL(name string) bool { return strings.Contains(name, "://") }

// step returns the step that renders a chart. A file in the project is read by the plugin, so that each side of a
// change has its own, and it can be decrypted. Other files are read here.
func (o chartOptions) step(project *files.Project, chart string, stdin io.Reader) (_ manifest.Step, failure error) {
	given := map[string][]byte{}
	o = o.mapFiles(func(name string) string {
		var err error
		if info, missing := os.Stat(name); isURL(name) || given[name] != nil {
			return name
		} else if name == "-" {
			given[name], err = size.ReadAll(cmp.Or[io.Reader](stdin, os.Stdin), 0, files.MaxFile)
		} else if located, outside := locate(project, name); missing == nil && info.Mode().IsRegular() && outside == nil {
			return located
		} else {
			given[name], err = size.ReadFile(name, files.MaxFile)
		}
		if err == nil && sops.HasEncryptedValues(given[name]) {
			err = problem.New("it is encrypted with SOPS, and is outside the project root").Hint("widen the root with --root, and pass --decrypt")
		}
		if err != nil {
			failure = errors.Join(failure, fmt.Errorf("the values file %s: %w", name, err))
		}
		return name
	})
	config := map[string]any{"chart": chart}
	for key, value := range map[string]string{"repo": o.Repo, "version": o.Version, "kubeVersion": o.KubeVersion, "releaseName": cmp.Or(o.ReleaseName, o.SetName)} {
		if value != "" {
			config[key] = value
		}
	}
	for key, values := range map[string][]string{"apiVersions": o.APIVersions, "valuesFiles": o.ValuesFiles, "set": o.Set, "setString": o.SetString, "setFile": o.SetFile, "setJSON": o.SetJSON, "setLiteral": o.SetLiteral} {
		if len(values) > 0 {
			config[key] = values
		}
	}
	if len(given) > 0 {
		config["files"] = given
	}
	return manifest.Step{Use: "helm", Implicit: true, Config: config, Lookup: o.Lookup}, cmp.Or(failure, manifest.CheckLookups(o.Lookup))
}

func locate(project *files.Project, name string) (string, error) {
	if project.Root() == "" {
		return "", files.ErrNoRoot
	}
	return project.Locate(name)
}

// chartVersion matches the version at the end of an archive's name, or of an OCI reference.
var chartVersion = regexp.MustCompile(`(/v?\d[^/]*|/[^/]*-v?\d+\.\d+[^/]*)?(/[^/]*?)-v?\d+\.\d+[^/]*\.t(ar\.)?gz$|(/[^/:@]*)(:[^/@]*)?(@sha256:\w+)?$`)

// withoutVersion drops the version from a chart's name, so that a set sees every version as the same target.
func withoutVersion(chart string) string {
	return strings.TrimPrefix(chartVersion.ReplaceAllString("/"+chart, "$2$4"), "/")
}

// openRemoteChart opens a chart that is named by a URL, or by a repository and a name. The current folder's
// project, if there is one, may have its values.
func openRemoteChart(name string, options Options) (_ *Source, err error) {
	o := options.chart()
	if err := options.check(Chart); err != nil {
		return nil, err
	}
	s := &Source{Target: Target{Kind: Chart, Path: abi.SourceDir, Dir: abi.SourceDir}, NoGit: true, Arguments: []string{address.Show(name)}}
	if s.Files, err = OpenFiles(cmp.Or(options.Root, "."), options.Root, options.Mounts); errors.Is(err, files.ErrNoRoot) {
		s.Files = files.InMemory(tree.New())
	} else if err != nil {
		return nil, err
	}
	place := cmp.Or(o.Repo, name)
	if strings.HasPrefix(place, "oci://") && o.Repo == "" {
		place = withoutVersion(place)
	}
	step, err := o.step(s.Files, name, options.Stdin)
	if err = cmp.Or(err, s.grantTyped(append(o.named(), place))); err != nil {
		s.Close()
		return nil, err
	}
	if s.Stated.Target = withoutVersion(address.Show(name)); o.Repo != "" {
		s.Stated.Target = strings.TrimSuffix(address.Show(o.Repo), "/") + "/" + name
	}
	s.Stated.Origin, s.Stated.Revision = s.Stated.Target, strings.TrimSpace(path.Base(address.Show(name))+" "+o.Version)
	s.Manifest, s.Catalog = manifest.Implicit(manifest.Pipeline{Steps: []manifest.Step{step}, Decrypt: options.Decrypt}), plugin.Beside(s.Files, abi.SourceDir)
	return s, nil
}

// grantTyped grants the URLs among some names, since the user has typed them.
func (s *Source) grantTyped(names []string) error {
	for _, name := range names {
		if !isURL(name) {
			continue
		}
		place, err := address.Parse(name)
		if err != nil {
			return fmt.Errorf("%s: %w", address.Show(name), err)
		}
		s.Typed = append(s.Typed, place)
	}
	return nil
}
