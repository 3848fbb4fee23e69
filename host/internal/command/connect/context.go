package connect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// namesCluster reports whether the command line itself chooses the cluster.
func (o Options) namesCluster() bool {
	return o.Overrides.CurrentContext+o.Overrides.Context.Cluster+o.Overrides.ClusterInfo.Server != ""
}

// chooseContext returns the context that the flags name, or the pipeline, or else one that fits
// the source's destinations. It returns "" to leave the choice to the kubeconfig.
func (o Options) chooseContext(to provenance.Destination) (string, error) {
	pinned := to.Context
	for _, given := range [][2]string{{"context", o.Overrides.CurrentContext}, {"cluster", o.Overrides.Context.Cluster}, {"server", o.Overrides.ClusterInfo.Server}} {
		if flag, value := given[0], given[1]; pinned != "" && value != "" && (flag != "context" || value != pinned) {
			return "", problem.New("the pipeline is only for the context %q, so --%s %s is refused", pinned, flag, value).Hint("drop the flag, or change `context` in plugins.toml")
		}
	}
	if to.KubeConfig != "" && pinned == "" && !o.namesCluster() && o.Kubeconfig == "" {
		return "", problem.New("the Konfiguration is for the cluster whose kubeconfig is in the Secret %s", to.KubeConfig).Hint("name that cluster with --context or --kubeconfig")
	}
	named := cmp.Or(o.Overrides.CurrentContext, pinned)
	if pinned == "" && len(to.Clusters) == 0 {
		return named, nil
	}
	raw, err := o.Loader().RawConfig()
	switch {
	case err != nil:
		return "", fmt.Errorf("kubeconfig: %w", err)
	case pinned != "" && raw.Contexts[pinned] == nil:
		return "", problem.New("the pipeline is only for the context %q, which the kubeconfig does not have", pinned).Hint("add that context, or change `context` in plugins.toml")
	case named != "":
		return named, nil
	case o.namesCluster(): // then no context's name says where the command goes
		return "", nil
	}
	return fittingContext(raw, to.Clusters)
}

// fittingContext returns the context that fits the destinations. It prefers the current context, and
// falls back to it if none fits.
func fittingContext(config api.Config, destinations []abi.Destination) (string, error) {
	fitting := slices.DeleteFunc(slices.Sorted(maps.Keys(config.Contexts)), func(name string) bool {
		cluster := config.Clusters[config.Contexts[name].Cluster]
		return cluster == nil || slices.ContainsFunc(destinations, func(to abi.Destination) bool { return !kube.Fits(to, cluster.Server, name) })
	})
	switch {
	case len(fitting) == 0 || slices.Contains(fitting, config.CurrentContext):
		return config.CurrentContext, nil
	case len(fitting) > 1:
		return "", problem.New("the source is only for %s, which several contexts fit", kube.Describe(destinations[0])).Hint("choose one with --context: %s", strings.Join(fitting, ", "))
	}
	return fitting[0], nil
}
