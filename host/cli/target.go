package cli

import (
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/internal/renderflags"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
)

// targetFlags are the flags of every command that takes a TARGET.
func targetFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{
		pipelineFlag(), rootFlag(), noCacheFlag(),
		&cli.StringSliceFlag{Category: projectFlags, Name: "mount", TakesFile: true, Usage: "let the project's symbolic links lead into `DIR`"},
		&cli.StringSliceFlag{Category: projectFlags, Name: "allow-fetch", Usage: "on this run, let every step fetch what is under the URL `PREFIX`, pinned or not"},
		clusterNameFlag(), namespacesFlag(), varFlag(), policyFlag(),
		&cli.StringFlag{Category: projectFlags, Name: "konfiguration", TakesFile: true, Usage: "render the Konfiguration in `FILE`, with the target as its source"},
	}, renderflags.Engines(), limitFlags())
}

const projectFlags = "Rendering"

func pipelineFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "pipeline", Aliases: []string{"p"}, Usage: "run the pipeline `NAME` of plugins.toml"}
}

func clusterNameFlag() cli.Flag {
	return &cli.StringFlag{Category: projectFlags, Name: "cluster-name", Usage: "render for the cluster `NAME`, if the pipeline names none"}
}

func namespacesFlag() cli.Flag {
	return &cli.StringFlag{Category: projectFlags, Name: "namespaces", TakesFile: true, Usage: "take the Namespaces in `FILE` for the live ones"}
}

func varFlag() cli.Flag {
	return &cli.StringSliceFlag{Category: projectFlags, Name: "var", Usage: "fill a variable of plugins.toml: `NAME=VALUE`, or NAME to read the environment"}
}

func policyFlag() cli.Flag {
	return &cli.StringFlag{Category: projectFlags, Name: "policy", TakesFile: true, OnlyOnce: true, Usage: "hold the target to the trusted `FILE`, which caps plugins, grants and limits"}
}

// renderFlags are those of the commands that render their target.
func renderFlags() []cli.Flag {
	const chart = renderflags.ChartCategory
	return append(append(targetFlags(), renderflags.Chart()...),
		&cli.StringFlag{Category: chart, Name: "repo", Usage: "take the chart that the target names from the repository at `URL`"},
		&cli.StringFlag{Category: chart, Name: "version", Usage: "take the chart's `VERSION`, or the latest in a range"},
		&cli.StringSliceFlag{Category: chart, Name: "allow-lookup", Usage: "let the chart look up `KIND/NAMESPACE/NAME`, of which a part may be *"},
		&cli.BoolFlag{Category: projectFlags, Name: "all", Usage: "take every pipeline or inline Tanka environment, or those that the pattern of any -p matches"},
		&cli.StringSliceFlag{Category: projectFlags, Name: "only", Usage: "take only the objects that match `KIND/NAME` or KIND/NAMESPACE/NAME, and prune nothing"},
		&cli.BoolFlag{Category: projectFlags, Name: "decrypt", HideDefault: true, Usage: "decrypt the SOPS files of a target with no plugins.toml; --decrypt=false stops a pipeline that would"},
		&cli.StringFlag{Category: projectFlags, Name: "trace", TakesFile: true, Usage: "save each step's input, output, config and log under `DIR`, with Secrets masked"},
		&cli.BoolFlag{Category: projectFlags, Name: "github-annotations", Usage: "also print findings as GitHub's annotations"},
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

// targetOptions reads the flags of a command that takes one target.
func targetOptions(cmd *cli.Command) (command.Options, error) {
	if cmd.NArg() > 1 {
		return command.Options{}, problem.New("%s takes one target, and got %d", cmd.Name, cmd.NArg()).Hint("list them as steps or pipelines in plugins.toml")
	}
	return commandOptions(cmd)
}

func commandOptions(cmd *cli.Command) (o command.Options, err error) {
	o = command.Options{
		Source: source.Options{
			Root: cmd.String("root"), Mounts: cmd.StringSlice("mount"), AllowRead: cmd.StringSlice("allow-read"), Stdin: cmd.Root().Reader,
			Pipelines: slices.DeleteFunc(slices.Compact(slices.Clone(cmd.StringSlice("pipeline"))), func(name string) bool { return name == "" }), Decrypt: cmd.Bool("decrypt"),
			Jsonnet: source.JsonnetOptions{All: cmd.Bool("all")}, LockFlags: lockFlagsOf(cmd),
			Chart: source.ChartOptions{
				Repo: cmd.String("repo"), SetName: cmd.String("applyset"), Lookup: cmd.StringSlice("allow-lookup"),
				KubeVersion: cmd.String("kube-version"), APIVersions: apiVersionsOf(cmd),
			},
		},
		Grants:        render.Grants{Policy: cmd.String("policy"), Fetch: cmd.StringSlice("allow-fetch"), Decrypt: cmd.Bool("decrypt") || !cmd.IsSet("decrypt")},
		Facts:         render.Facts{ClusterName: cmd.String("cluster-name"), Namespace: cmd.String("namespace"), Namespaces: command.SavedNamespaces(cmd.String("namespaces"))},
		Konfiguration: cmd.String("konfiguration"), All: cmd.Bool("all"), NoCache: cmd.Bool("no-cache"), Trace: cmd.String("trace") != "",
		Notify: func(message string) { program.Tell(cmd, message) },
	}
	if n := len(o.Source.Pipelines); n > 1 && !o.All {
		return o, problem.New("-p is given %d times, and chooses one pipeline", n).Hint("render, diff and apply take several with --all")
	}
	if slices.Contains(cmd.LocalFlagNames(), "version") { // the program has one of that name too
		o.Source.Chart.Version = cmd.String("version")
	}
	if o.Source.Flags, err = renderflags.Read(cmd); err != nil {
		return o, err
	}
	if o.Source.Vars, err = program.Variables(cmd, "var"); err != nil {
		return o, err
	}
	if o.Follow, err = followOptions(cmd); err != nil {
		return o, err
	}
	o.Source.Follows = o.Follow != nil
	o.Grants.Limits, err = limitsOf(cmd)
	return o, err
}
