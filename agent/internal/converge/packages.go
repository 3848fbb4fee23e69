package converge

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// installPackage uses the .deb files if there are any, and a mirror only if the
// contents did not come from a bundle.
func (r *Run) installPackage(ctx context.Context, spec *node.Package, step string) error {
	kept := Kept{keptPackage, spec.Name}
	// A run that was killed may have left it unpacked, and not configured.
	cutOff := r.Journal.Unfinished && slices.Contains(r.Journal.Kept, kept) && !system.HasPackage(ctx, spec.Name)
	if !r.AssumeEmpty && !cutOff && system.HasProgram(spec.Provides) {
		return nil
	}
	files := r.Artifacts[gather.PackagesKey]
	_, online := r.Stamps[gather.PackagesKey]
	local := slices.ContainsFunc(files, func(f bundle.File) bool { return strings.HasPrefix(f.Name, spec.Name+"_") })
	if !local && !online && !r.AssumeEmpty {
		return problem.New("%s: this machine lacks the package %s, and so does the bundle", step, spec.Name).Hint("install it, or put its .deb files in Sources.Packages and create the bundle again")
	}
	if !local && !r.AssumeEmpty && !system.HasProgram(system.AptGet) {
		return problem.New("%s: this machine lacks the package %s, and has no apt-get", step, spec.Name).Hint("install it first")
	}
	r.keep(kept)
	return r.do(ctx, node.Change{Action: "install", Thing: "package " + spec.Name, Step: step, Root: true}, func() error {
		if local {
			return installFiles(ctx, files)
		}
		return system.InstallPackage(ctx, spec.Name)
	})
}

// installFiles installs the .deb files whose packages the host lacks, and replaces none.
func installFiles(ctx context.Context, files bundle.Artifact) error {
	dir, err := os.MkdirTemp(StateDir, "packages-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var names []string
	for _, f := range files {
		if name, _, _ := strings.Cut(f.Name, "_"); system.HasPackage(ctx, name) {
			continue
		}
		file, err := os.Create(filepath.Join(dir, filepath.Base(f.Name)))
		if err != nil {
			return err
		}
		if err := errors.Join(Store.Copy(file, f.Blob), file.Close()); err != nil {
			return err
		}
		names = append(names, file.Name())
	}
	if err := system.InstallPackageFiles(ctx, names); err != nil {
		return problem.Wrap(err).Hint("Sources.Packages must also have each package that it needs, and that this machine lacks")
	}
	return nil
}
