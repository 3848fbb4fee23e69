// Package connect chooses the cluster and the set that a command works on: by its flags, then by
// the source, and then by the kubeconfig.
package connect

import (
	"cmp"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Options are kubectl's connection flags, and those that name a set.
type Options struct {
	ApplySet, Namespace string
	Kubeconfig          string
	Overrides           clientcmd.ConfigOverrides
}

// To returns the cluster and the set for a source's destination. It sends no request.
func (o Options) To(destination provenance.Destination) (*kube.Client, inventory.Set, error) {
	set := inventory.Set{Name: cmp.Or(o.ApplySet, destination.ApplySet), Namespace: cmp.Or(o.Namespace, destination.Namespace)}
	context, err := o.chooseContext(destination)
	if err != nil {
		return nil, set, err
	}
	o.Overrides.CurrentContext = context
	loader := o.Loader()
	config, err := Config(loader)
	if err != nil {
		return nil, set, err
	}
	for _, to := range destination.Clusters {
		if !kube.Fits(to, config.Host, context) {
			return nil, set, problem.New("the source is only for %s, and this command would use %s", kube.Describe(to), kube.Describe(abi.Destination{Server: config.Host})).
				Hint("add that cluster to the kubeconfig, and drop the flags that choose another; or correct the source")
		}
	}
	if set.Namespace == "" {
		if set.Namespace, _, err = loader.Namespace(); err != nil {
			return nil, set, fmt.Errorf("kubeconfig: %w", err)
		}
	}
	client, err := kube.New(config)
	return client, set, err
}

// Loader returns a kubeconfig loader that follows kubectl's rules.
func (o Options) Loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = o.Kubeconfig, nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &o.Overrides)
}

// Config returns a loader's REST config, and keeps credential plugins from prompting.
func Config(loader clientcmd.ClientConfig) (*rest.Config, error) {
	config, err := loader.ClientConfig()
	if named := os.Getenv("KUBECONFIG"); clientcmd.IsEmptyConfig(err) && named != "" {
		return nil, problem.New("no cluster is configured").Hint("KUBECONFIG names %s; check that it exists, and has a current-context", named)
	} else if clientcmd.IsEmptyConfig(err) {
		return nil, problem.New("no cluster is configured").Hint("set KUBECONFIG, or pass --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	if exec := config.ExecProvider; exec != nil {
		exec.StdinUnavailable, exec.StdinUnavailableMessage = true, "bulkhead never prompts, so log in first"
	}
	return config, nil
}
