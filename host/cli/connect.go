package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"github.com/urfave/cli/v3"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs that kubectl accepts may use it
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/command/connect"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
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
		&cli.StringFlag{Name: "applyset", Usage: "the set's `NAME`; it overrides applyset in plugins.toml"},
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

var silenceClient = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })

func connectOptions(cmd *cli.Command) connect.Options {
	return connect.Options{ApplySet: cmd.String("applyset"), Namespace: cmd.String("namespace"), Kubeconfig: cmd.String("kubeconfig"), Overrides: clientcmd.ConfigOverrides{
		CurrentContext: cmd.String("context"),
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
	}}
}

// connectTo returns the cluster and the set for a source's destination.
func connectTo(cmd *cli.Command, to provenance.Destination) (*kube.Client, inventory.Set, error) {
	if cmd.String("applyset")+to.ApplySet == "" && cmd.Name != "list" {
		return nil, inventory.Set{}, problem.New("%s needs the name of a set, which is what objects are recorded and pruned under", cmd.Name).
			Hint("pass --applyset %s, or set applyset in the pipeline of a plugins.toml", suggestSetName(cmd.Args().First()))
	}
	silenceClient()
	return connectOptions(cmd).To(to)
}

// locateTarget returns where the command's target says that its objects go.
func locateTarget(ctx context.Context, cmd *cli.Command) (provenance.Destination, error) {
	options, err := targetOptions(cmd)
	if err != nil {
		return provenance.Destination{}, err
	}
	return connectOptions(cmd).Locate(ctx, cmd.Args().First(), options)
}

// namedSet is a set, and what a command's arguments say of it.
type namedSet struct {
	inventory.Set
	revisions []int
	noPrune   bool
}

// connectToSet is for a command that needs no source. Of its arguments, up to most may be the numbers of revisions.
func connectToSet(ctx context.Context, cmd *cli.Command, most int) (_ *kube.Client, none namedSet, _ error) {
	var revisions []int
	var targets []string
	for _, argument := range cmd.Args().Slice() {
		if number, err := strconv.Atoi(argument); err == nil && most > 0 {
			revisions = append(revisions, number)
		} else {
			targets = append(targets, argument)
		}
	}
	if len(targets) > 1 || len(revisions) > most || slices.ContainsFunc(revisions, func(n int) bool { return n < 1 }) {
		return nil, none, problem.New("%s takes %s, and revisions count from 1", cmd.Name, cmd.ArgsUsage).Hint("`bulkhead history` lists the revisions")
	}
	options, err := commandOptions(cmd)
	if err != nil {
		return nil, none, err
	}
	to, err := connectOptions(cmd).Locate(ctx, cmp.Or(targets...), options)
	if err != nil {
		return nil, none, err
	}
	client, set, err := connectTo(cmd, to)
	return client, namedSet{set, revisions, to.NoPrune}, err
}
