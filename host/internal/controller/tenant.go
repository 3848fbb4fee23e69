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

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/kube"
)

// tenant is who a Konfiguration acts as, and where.
type tenant struct {
	client  *kube.Client
	keeper  *kube.Client // of the parent and the Lease; nil in another cluster, where the tenant is
	cluster cluster
	// contexts are the names that the cluster goes by, in place of a kubeconfig's contexts.
	contexts []string
}

// cluster is a place whose watches Konfigurations can share.
type cluster struct {
	id     string // empty for the controller's own
	config *rest.Config
}

func (c *reconciler) home() cluster { return cluster{config: c.config} }

// errGone means that a Konfiguration's identity no longer exists.
var errGone = errors.New("does not exist")

var serviceAccounts = kube.Resource{Version: "v1", Kind: "ServiceAccount", Plural: "serviceaccounts", Namespaced: true}

func (r *round) identify(ctx context.Context) (t *tenant, err error) {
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
		return nil, fmt.Errorf("the ServiceAccount %s %w\nhint: create it in the namespace %s, with the rights to the objects", account, errGone, r.key.Namespace)
	}
	return r.impersonate(account)
}

func (r *round) localTenant(client *kube.Client) *tenant {
	return &tenant{client: client, keeper: r.own, cluster: r.home(), contexts: []string{r.ClusterName, r.Context}}
}

func (r *round) impersonate(account string) (*tenant, error) {
	config := rest.CopyConfig(r.config)
	config.Impersonate = rest.ImpersonationConfig{UserName: r.userOf(account)}
	client, err := kube.New(config)
	return r.localTenant(client), err
}

func (r *round) userOf(account string) string {
	return "system:serviceaccount:" + r.key.Namespace + ":" + account
}

func (r *round) secret(ctx context.Context, field string, from konfiguration.FromSecret) (map[string][]byte, error) {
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

func (r *round) remoteTenant(ctx context.Context) (*tenant, error) {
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
	written, _ := clientcmd.Load(file) // it has just been loaded
	return &tenant{client: client, cluster: cluster{fmt.Sprintf("%x", sha256.Sum256(file)), config}, contexts: []string{written.CurrentContext}}, err
}

// checkDestination refuses a source that says it is for another cluster than the tenant's.
func (t *tenant) checkDestination(context string, destinations []abi.Destination) error {
	if context != "" && !slices.Contains(t.contexts, context) {
		return fmt.Errorf("the pipeline is only for the context %q, and this cluster is not known by that name\n"+
			"hint: the controller's operator gives it with --cluster-name, and spec.kubeConfig with its current-context; or remove context from the pipeline", context)
	}
	for _, to := range destinations {
		if !slices.ContainsFunc(t.contexts, func(name string) bool { return kube.Fits(to, t.cluster.config.Host, name) }) {
			return fmt.Errorf("the source is only for %s, and this cluster is not known to be that\nhint: reach that cluster through spec.kubeConfig, or take its name out of the source", kube.Describe(to))
		}
	}
	return nil
}

// selfContained reads a kubeconfig, unless it would have the controller run a program or
// read a file. No error quotes it.
func selfContained(file []byte) (*rest.Config, error) {
	written, err := clientcmd.Load(file)
	if err != nil || len(written.Clusters) == 0 {
		return nil, errors.New("the Secret's key value does not hold a kubeconfig")
	}
	const hint = "\nhint: put a token, or a certificate and its key, in the kubeconfig itself"
	for _, user := range written.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil {
			return nil, errors.New("a kubeconfig may not run a program, or have an auth-provider" + hint)
		} else if user.TokenFile+user.ClientCertificate+user.ClientKey != "" {
			return nil, errors.New("a kubeconfig may not name a file" + hint)
		}
	}
	for _, server := range written.Clusters {
		if server.CertificateAuthority != "" {
			return nil, errors.New("a kubeconfig may not name a file\nhint: use certificate-authority-data")
		}
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*written, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("the kubeconfig's current-context does not name a usable cluster and user")
	}
	return config, nil
}
