package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/go-logr/logr"
	"github.com/urfave/cli/v3"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bulkhead/bulkhead/host/internal/command/connect"
	"github.com/bulkhead/bulkhead/host/internal/controller"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/version"
)

func controllerCommand() *cli.Command {
	return &cli.Command{
		Name:        "controller",
		Usage:       "keep sets applied, from within a cluster",
		Description: "  bulkhead controller manifests | kubectl apply --server-side -f -",
		Commands: []*cli.Command{{
			Name:  "manifests",
			Usage: "print a Namespace, the CRD, RBAC and a Deployment",
			Description: `The flags that "controller run" has too are passed on to it. Unlike there, a Konfiguration
acts as its namespace's default ServiceAccount, and cannot name another namespace's source.

  bulkhead controller manifests --image registry.example/bulkhead:1 --allow-fetch https://git.example.com
  bulkhead controller manifests --no-cross-namespace-refs --no-kubeconfigs`,
			Flags: append(operatorFlags(true),
				&cli.StringFlag{Name: "namespace", Aliases: []string{"n"}, Value: "bulkhead-system", Usage: "run the controller in `NAMESPACE`"},
				&cli.StringFlag{Name: "image", Value: version.Image(), Usage: "run the image `REFERENCE`, which make image builds"},
				&cli.UintFlag{Name: "replicas", Value: 1, Usage: "run `N` pods, of which one leads"},
				&cli.StringFlag{Name: "flux-namespace", Usage: "add a NetworkPolicy that lets the controller reach the artifacts of Flux in `NAMESPACE`"},
				&cli.BoolFlag{Name: "crd-only", Usage: "print only the CRD"},
			),
			Action: printManifests, DisableSliceFlagSeparator: true,
		}, {
			Name:  "run",
			Usage: "run the controller",
			Description: `It uses KUBECONFIG, or in a pod its ServiceAccount, and logs JSON to standard error.

  bulkhead controller run --allow-fetch https://git.example.com`,
			Flags: append(operatorFlags(false), policyFlag(),
				&cli.StringFlag{Name: "kubeconfig", TakesFile: true, Usage: "read `FILE`, in place of KUBECONFIG or ~/.kube/config"},
				&cli.BoolFlag{Name: "leader-elect", Usage: "work only while leading the instances that have the same selector"},
				&cli.StringFlag{Name: "leader-election-namespace", Usage: "keep the leader's Lease in `NAMESPACE`", DefaultText: "the pod's, or the context's"},
				&cli.StringFlag{Name: "metrics-addr", Usage: "serve /metrics at `HOST:PORT`"},
				&cli.StringFlag{Name: "health-addr", Usage: "serve /healthz and /readyz at `HOST:PORT`"},
			),
			Action: runController, DisableSliceFlagSeparator: true,
		}},
	}
}

// operatorFlags say what tenants may do. An installed controller lends them none of its own rights.
func operatorFlags(installed bool) []cli.Flag {
	account := ""
	if installed {
		account = "default"
	}
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "allow-fetch", Usage: "let tenants fetch what is under the URL `PREFIX`"},
		&cli.StringFlag{Name: "default-service-account", Value: account, Usage: "act as the ServiceAccount `NAME` for a Konfiguration that names none; if it is empty, act as the controller"},
		&cli.BoolFlag{Name: "no-cross-namespace-sources", Value: installed, Usage: "forbid sources in other namespaces"},
		&cli.BoolFlag{Name: "no-cross-namespace-refs", Usage: "forbid sources and dependencies in other namespaces"},
		&cli.BoolFlag{Name: "no-kubeconfigs", Usage: "forbid spec.kubeConfig, with which a tenant has the controller talk to any server"},
		&cli.StringFlag{Name: "watch-label-selector", Usage: "reconcile only the Konfigurations that match `SELECTOR`"},
		&cli.IntFlag{Name: "concurrent", Value: 16, Usage: "reconcile `N` at once, and a quarter of that in any one namespace"},
		&cli.StringFlag{Name: "cluster-name", Usage: "render for the cluster `NAME`, if a pipeline names none"},
		&cli.StringFlag{Name: "max-source-size", Value: "64MiB", Usage: "the largest source or remote input, packed and unpacked, as a `SIZE`"},
		&cli.StringFlag{Name: "max-tenant-disk", Value: "1GiB", Usage: "the most disk for tenants' downloads and compiled modules, as a `SIZE`"},
		&cli.StringFlag{Name: "plugin-memory", Value: "512MiB", Usage: "the most memory of a plugin, as a `SIZE`"},
		&cli.StringFlag{Name: "plugin-timeout", Value: "1m", Usage: "the longest run of a plugin, as a `DURATION`"},
		&cli.StringFlag{Name: "plugin-output", Value: "64MiB", Usage: "the most output of a plugin, as a `SIZE`"},
	}
}

func controllerOptions(cmd *cli.Command) (o controller.Options, err error) {
	if cmd.NArg() > 0 {
		return o, fmt.Errorf("%s takes no arguments", cmd.FullName())
	}
	o = controller.Options{
		AllowFetch: cmd.StringSlice("allow-fetch"), DefaultServiceAccount: cmd.String("default-service-account"),
		NoCrossNamespace: cmd.Bool("no-cross-namespace-refs"), Policy: cmd.String("policy"), ClusterName: cmd.String("cluster-name"),
		Concurrent: cmd.Int("concurrent"), Selector: cmd.String("watch-label-selector"), LeaderElect: cmd.Bool("leader-elect"),
		NoKubeconfigs: cmd.Bool("no-kubeconfigs"), NoForeignSources: cmd.Bool("no-cross-namespace-sources"),
		MetricsAddress: cmd.String("metrics-addr"), HealthAddress: cmd.String("health-addr"),
	}
	if o.MaxSourceSize, err = size.Parse(cmd.String("max-source-size")); err != nil {
		return o, fmt.Errorf("--max-source-size: %w", err)
	}
	if o.MaxTenantDisk, err = size.Parse(cmd.String("max-tenant-disk")); err != nil {
		return o, fmt.Errorf("--max-tenant-disk: %w", err)
	}
	o.Limits, err = limitsOf(cmd)
	return o, errors.Join(err, o.Check())
}

func printManifests(_ context.Context, cmd *cli.Command) error {
	options, err := controllerOptions(cmd)
	if err != nil {
		return err
	} else if cmd.Bool("crd-only") {
		_, err = io.WriteString(cmd.Root().Writer, controller.CRD)
		return err
	}
	i := controller.Installation{Namespace: cmd.String("namespace"), Image: cmd.String("image"), FluxNamespace: cmd.String("flux-namespace"), Replicas: int(cmd.Uint("replicas"))}
	for _, flag := range operatorFlags(false) {
		name := flag.Names()[0]
		values, isList := cmd.Value(name).([]string)
		if !isList && cmd.Value(name) != flag.Get() { // which is the default of `controller run`
			values = []string{fmt.Sprint(cmd.Value(name))}
		}
		for _, value := range values {
			i.Arguments = append(i.Arguments, "--"+name+"="+strings.ReplaceAll(value, "$", "$$")) // the kubelet expands $(NAME)
		}
	}
	printed, err := controller.Manifests(options, i)
	if err == nil {
		_, err = cmd.Root().Writer.Write(printed)
	}
	return err
}

func runController(ctx context.Context, cmd *cli.Command) error {
	options, err := controllerOptions(cmd)
	if err != nil {
		return err
	}
	log := logr.FromSlogHandler(slog.NewJSONHandler(cmd.Root().ErrWriter, nil))
	klog.SetLogger(log)
	runtimelog.SetLogger(log)

	loader := connect.Options{Kubeconfig: cmd.String("kubeconfig")}.Loader()
	config, err := connect.Config(loader)
	if err != nil {
		return err
	}
	own, _, _ := loader.Namespace() // it has loaded
	raw, _ := loader.RawConfig()
	options.Context = raw.CurrentContext
	options.LeaderNamespace = cmp.Or(cmd.String("leader-election-namespace"), own)
	return controller.Run(ctx, config, options, log)
}
