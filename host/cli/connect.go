package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"github.com/urfave/cli/v3"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs that kubectl accepts may use it
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/host/internal/kube"
	"github.com/bulkhead/bulkhead/internal/program"
)

// clusterFlags choose a set, and a cluster as kubectl's flags do.
func clusterFlags(formats ...string) []cli.Flag {
	const connection = "Connection, as for kubectl"
	text := func(name, usage string, aliases ...string) cli.Flag {
		return &cli.StringFlag{Category: connection, Name: name, Aliases: aliases, Usage: usage}
	}
	file := func(name, usage string) cli.Flag {
		return &cli.StringFlag{Category: connection, Name: name, TakesFile: true, Usage: usage}
	}
	return []cli.Flag{
		&cli.StringFlag{Name: "applyset", Usage: "the `NAME` of the set, in place of the pipeline's"},
		&cli.StringFlag{Name: "namespace", Aliases: []string{"n"}, Usage: "keep the set in `NAMESPACE`, along with the objects that name none"},
		program.FormatFlag(formats...),

		file("kubeconfig", "read `FILE`, in place of KUBECONFIG or ~/.kube/config"),
		text("context", "use the kubeconfig context `NAME`"),
		text("cluster", "use the kubeconfig cluster `NAME`"),
		text("user", "use the kubeconfig user `NAME`"),
		text("server", "the `URL` of the API server", "s"),
		text("tls-server-name", "expect `NAME` in the server's certificate"),
		file("certificate-authority", "trust the certificates in `FILE`"),
		&cli.BoolFlag{Category: connection, Name: "insecure-skip-tls-verify", Usage: "do not check the server's certificate"},
		file("client-certificate", "authenticate with the certificate in `FILE`"),
		file("client-key", "the `FILE` with that certificate's key"),
		text("token", "authenticate with a bearer `TOKEN`"),
		text("as", "impersonate `USER`"),
		&cli.StringSliceFlag{Category: connection, Name: "as-group", Usage: "impersonate `GROUP`"},
		text("as-uid", "impersonate `UID`"),
		text("request-timeout", "give up on one request after `DURATION`"),
		&cli.BoolFlag{Category: connection, Name: "disable-compression", Usage: "ask for answers that are not compressed"},
	}
}

// destination is where objects go.
type destination struct {
	cluster *host.Cluster
	server  string // its URL
	set     host.Set
}

var silenceClient = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

// connect returns the cluster and the set that the flags, the pipeline and the
// kubeconfig choose, in that order.
func connect(cmd *cli.Command, settings host.Settings) (destination, error) {
	set := host.Set{Name: cmp.Or(cmd.String("applyset"), settings.ApplySet), Namespace: cmp.Or(cmd.String("namespace"), settings.Namespace)}
	if set.Name == "" {
		return destination{}, fmt.Errorf("%s needs the name of a set, which is what objects are recorded and pruned under\n"+
			"hint: pass --applyset %s, or set applyset in the pipeline of a plugins.toml", cmd.Name, suggestSetName(cmd.Args().First()))
	}
	silenceClient()
	context, err := chooseContext(cmd, settings)
	if err != nil {
		return destination{}, err
	}
	loader := kubeconfig(cmd, &clientcmd.ConfigOverrides{
		CurrentContext: context,
		Context:        api.Context{Cluster: cmd.String("cluster"), AuthInfo: cmd.String("user")},
		Timeout:        cmd.String("request-timeout"),
		ClusterInfo: api.Cluster{
			Server:                cmd.String("server"),
			TLSServerName:         cmd.String("tls-server-name"),
			CertificateAuthority:  cmd.String("certificate-authority"),
			InsecureSkipTLSVerify: cmd.Bool("insecure-skip-tls-verify"),
			DisableCompression:    cmd.Bool("disable-compression"),
		},
		AuthInfo: api.AuthInfo{
			ClientCertificate: cmd.String("client-certificate"),
			ClientKey:         cmd.String("client-key"),
			Token:             cmd.String("token"),
			Impersonate:       cmd.String("as"),
			ImpersonateGroups: cmd.StringSlice("as-group"),
			ImpersonateUID:    cmd.String("as-uid"),
		},
	})
	config, err := restConfig(loader)
	if err != nil {
		return destination{}, err
	}
	for _, to := range settings.Destinations {
		if !kube.Fits(to, config.Host, context) {
			return destination{}, fmt.Errorf("the source is only for %s, and this command would use %s\nhint: add that cluster to the kubeconfig, and drop the flags that choose another; or correct the source",
				kube.Describe(to), kube.Describe(abi.Destination{Server: config.Host}))
		}
	}
	if set.Namespace == "" {
		if set.Namespace, _, err = loader.Namespace(); err != nil {
			return destination{}, fmt.Errorf("kubeconfig: %w", err)
		}
	}
	cluster, err := host.Connect(config)
	return destination{cluster, config.Host, set}, err
}

func kubeconfig(cmd *cli.Command, overrides *clientcmd.ConfigOverrides) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = cmd.String("kubeconfig"), nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

func restConfig(loader clientcmd.ClientConfig) (*rest.Config, error) {
	config, err := loader.ClientConfig()
	if named := os.Getenv("KUBECONFIG"); clientcmd.IsEmptyConfig(err) && named != "" {
		return nil, fmt.Errorf("no cluster is configured\nhint: KUBECONFIG names %s; check that it exists, and has a current-context", named)
	} else if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured\nhint: set KUBECONFIG, or pass --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	if exec := config.ExecProvider; exec != nil {
		exec.StdinUnavailable, exec.StdinUnavailableMessage = true, "bulkhead never prompts, so log in first"
	}
	return config, nil
}

// suggestSetName makes a name from the end of a target's path. It takes two
// parts where the last is as common as "prod".
func suggestSetName(target string) string {
	path, err := filepath.Abs(cmp.Or(target, "."))
	if err != nil || target == "-" {
		return "NAME"
	}
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	dir := filepath.Dir(path)
	if parent := filepath.Base(dir); parent == "overlays" || parent == "environments" {
		name = filepath.Base(filepath.Dir(dir)) + "-" + name
	} else if name == "main" || name == "kustomization" || name == "plugins" {
		name = parent
	}
	return cmp.Or(strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(name), "-"), "-"), "NAME")
}
