package source

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/renderflags"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// Options say how to open a target.
type Options struct {
	// Follows says that delivery objects are followed, so that hints say so too.
	Follows bool

	// Root is the project root. If it is empty, it is inferred.
	Root string
	// Mounts are folders outside the root that its links may lead into.
	Mounts []string
	// AllowRead are places on disk that git ignores, and that a change may read all the same.
	AllowRead []string
	// Stdin is read for the target "-". If it is nil, os.Stdin is.
	Stdin io.Reader

	// Each field below applies to one kind of target. Setting it for another kind is an error.
	Pipelines []string // names or patterns
	Vars      map[string]string
	Decrypt   bool
	Jsonnet   JsonnetOptions
	Chart     ChartOptions
	Flags     renderflags.Values

	// LockFlags are the command's flags that `bulkhead lock` would need too, to render the same.
	LockFlags []string
}

// Adjusts reports whether any option says how the target is rendered.
func (o Options) Adjusts() bool { return o.Decrypt || o.check(Plain) != nil }

// check refuses the options that would have no effect on a kind of target.
func (o Options) check(kind Kind) error {
	var err error
	switch {
	case len(o.Pipelines) > 0 && kind != Manifest && (kind != Jsonnet || !o.Jsonnet.All):
		err = errors.New("-p chooses a pipeline of a plugins.toml")
	case len(o.Vars) > 0 && kind != Manifest:
		err = errors.New("--var fills the variables that a plugins.toml declares")
	case o.Decrypt && kind == Manifest:
		return problem.New("with a plugins.toml, the pipeline says what is decrypted").Hint("set decrypt = true in the pipeline")
	case jsonnetFlags(o.Flags).given() && kind != Jsonnet:
		err = errors.New("jsonnet's search paths, variables and environments apply to a jsonnet file")
	case o.chart().given() && kind != Chart:
		err = errors.New("Helm's flags and --allow-lookup apply to a chart")
	case (o.Chart.KubeVersion != "" || o.Chart.APIVersions != nil) && kind != Chart && !o.Follows:
		err = errors.New("--kube-version and --api-versions apply to a chart, or to what --follow renders")
	case o.Flags.LoadRestrictionsNone && kind != Kustomization:
		err = errors.New("the load restrictor applies to a kustomization")
	default:
		return nil
	}
	if kind == Manifest {
		return problem.New("%w, and the target is %s", err, kind).Hint("set this in the step's config")
	}
	return fmt.Errorf("%w, and the target is %s", err, kind)
}

// arguments returns what names a target on a command line, for a hint. It leaves
// out variables, which may be secret.
func (o Options) arguments(name string) (arguments []string) {
	if name != "" && name != "." {
		arguments = append(arguments, name)
	}
	if o.Root != "" {
		arguments = append(arguments, "--root", o.Root)
	}
	for _, dir := range slices.Backward(o.Flags.Paths) {
		arguments = append(arguments, "-J", dir)
	}
	if o.Follows {
		arguments = append(arguments, "--follow")
	}
	if o.Flags.LoadRestrictionsNone {
		arguments = append(arguments, "--load-restrictor", "LoadRestrictionsNone")
	}
	return arguments
}

func (o Options) kustomizeConfig(path string) map[string]any {
	config := map[string]any{"path": path}
	if o.Flags.LoadRestrictionsNone {
		config["loadRestrictor"] = "LoadRestrictionsNone"
	}
	return config
}

// Command returns the `bulkhead lock` or `bulkhead pull` command line for this target, for hints.
func (s *Source) Command(name string) string {
	words := append([]string{"bulkhead", name}, s.Arguments...)
	if name == "lock" {
		words = append(words, s.lockFlags...)
	} else if s.Base != "" {
		words = append(words, "--base", s.Base)
	}
	for i, word := range words {
		words[i] = problem.Quote(word)
	}
	return strings.Join(words, " ")
}
