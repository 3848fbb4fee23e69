package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/google/shlex"
	"github.com/spf13/pflag"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/kptfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Function says what `bulkhead fn` runs: one plugin, or else a pipeline. It comes from the
// command line, and from the spec of a functionConfig of kind Function.
type Function struct {
	Plugin string          `json:"plugin"`
	Role   abi.Role        `json:"role"`
	Read   []string        `json:"read"`
	Config json.RawMessage `json:"config"`
	Input  abi.Format      `json:"input"`
	Judge  abi.Judge       `json:"judge"`

	Pipeline string            `json:"pipeline"`
	Manifest string            `json:"manifest"`
	Vars     map[string]string `json:"-"`
}

// WithConfig adds what a functionConfig says. With a plugin named on the command line, that config is the plugin's own.
func (f Function) WithConfig(config []byte) (_ Function, pluginConfig []byte, err error) {
	var exact abi.ResourceList
	decoder := json.NewDecoder(bytes.NewReader(config))
	decoder.UseNumber()
	_ = decoder.Decode(&exact.FunctionConfig) // there may be none
	ours := exact.FunctionConfig.APIVersion() == abi.ConfigAPIVersion && exact.FunctionConfig.Kind() == "Function"
	if f.Plugin != "" && !ours {
		return f, config, nil
	}
	var given Function
	if ours || exact.FunctionConfig.Kind() == "ConfigMap" {
		if err := exact.Config(&given); err != nil {
			return f, nil, problem.Parse(err.Error())
		}
	}
	f.Plugin, f.Role = cmp.Or(f.Plugin, given.Plugin), cmp.Or(f.Role, given.Role)
	f.Pipeline, f.Manifest = cmp.Or(f.Pipeline, given.Pipeline), cmp.Or(f.Manifest, given.Manifest)
	f.Input, f.Judge, f.Read = cmp.Or(f.Input, given.Input), cmp.Or(f.Judge, given.Judge), append(f.Read, given.Read...)
	if given.Config != nil {
		pluginConfig, err = WrapConfig(given.Config)
	}
	return f, pluginConfig, err
}

// Step returns the step that runs the function's one plugin, and whether the plugin is shown local
// config, which a plugin written for kpt expects.
func (f Function) Step(p *plugin.Plugin, config []byte) (_ manifest.Step, seesLocal bool) {
	role := abi.RoleTransform
	if p.Descriptor.Role == abi.RoleValidate || p.Descriptor.Role == abi.RoleExpand {
		role = p.Descriptor.Role
	}
	return manifest.Step{Use: p.Module.Name, Role: cmp.Or(f.Role, role), Input: f.Input, Judge: f.Judge, Read: f.Read, FunctionConfig: config, Implicit: true},
		!p.BuiltIn || p.Descriptor.Input == abi.FormatYAML
}

// isOurs reports whether a Kptfile's exec is `bulkhead fn`, or plain `bulkhead`, which means the same.
func isOurs(exec string) bool {
	words, _ := shlex.Split(exec) // on an error there are no words
	return len(words) > 0 && strings.TrimSuffix(path.Base(words[0]), ".exe") == "bulkhead" && (len(words) == 1 || words[1] == "fn")
}

func parseExec(exec string) (f Function, clusterName string, _ error) {
	words, _ := shlex.Split(exec) // isOurs has split it
	flags := pflag.NewFlagSet("fn", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVarP(&f.Pipeline, "pipeline", "p", "", "")
	flags.StringVar(&f.Manifest, "manifest", "", "")
	flags.StringVar((*string)(&f.Role), "role", "", "")
	flags.StringVar((*string)(&f.Input), "input", "", "")
	flags.StringVar((*string)(&f.Judge), "judge", "", "")
	flags.StringVar(&clusterName, "cluster-name", "", "")
	flags.StringArrayVar(&f.Read, "read", nil, "")
	vars := flags.StringArray("var", nil, "")
	flags.Bool("no-cache", false, "")
	if err := flags.Parse(words[min(2, len(words)):]); err != nil {
		return f, "", problem.New("exec: %w", err).Hint("a package cannot set its own root, limits or Namespaces; give such a flag to the command that renders it")
	} else if flags.NArg() > 1 {
		return f, "", errors.New("exec: fn takes one plugin")
	}
	f.Plugin, f.Vars = flags.Arg(0), map[string]string{}
	for _, setting := range *vars {
		name, value, given := strings.Cut(setting, "=")
		if f.Vars[name] = value; !given {
			return f, "", problem.New("exec: --var %s would read the environment, which a package may not", name).Hint("write %s=VALUE", name)
		}
	}
	return f, clusterName, nil
}

// prepareExec gives a request the steps that an exec of `bulkhead fn` names.
func (r *packageRun) prepareExec(request *Request, entry kptfile.Function, config []byte) (seesLocal bool, _ error) {
	f, clusterName, err := parseExec(entry.Exec)
	if err == nil {
		f, config, err = f.WithConfig(config)
	}
	if err != nil {
		return false, err
	}
	s := request.Source
	request.Facts.ClusterName = cmp.Or(request.Facts.ClusterName, clusterName)
	target, err := source.At(s.Files, path.Join(s.Target.Dir, cmp.Or(f.Manifest, files.ManifestName)))
	if err == nil && target.Kind != source.Manifest {
		err = fmt.Errorf("%s is %s, not a plugins.toml", f.Manifest, target.Kind)
	}
	if err == nil {
		s.Manifest, s.Catalog, err = target.ReadManifest(s.Files)
	} else if errors.Is(err, fs.ErrNotExist) && f.Plugin != "" {
		s.Catalog, err = plugin.Beside(s.Files, s.Target.Dir), nil
	}
	if err != nil {
		return false, err
	} else if f.Plugin == "" {
		s.Target, s.Vars = target, f.Vars
		if request.Pipeline, err = s.Choose(f.Pipeline); slices.ContainsFunc(request.Pipeline.Steps, func(step manifest.Step) bool { return step.Package != "" }) {
			err = errors.New("its pipeline has a package step, and a package cannot render packages")
		}
		request.Pipeline.Decrypt = r.Pipeline.Decrypt
		return false, err
	}

	var p *plugin.Plugin
	switch {
	case plugin.IsName(f.Plugin) || plugin.IsBuiltIn(f.Plugin):
		p, err = s.Catalog.Find(f.Plugin)
	case !strings.Contains(f.Plugin, "://"):
		name := strings.TrimSuffix(path.Base(f.Plugin), ".wasm")
		s.Catalog = plugin.Beside(s.Files, s.Target.Dir)
		s.Catalog.Entries = map[string]manifest.Plugin{name: {Source: f.Plugin}}
		p, err = s.Catalog.Find(name)
	case r.Trust.tenant != "":
		err = problem.New("exec: %s is not pinned by the package", f.Plugin).Hint("declare it in the package's plugins.toml")
	default:
		p, err = s.Catalog.Named(f.Plugin)
	}
	if err != nil {
		return false, err
	}
	step, seesLocal := f.Step(p, config)
	if p.BuiltIn {
		step.Facts = p.Descriptor.Grants.Facts
		step.Role = cmp.Or(f.Role, p.Descriptor.Role)
	} else if f.Role == "" && p.Descriptor.Role == abi.RoleGenerate {
		step.Role = abi.RoleGenerate
	}
	s.Catalog.Extra, request.Pipeline.Steps = p, []manifest.Step{step}
	return seesLocal, nil
}
