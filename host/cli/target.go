package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/target"
	"github.com/bulkhead/bulkhead/host/internal/workspace"
	"github.com/bulkhead/bulkhead/internal/program"
)

// targetFlags are the flags of every command that takes a TARGET.
func targetFlags() []cli.Flag {
	const engines = "For a target that is not a manifest"
	return append([]cli.Flag{
		pipelineFlag(), rootFlag(), noCacheFlag(),
		&cli.StringSliceFlag{Category: projectFlags, Name: "mount", TakesFile: true, Usage: "let the project's symbolic links lead into `DIR`"},
		&cli.StringSliceFlag{Category: projectFlags, Name: "allow-fetch", Usage: "on this run, let every step fetch what is under the URL `PREFIX`, pinned or not"},
		clusterNameFlag(), namespacesFlag(), varFlag(), policyFlag(),
		&cli.StringFlag{Category: projectFlags, Name: "konfiguration", TakesFile: true, Usage: "render the Konfiguration in `FILE`, with the target as its source"},

		&cli.StringSliceFlag{Category: engines, Name: "jpath", Aliases: []string{"J"}, TakesFile: true, Usage: "search `DIR` for jsonnet imports; the last one given wins"},
		&cli.StringSliceFlag{Category: engines, Name: "ext-str", Aliases: []string{"V"}, Usage: "set a jsonnet external variable to a string: `NAME=TEXT`, or NAME to read the environment"},
		&cli.StringSliceFlag{Category: engines, Name: "ext-code", Usage: "set a jsonnet external variable to code: `NAME=CODE`"},
		&cli.StringSliceFlag{Category: engines, Name: "tla-str", Aliases: []string{"A"}, Usage: "set a jsonnet top-level argument to a string: `NAME=TEXT`"},
		&cli.StringSliceFlag{Category: engines, Name: "tla-code", Usage: "set a jsonnet top-level argument to code: `NAME=CODE`"},
		&cli.StringFlag{Category: engines, Name: "environment", Usage: "render the inline Tanka environment `NAME`"},
		&cli.StringFlag{Category: engines, Name: "load-restrictor", Usage: "with `LoadRestrictionsNone`, a kustomization may load files from anywhere in the project"},
	}, limitFlags()...)
}

const projectFlags = "Project"

func pipelineFlag() cli.Flag {
	return &cli.StringSliceFlag{Category: projectFlags, Name: "pipeline", Aliases: []string{"p"}, Usage: "run the pipeline `NAME` of plugins.toml"}
}

// onePipeline returns the value of -p, for a command that runs one pipeline.
func onePipeline(cmd *cli.Command) (string, error) {
	names := slices.Compact(slices.Clone(cmd.StringSlice("pipeline")))
	if len(names) > 1 {
		return "", fmt.Errorf("-p is given %d times, and chooses one pipeline\nhint: render, diff and apply take several with --all", len(names))
	}
	return strings.Join(names, ""), nil
}

func varFlag() cli.Flag {
	return &cli.StringSliceFlag{Category: projectFlags, Name: "var", Usage: "fill a variable of the manifest: `NAME=VALUE`, or NAME to read the environment"}
}

func policyFlag() cli.Flag {
	return &cli.StringFlag{Category: projectFlags, Name: "policy", TakesFile: true, OnlyOnce: true, Usage: "hold the target to the trusted `FILE`, which caps plugins, grants and limits"}
}

// renderFlags are those of the commands that render their target.
func renderFlags() []cli.Flag {
	return append(targetFlags(),
		&cli.BoolFlag{Name: "all", Usage: "take every pipeline, or those that the pattern of any -p matches"},
		&cli.StringSliceFlag{Name: "only", Usage: "take only the objects that match `KIND/NAME` or KIND/NAMESPACE/NAME, and prune nothing"},
		&cli.BoolFlag{Name: "decrypt", HideDefault: true, Usage: "decrypt the SOPS files of a target that is not a manifest; --decrypt=false stops a pipeline that would"},
		&cli.BoolFlag{Name: "github-annotations", Usage: "also print findings as GitHub's annotations"},
	)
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
		Root:    cmd.String("root"),
		Mounts:  cmd.StringSlice("mount"),
		NoCache: cmd.Bool("no-cache"),
		Stdin:   cmd.Root().Reader,

		Konfiguration: cmd.String("konfiguration"),

		AllowFetch:  cmd.StringSlice("allow-fetch"),
		ClusterName: cmd.String("cluster-name"),
		Namespace:   cmd.String("namespace"),
		Policy:      cmd.String("policy"),
		Decrypt:     cmd.Bool("decrypt"),
		NoDecrypt:   cmd.IsSet("decrypt") && !cmd.Bool("decrypt"),

		Notify: func(message string) { program.Tell(cmd, message) },
	}
	var err error
	if cmd.Bool("all") {
		if options.Pipelines = cmd.StringSlice("pipeline"); len(options.Pipelines) > 0 {
			options.Pipeline = options.Pipelines[0]
		}
	} else if options.Pipeline, err = onePipeline(cmd); err != nil {
		return options, err
	}
	if saved := savedNamespaces(cmd); saved != nil {
		options.Namespaces = func(ctx context.Context, _ host.Settings) (map[string]map[string]string, error) {
			return saved(ctx, nil)
		}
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
	jsonnet.Environment, jsonnet.Paths = cmd.String("environment"), slices.Clone(cmd.StringSlice("jpath"))
	slices.Reverse(jsonnet.Paths) // as with the jsonnet command
	for flag, into := range map[string]*map[string]string{
		"ext-str": &jsonnet.ExtStr, "ext-code": &jsonnet.ExtCode, "tla-str": &jsonnet.TLAStr, "tla-code": &jsonnet.TLACode, "var": &options.Vars,
	} {
		if *into, err = program.Variables(cmd, flag); err != nil {
			return options, err
		}
	}
	return options, nil
}

// workspaceOptions are the flags, for the commands that work beneath package host.
func workspaceOptions(cmd *cli.Command) (workspace.Options, error) {
	if err := wantOneTarget(cmd); err != nil {
		return workspace.Options{}, err
	}
	given, err := targetOptions(cmd)
	limits, _ := limitsOf(cmd) // err covers it
	return workspace.Options{
		Options: target.Options{
			Pipeline: given.Pipeline, Vars: given.Vars, LoadRestrictionsNone: given.LoadRestrictionsNone, Jsonnet: target.JsonnetOptions(given.Jsonnet),
		},
		Root: given.Root, Mounts: given.Mounts, Policy: given.Policy, Base: cmd.String("base"), AllowRead: cmd.StringSlice("allow-read"), Namespace: given.Namespace, NoDecrypt: true, NoCache: given.NoCache,
		Limits: limits, AllowFetch: given.AllowFetch, ClusterName: given.ClusterName, Notify: given.Notify,
	}, err
}

func wantOneTarget(cmd *cli.Command) error {
	if cmd.NArg() > 1 {
		return fmt.Errorf("%s takes one target, and got %d\nhint: list them as steps or pipelines in plugins.toml", cmd.Name, cmd.NArg())
	}
	return nil
}

// openTarget opens the command's one argument, or the current folder: one project, or
// with --all, one for each pipeline. connects says that the command has a cluster,
// which steps may then ask about.
func openTarget(ctx context.Context, cmd *cli.Command, connects bool) (projects []*host.Project, release func(), _ error) {
	options, err := targetOptions(cmd)
	if err = cmp.Or(wantOneTarget(cmd), err); err != nil {
		return nil, nil, err
	}
	options.NoDecrypt = options.NoDecrypt || cmd.String("output-dir") != ""
	options.PrintOnly = !connects && cmd.String("output-dir") == ""
	if connects && options.Namespaces == nil {
		options.Namespaces = func(ctx context.Context, settings host.Settings) (map[string]map[string]string, error) {
			to, err := connect(cmd, settings)
			if err != nil {
				return nil, err
			}
			return to.cluster.Namespaces(ctx)
		}
	}
	name, done := cmd.Args().First(), func() {}
	if cmd.String("bundle") != "" {
		if name, done, err = unpackBundle(ctx, cmd, &options); err != nil {
			return nil, nil, err
		}
	}
	if cmd.Bool("all") {
		projects, err = host.OpenAll(name, options)
	} else {
		projects = make([]*host.Project, 1)
		projects[0], err = host.Open(name, options)
	}
	if err != nil {
		done()
		return nil, nil, err
	}
	return projects, func() {
		for _, project := range projects {
			project.Close()
		}
		done()
	}, nil
}
