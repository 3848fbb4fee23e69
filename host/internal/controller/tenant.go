package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// tenant is who a Konfiguration acts as, and where.
type tenant struct {
	client       *kube.Client
	parentClient *kube.Client // for the parent and the Lease; nil in a remote cluster, where client is used
	cluster      watchedCluster
	// contexts are the names that the cluster goes by, in place of a kubeconfig's contexts.
	contexts []string
}

// watchedCluster is a cluster whose watches Konfigurations can share.
type watchedCluster struct {
	id     string // empty for the controller's own
	config *rest.Config
}

func (c *reconciler) home() watchedCluster { return watchedCluster{config: c.config} }

// errGone means that a Konfiguration's identity no longer exists.
var errGone = problem.LockedOut.New("does not exist")

var serviceAccounts = kube.Resource{Version: "v1", Kind: "ServiceAccount", Plural: "serviceaccounts", Namespaced: true}

func (r *reconciliation) identify(ctx context.Context) (t *tenant, err error) {
	if r.k.Spec.KubeConfig != nil {
		return r.remoteTenant(ctx)
	}
	account := cmp.Or(r.k.Spec.ServiceAccountName, r.DefaultServiceAccount)
	if account == "" {
		return r.localTenant(r.own), nil
	}
	// The server lets anyone be impersonated, but to delete an account should end its use.
	if live, err := r.own.GetMeta(ctx, serviceAccounts.Ref(r.key.Namespace, account)); err != nil {
		return nil, fmt.Errorf("the ServiceAccount %s: %w", account, err)
	} else if live == nil {
		return nil, problem.New("the ServiceAccount %s %w", account, errGone).Hint("create it in the namespace %s, with the rights to the objects", r.key.Namespace)
	}
	return r.impersonate(account)
}

func (r *reconciliation) localTenant(client *kube.Client) *tenant {
	return &tenant{client: client, parentClient: r.own, cluster: r.home(), contexts: []string{r.ClusterName, r.Context}}
}

func (r *reconciliation) impersonate(account string) (*tenant, error) {
	config := rest.CopyConfig(r.config)
	config.Impersonate = rest.ImpersonationConfig{UserName: r.userOf(account)}
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	return r.localTenant(client.AsTenant()), nil
}

func (r *reconciliation) userOf(account string) string {
	return "system:serviceaccount:" + r.key.Namespace + ":" + account
}

func (r *reconciliation) secret(ctx context.Context, field string, from konfiguration.FromSecret) (map[string][]byte, error) {
	var live corev1.Secret
	found, err := r.own.GetInto(ctx, kube.Secrets.Ref(r.key.Namespace, from.SecretRef.Name), &live)
	if err == nil && !found {
		err = fmt.Errorf("the Secret %s %w", from.SecretRef.Name, errGone)
	}
	if err != nil {
		return nil, fmt.Errorf("spec.%s: %w", field, err)
	}
	return live.Data, nil
}

func (r *reconciliation) remoteTenant(ctx context.Context) (*tenant, error) {
	if r.NoKubeconfigs {
		return nil, fmt.Errorf("spec.kubeConfig is forbidden here, so its identity %w", errGone)
	}
	data, err := r.secret(ctx, "kubeConfig", *r.k.Spec.KubeConfig)
	if err != nil {
		return nil, err
	}
	file := data["value"]
	if file == nil {
		file = data["value.yaml"]
	}
	config, err := selfContained(file)
	if err != nil {
		return nil, fmt.Errorf("spec.kubeConfig: %w", err)
	}
	config.UserAgent, config.QPS = r.config.UserAgent, -1
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	written, _ := clientcmd.Load(file) // it has just been loaded
	return &tenant{client: client.AsTenant(), cluster: watchedCluster{fmt.Sprintf("%x", sha256.Sum256(file)), config}, contexts: []string{written.CurrentContext}}, nil
}

// checkDestination refuses a source that says it is for another cluster than the tenant's.
func (t *tenant) checkDestination(destination provenance.Destination) error {
	if context := destination.Context; context != "" && !slices.Contains(t.contexts, context) {
		return problem.New("the pipeline is only for the context %q, and this cluster is not known by that name", context).
			Hint("the controller's operator gives it with --cluster-name, and spec.kubeConfig with its current-context; or remove context from the pipeline")
	}
	for _, to := range destination.Clusters {
		if !slices.ContainsFunc(t.contexts, func(name string) bool { return kube.Fits(to, t.cluster.config.Host, name) }) {
			return problem.New("the source is only for %s, and this cluster is not known to be that", kube.Describe(to)).Hint("reach that cluster through spec.kubeConfig, or take its name out of the source")
		}
	}
	return nil
}

// selfContained reads a kubeconfig, unless it would have the controller run a program or
// read a file. No error quotes it.
func selfContained(file []byte) (*rest.Config, error) {
	written, err := clientcmd.Load(file)
	if err != nil || len(written.Clusters) == 0 {
		return nil, errors.New("the key `value` of the Secret does not hold a kubeconfig")
	}
	const hint = "put a token, or a certificate and its key, in the kubeconfig itself"
	for _, user := range written.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil {
			return nil, problem.New("a kubeconfig may not run a program, or have an auth-provider").Hint(hint)
		} else if user.TokenFile+user.ClientCertificate+user.ClientKey != "" {
			return nil, problem.New("a kubeconfig may not name a file").Hint(hint)
		}
	}
	for _, server := range written.Clusters {
		if server.CertificateAuthority != "" {
			return nil, problem.New("a kubeconfig may not name a file").Hint("use certificate-authority-data")
		}
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*written, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("the kubeconfig's current-context does not name a usable cluster and user")
	}
	return config, nil
}
