package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/text"
)

// targetFlags are the flags of every command that takes a TARGET.
func targetFlags() []cli.Flag {
	const engines = "For a target that is not a manifest"
	return append([]cli.Flag{
		pipelineFlag(), rootFlag(), noCacheFlag(),
		&cli.StringSliceFlag{Category: projectFlags, Name: "mount", TakesFile: true, Usage: "let the project's symbolic links lead into `DIR`"},
		&cli.StringSliceFlag{Category: projectFlags, Name: "allow-fetch", Usage: "on this run, let every step fetch what is under the URL `PREFIX`, pinned or not"},
		clusterNameFlag(), namespacesFlag(),

		&cli.StringSliceFlag{Category: engines, Name: "jpath", Aliases: []string{"J"}, TakesFile: true, Usage: "search `DIR` for jsonnet imports; the last one given wins"},
		&cli.StringSliceFlag{Category: engines, Name: "ext-str", Aliases: []string{"V"}, Usage: "set a jsonnet external variable to a string: `NAME=TEXT`, or NAME to read the environment"},
		&cli.StringSliceFlag{Category: engines, Name: "ext-code", Usage: "set a jsonnet external variable to code: `NAME=CODE`"},
		&cli.StringSliceFlag{Category: engines, Name: "tla-str", Aliases: []string{"A"}, Usage: "set a jsonnet top-level argument to a string: `NAME=TEXT`"},
		&cli.StringSliceFlag{Category: engines, Name: "tla-code", Usage: "set a jsonnet top-level argument to code: `NAME=CODE`"},
		&cli.StringFlag{Category: engines, Name: "load-restrictor", Usage: "with `LoadRestrictionsNone`, a kustomization may load files from anywhere in the project"},
	}, limitFlags()...)
}

const projectFlags = "Project"

func pipelineFlag() cli.Flag {
	return &cli.StringFlag{Category: projectFlags, Name: "pipeline", Aliases: []string{"p"}, Usage: "run the pipeline `NAME` of plugins.toml"}
}

func rootFlag() cli.Flag {
	return &cli.StringFlag{Category: projectFlags, Name: "root", TakesFile: true, Usage: "let plugins read `DIR`, in place of the inferred project root"}
}

func noCacheFlag() cli.Flag {
	return &cli.BoolFlag{Category: projectFlags, Name: "no-cache", Usage: "run every plugin, and keep no result"}
}

func limitFlags() []cli.Flag {
	const limits = "Limits on each plugin"
	return []cli.Flag{
		&cli.StringFlag{Category: limits, Name: "plugin-memory", Usage: "the most memory, as a `SIZE`", DefaultText: "2GiB"},
		&cli.StringFlag{Category: limits, Name: "plugin-timeout", Usage: "the longest run, as a `DURATION`", DefaultText: "2m"},
		&cli.StringFlag{Category: limits, Name: "plugin-output", Usage: "the most output, as a `SIZE`", DefaultText: "256MiB"},
	}
}

func limitsOf(cmd *cli.Command) (sandbox.Limits, error) {
	limits, err := manifest.ParseLimits(cmd.String("plugin-memory"), cmd.String("plugin-timeout"), cmd.String("plugin-output"))
	if err != nil {
		err = fmt.Errorf("--plugin-%w", err)
	}
	return limits, err
}

func targetOptions(cmd *cli.Command) (host.Options, error) {
	options := host.Options{
		Root:     cmd.String("root"),
		Mounts:   cmd.StringSlice("mount"),
		Pipeline: cmd.String("pipeline"),
		NoCache:  cmd.Bool("no-cache"),
		Stdin:    cmd.Root().Reader,

		AllowFetch:  cmd.StringSlice("allow-fetch"),
		ClusterName: cmd.String("cluster-name"),
		Namespaces:  savedNamespaces(cmd),

		Notify: func(message string) { tell(cmd, message) },
	}
	switch restrictor := cmd.String("load-restrictor"); restrictor {
	case "", "LoadRestrictionsRootOnly":
	case "LoadRestrictionsNone":
		options.LoadRestrictionsNone = true
	default:
		return options, fmt.Errorf("--load-restrictor is LoadRestrictionsRootOnly or LoadRestrictionsNone, not %q", restrictor)
	}

	limits, err := limitsOf(cmd)
	if err != nil {
		return options, err
	}
	options.Limits = host.Limits{Memory: int64(limits.Memory), Output: int64(limits.Output), Timeout: limits.Timeout}

	jsonnet := &options.Jsonnet
	jsonnet.Paths = slices.Clone(cmd.StringSlice("jpath"))
	slices.Reverse(jsonnet.Paths) // as with the jsonnet command
	for flag, into := range map[string]*map[string]string{
		"ext-str": &jsonnet.ExtStr, "ext-code": &jsonnet.ExtCode, "tla-str": &jsonnet.TLAStr, "tla-code": &jsonnet.TLACode,
	} {
		if *into, err = variables(cmd.StringSlice(flag)); err != nil {
			return options, fmt.Errorf("--%s %w", flag, err)
		}
	}
	return options, nil
}

func variables(settings []string) (map[string]string, error) {
	values := map[string]string{}
	for _, setting := range settings {
		name, value, given := strings.Cut(setting, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, fmt.Errorf("%s: there is no environment variable of that name\nhint: write %s=VALUE", name, name)
			}
		}
		values[name] = value
	}
	return values, nil
}

// openTarget opens the command's one argument, or the current folder. connects
// says that the command has a cluster, which steps may then ask about.
func openTarget(ctx context.Context, cmd *cli.Command, connects bool) (_ *host.Project, release func(), _ error) {
	if cmd.NArg() > 1 {
		return nil, nil, fmt.Errorf("%s takes one target, and got %d\nhint: list them as steps of a pipeline in plugins.toml", cmd.Name, cmd.NArg())
	}
	options, err := targetOptions(cmd)
	if err != nil {
		return nil, nil, err
	}
	var project *host.Project
	if connects && options.Namespaces == nil {
		options.Namespaces = func(ctx context.Context) (map[string]map[string]string, error) {
			cluster, _, err := connect(cmd, project.Settings())
			if err != nil {
				return nil, err
			}
			return cluster.Namespaces(ctx)
		}
	}
	name, done := cmd.Args().First(), func() {}
	if cmd.String("bundle") != "" {
		if name, done, err = unpackBundle(ctx, cmd, &options); err != nil {
			return nil, nil, err
		}
	}
	if project, err = host.Open(name, options); err != nil {
		done()
		return nil, nil, err
	}
	return project, func() { project.Close(); done() }, nil
}

// renderTarget renders the command's target, and shows its findings.
func renderTarget(ctx context.Context, cmd *cli.Command, connects bool) (*host.Rendering, error) {
	project, release, err := openTarget(ctx, cmd, connects)
	if err != nil {
		return nil, err
	}
	defer release()
	rendering, err := project.Render(ctx)
	if err != nil {
		return nil, err
	}
	if revision, ok := cmd.Metadata[bundledRevision].(string); ok {
		rendering.Revision = revision
	}
	for _, finding := range rendering.Findings {
		tell(cmd, finding.String())
	}
	return rendering, nil
}

// tell writes a message for the user, which may hold a plugin's words.
func tell(cmd *cli.Command, message string) {
	fmt.Fprintln(cmd.Root().ErrWriter, text.Printable(message))
}
