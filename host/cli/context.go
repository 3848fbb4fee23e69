package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/kube"
	"github.com/bulkhead/bulkhead/host/internal/workspace"
)

// namesCluster reports whether the command line itself chooses the cluster.
func namesCluster(cmd *cli.Command) bool {
	return cmd.String("context")+cmd.String("cluster")+cmd.String("server") != ""
}

// chooseContext returns the context that the flags name, or the pipeline, or else one that fits
// the source's destinations. It returns "" to leave the choice to the kubeconfig.
func chooseContext(cmd *cli.Command, settings host.Settings) (string, error) {
	pinned := settings.Context
	for _, flag := range []string{"context", "cluster", "server"} {
		if value := cmd.String(flag); pinned != "" && value != "" && (flag != "context" || value != pinned) {
			return "", fmt.Errorf("the pipeline is only for the context %q, so --%s %s is refused\nhint: drop the flag, or change `context` in plugins.toml", pinned, flag, value)
		}
	}
	if k := settings.Konfiguration; k != nil && k.KubeConfig != "" && pinned == "" && !namesCluster(cmd) && cmd.String("kubeconfig") == "" {
		return "", fmt.Errorf("the Konfiguration is for the cluster whose kubeconfig is in the Secret %s\nhint: name that cluster with --context or --kubeconfig", k.KubeConfig)
	}
	named := cmp.Or(cmd.String("context"), pinned)
	if pinned == "" && len(settings.Destinations) == 0 {
		return named, nil
	}
	raw, err := kubeconfig(cmd, &clientcmd.ConfigOverrides{}).RawConfig()
	switch {
	case err != nil:
		return "", fmt.Errorf("kubeconfig: %w", err)
	case pinned != "" && raw.Contexts[pinned] == nil:
		return "", fmt.Errorf("the pipeline is only for the context %q, which the kubeconfig does not have\nhint: add that context, or change `context` in plugins.toml", pinned)
	case named != "":
		return named, nil
	case namesCluster(cmd): // then no context's name says where the command goes
		return "", nil
	}
	return fittingContext(raw, settings.Destinations)
}

// fittingContext prefers the current context, and returns that too if none fits.
func fittingContext(config api.Config, destinations []abi.Destination) (string, error) {
	fitting := slices.DeleteFunc(slices.Sorted(maps.Keys(config.Contexts)), func(name string) bool {
		cluster := config.Clusters[config.Contexts[name].Cluster]
		return cluster == nil || slices.ContainsFunc(destinations, func(to abi.Destination) bool { return !kube.Fits(to, cluster.Server, name) })
	})
	switch {
	case len(fitting) == 0 || slices.Contains(fitting, config.CurrentContext):
		return config.CurrentContext, nil
	case len(fitting) > 1:
		return "", fmt.Errorf("the source is only for %s, which several contexts fit\nhint: choose one with --context: %s", kube.Describe(destinations[0]), strings.Join(fitting, ", "))
	}
	return fitting[0], nil
}

// settingsOfSet is for the commands that need no objects. They open the target only to learn
// where it goes, so that the same arguments mean the same set, in the same cluster, as they do to apply.
func settingsOfSet(ctx context.Context, cmd *cli.Command) (host.Settings, error) {
	if cmd.NArg() > 0 || cmd.IsSet("pipeline") || cmd.IsSet("konfiguration") {
		return settingsOfTarget(ctx, cmd, "")
	}
	// With no target named, the current folder may be about other sets, or none.
	name := cmd.String("applyset")
	if _, err := os.Stat(files.ManifestName); err != nil {
		settings, err := settingsOfTarget(ctx, cmd, "")
		if _, unknown := errors.AsType[unknownDestination](err); unknown && name != "" {
			return settings, err
		}
		return settings, nil
	} else if name == "" {
		return settingsOfTarget(ctx, cmd, "")
	}
	pipelines, err := pipelinesOfSet(ctx, cmd, name)
	switch {
	case err != nil && namesCluster(cmd), err == nil && len(pipelines) == 0:
		return host.Settings{}, nil
	case err != nil:
		return host.Settings{}, unknownDestination{err}
	}
	var found []host.Settings
	for _, pipeline := range pipelines {
		settings, err := settingsOfTarget(ctx, cmd, pipeline)
		if err != nil {
			return settings, err
		}
		if chosen := cmd.String("context"); len(pipelines) == 1 || chosen == "" || cmp.Or(settings.Context, chosen) == chosen {
			found = append(found, settings)
		}
	}
	return commonSettings(cmd, found, pipelines)
}

// commonSettings returns those of several pipelines for one set's name, if they lead to one place.
func commonSettings(cmd *cli.Command, found []host.Settings, pipelines []string) (host.Settings, error) {
	if len(found) == 0 || slices.ContainsFunc(found, func(s host.Settings) bool {
		return s.Context != found[0].Context || !slices.Equal(s.Destinations, found[0].Destinations) || cmd.String("namespace") == "" && s.Namespace != found[0].Namespace
	}) {
		return host.Settings{}, fmt.Errorf("plugins.toml has several pipelines for the set %s, and the flags do not say which is meant\nhint: choose one with -p: %s", cmd.String("applyset"), strings.Join(pipelines, ", "))
	}
	return found[0], nil
}

// pipelinesOfSet returns the pipelines in the current folder that may have applied a set: those
// that name it, or else those that name none.
func pipelinesOfSet(ctx context.Context, cmd *cli.Command, set string) ([]string, error) {
	options, err := workspaceOptions(cmd)
	if err != nil {
		return nil, err
	}
	w, err := workspace.Open(ctx, ".", options)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	var named, unnamed []string
	for _, name := range slices.Sorted(maps.Keys(w.Manifest.Pipelines)) {
		written := w.Manifest.Pipelines[name]
		p, err := w.Choose(name)
		switch namespace := cmd.String("namespace"); {
		case err != nil && written.Context != "" && (written.ApplySet == set || strings.Contains(written.ApplySet, "${")):
			return nil, err
		case err != nil:
		case p.ApplySet == set && (namespace == "" || cmp.Or(p.Namespace, namespace) == namespace):
			named = append(named, name)
		case p.ApplySet == "" || p.ApplySet == set:
			unnamed = append(unnamed, name)
		}
	}
	if named == nil {
		return unnamed, nil
	}
	return named, nil
}

// settingsOfTarget opens the command's target. A pipeline, if one is given, wins over the flags.
func settingsOfTarget(ctx context.Context, cmd *cli.Command, pipeline string) (host.Settings, error) {
	options, err := targetOptions(cmd)
	if err = cmp.Or(wantOneTarget(cmd), err); err != nil {
		return host.Settings{}, err
	}
	options.Pipeline = cmp.Or(pipeline, options.Pipeline)
	project, err := host.Open(cmd.Args().First(), options)
	if err != nil {
		return host.Settings{}, err
	}
	defer project.Close()
	settings := project.Settings()
	if settings.Destinations, err = project.Destinations(ctx); err != nil && settings.Context == "" && !namesCluster(cmd) {
		return settings, unknownDestination{err}
	}
	return settings, nil
}

// unknownDestination is the failure of a source that may name its cluster.
type unknownDestination struct{ cause error }

func (e unknownDestination) Error() string {
	return fmt.Sprintf("cannot tell which cluster the source is for: %v\nhint: mend it, or name the cluster with --context", e.cause)
}
