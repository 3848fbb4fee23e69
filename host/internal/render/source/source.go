// Package source opens what a user names as a target: its files, its manifest and its plugins. A
// target that is not a manifest gets one, with a single step.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/git"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Source is an opened target. It is safe for concurrent use.
type Source struct {
	Files    *files.Project
	Target   Target
	Manifest *manifest.Manifest
	Catalog  plugin.Catalog
	Vars     map[string]string
	// Stream is set for objects that have no project around them, as on standard input.
	Stream *Stream
	// Arguments name the target in the commands that hints give.
	Arguments []string
	lockFlags []string
	// Typed are the URLs that the command line names. They are downloaded with no grant and no pin.
	Typed []address.Address
	// Base is the git revision that the files are from, if they are not the work tree's.
	Base string

	// Stated is what a Konfiguration or a bundle says of the source. Its Target, Origin and
	// Revision are used in place of those that the files would give.
	Stated provenance.Record
	// Overrides, if set, is a notice that the target takes precedence over a Kptfile's pipeline.
	Overrides string
	// NoGit says that git knows nothing of the files, wherever they are.
	NoGit bool

	change  *git.Change // for each side of a Change
	cleanUp []func()
}

// ErrNoTarget means that the target is not there.
var ErrNoTarget = errors.New("there is no such file or folder")

// Open opens a file, a folder, or "-" for standard input. Close the source when done with it.
func Open(name string, options Options) (*Source, error) {
	if name == "-" {
		stdin := io.NopCloser(cmp.Or[io.Reader](options.Stdin, os.Stdin))
		return openStream(name, "standard input", ".", options, func() (io.ReadCloser, error) { return stdin, nil })
	}
	if options.Chart.Repo != "" || strings.HasPrefix(name, "oci://") || isURL(name) && KindOfFile(address.Show(name)) == Chart {
		return openRemoteChart(name, options)
	}
	info, err := os.Stat(name)
	if err != nil {
		return nil, problem.NotFound.New("cannot open %s: %w", address.Show(name), errors.Unwrap(err)).Hint("a target is a folder, a file, or - for standard input; a chart may be oci://…, or a name with --repo")
	}
	if info.Mode()&os.ModeNamedPipe == 0 { // a named pipe comes from a shell's <(…)
		project, err := OpenFiles(name, options.Root, options.Mounts)
		if err == nil {
			return load(&Source{Files: project}, name, options)
		} else if !errors.Is(err, files.ErrNoRoot) || info.IsDir() || KindOfFile(filepath.Base(name)) != Plain {
			return nil, err
		}
	}
	dir := "."
	if info.Mode().IsRegular() {
		dir = filepath.Dir(name)
	}
	return openStream(filepath.Base(name), filepath.Base(name), dir, options, func() (io.ReadCloser, error) { return os.Open(name) })
}

// load finds the target among a source's files. If that fails, it closes the source, unless a Change owns it.
func load(s *Source, name string, options Options) (_ *Source, err error) {
	s.Target, err = Identify(s.Files, name)
	if errors.Is(err, os.ErrNotExist) {
		err = problem.NotFound.New("cannot open %s: %w", name, ErrNoTarget).Hint("a target is a folder or a file")
	}
	if s.Base != "" && s.Target.Kind != Manifest && !options.Jsonnet.All { // the change may add the manifest that these are for
		options.Pipelines, options.Vars = nil, nil
	}
	if s.Vars, s.Arguments, s.lockFlags = options.Vars, options.arguments(name), options.LockFlags; err == nil {
		s.Manifest, s.Catalog, err = s.Target.Load(s.Files, options)
		s.Catalog.Command = s.Command
	}
	if err == nil {
		err = s.grantTyped(options.chart().named())
	}
	if err == nil && s.change == nil { // in a change, a variable may be known to one side alone
		err = s.InManifest(s.Manifest.CheckGiven(s.Vars))
	}
	if err != nil && s.change == nil {
		s.Close()
	}
	if err != nil {
		return nil, err
	}
	if s.Target.hidesPipeline && !s.rendersOwnPackage() {
		s.Overrides = fmt.Sprintf("the Kptfile's pipeline is not run, since %s beside it is rendered instead; to run it, name the Kptfile as the target, or in a package step", s.Target.Kind)
	}
	return s, nil
}

func (s *Source) rendersOwnPackage() bool {
	for _, p := range s.Manifest.Pipelines {
		if slices.ContainsFunc(p.Steps, func(step manifest.Step) bool { return step.Package != "" && path.Clean(step.Package) == "." }) {
			return true
		}
	}
	return false
}

// OnClose adds work for [Source.Close].
func (s *Source) OnClose(cleanUp func()) { s.cleanUp = append(s.cleanUp, cleanUp) }

// Close releases the files.
func (s *Source) Close() {
	s.Files.Close()
	for _, cleanUp := range s.cleanUp {
		cleanUp()
	}
}

// InManifest starts an error with the manifest's path. It returns nil for nil.
func (s *Source) InManifest(err error) error {
	if err == nil {
		return nil
	}
	return problem.Invalid.New("%s: %w", files.FromRoot(s.Target.Path), err)
}

// Choose returns the named pipeline, or the only one, with its variables filled in.
func (s *Source) Choose(name string) (manifest.Pipeline, error) {
	p, err := s.Manifest.Pipeline(name, s.Vars)
	return p, s.InManifest(err)
}

// ChooseAll returns the pipelines that match any of the patterns, or all if there is none, each
// after those that it needs. A pattern that matches nothing is an error.
func (s *Source) ChooseAll(patterns ...string) ([]manifest.Pipeline, error) {
	for _, pattern := range append(slices.Clone(patterns), "") {
		if names, err := s.Manifest.Ordered(pattern); err != nil {
			return nil, fmt.Errorf("-p %s: %w", pattern, err)
		} else if len(names) == 0 {
			_, err = s.Choose(cmp.Or(pattern, "*"))
			return nil, err
		}
	}
	names, err := s.Manifest.Ordered(patterns...)
	pipelines := make([]manifest.Pipeline, len(names))
	for i, name := range names {
		if pipelines[i], err = s.Choose(name); err != nil {
			return nil, err
		}
	}
	return pipelines, err
}
