package target

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/files"
)

// Options adjust a target. Each applies to one kind.
type Options struct {
	Pipeline             string
	Vars                 map[string]string
	Decrypt              bool
	Jsonnet              JsonnetOptions
	LoadRestrictionsNone bool
}

// JsonnetOptions are the search paths, on disk, and the variables of a jsonnet file.
type JsonnetOptions struct {
	Paths                            []string
	ExtStr, ExtCode, TLAStr, TLACode map[string]string
	Environment                      string
}

func (o JsonnetOptions) hasVariables() bool {
	return len(o.ExtStr)+len(o.ExtCode)+len(o.TLAStr)+len(o.TLACode) > 0
}

// Check refuses the options that would have no effect on a kind of target.
func (o Options) Check(kind Kind) error {
	var err error
	switch {
	case o.Pipeline != "" && kind != Manifest:
		err = errors.New("-p chooses a pipeline of a manifest")
	case len(o.Vars) > 0 && kind != Manifest:
		err = errors.New("--var fills the variables that a manifest declares")
	case o.Decrypt && kind == Manifest:
		return errors.New("a manifest says itself what is decrypted\nhint: set decrypt = true in the pipeline")
	case (len(o.Jsonnet.Paths) > 0 || o.Jsonnet.hasVariables() || o.Jsonnet.Environment != "") && kind != Jsonnet:
		err = errors.New("jsonnet's search paths, variables and environments apply to a jsonnet file")
	case o.LoadRestrictionsNone && kind != Kustomization:
		err = errors.New("the load restrictor applies to a kustomization")
	default:
		return nil
	}
	if kind == Manifest {
		return fmt.Errorf("%w, and the target is %s\nhint: set this in the step's config", err, kind)
	}
	return fmt.Errorf("%w, and the target is %s", err, kind)
}

// Arguments returns what names a target on a command line, for a hint. It leaves
// out variables, which may be secret.
func (o Options) Arguments(name, root string) (arguments []string) {
	if name != "" && name != "." {
		arguments = append(arguments, name)
	}
	if root != "" {
		arguments = append(arguments, "--root", root)
	}
	for _, dir := range slices.Backward(o.Jsonnet.Paths) {
		arguments = append(arguments, "-J", dir)
	}
	if o.LoadRestrictionsNone {
		arguments = append(arguments, "--load-restrictor", "LoadRestrictionsNone")
	}
	return arguments
}

func (o Options) kustomizeConfig(path string) map[string]any {
	config := map[string]any{"path": path}
	if o.LoadRestrictionsNone {
		config["loadRestrictor"] = "LoadRestrictionsNone"
	}
	return config
}

func (o Options) jsonnetConfig(project *files.Project, dir, path string) (map[string]any, error) {
	config, given := map[string]any{"path": path}, o.Jsonnet
	if given.hasVariables() {
		config["variables"] = map[string]map[string]string{
			"extStr": given.ExtStr, "extCode": given.ExtCode, "tlaStr": given.TLAStr, "tlaCode": given.TLACode,
		}
	}
	if given.Environment != "" {
		config["environment"] = given.Environment
	}
	var paths []string
	for _, name := range given.Paths {
		located, err := project.Locate(name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, files.Relative(dir, located))
		config["jsonnetPaths"] = paths
	}
	return config, nil
}
