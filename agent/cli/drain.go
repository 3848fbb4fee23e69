package cli

import (
	"fmt"

	"github.com/urfave/cli/v3"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bulkhead/bulkhead/agent/internal/admin"
	"github.com/bulkhead/bulkhead/agent/internal/install"
)

func drainFlags() []cli.Flag {
	const category = "Draining"
	return []cli.Flag{
		&cli.StringFlag{Category: category, Name: "kubeconfig", TakesFile: true, Usage: "act on the cluster with the administrator's kubeconfig `FILE`"},
		&cli.BoolFlag{Category: category, Name: "no-drain", Usage: "restart Pods without draining their Node"},
		&cli.DurationFlag{Category: category, Name: "drain-timeout", Value: admin.DefaultDrainTimeout, Usage: "give a Node's Pods `DURATION` to leave"},
		&cli.BoolFlag{Category: category, Name: "delete-emptydir-data", Usage: "evict Pods that have emptyDir volumes"},
		&cli.BoolFlag{Category: category, Name: "delete-bare-pods", Usage: "evict Pods that no controller would make again"},
	}
}

func readDrain(cmd *cli.Command) (d install.Drain, err error) {
	d.Off = cmd.Bool("no-drain")
	d.DrainOptions = admin.DrainOptions{Timeout: cmd.Duration("drain-timeout"), DeleteEmptyDir: cmd.Bool("delete-emptydir-data"), DeleteBarePods: cmd.Bool("delete-bare-pods")}
	if name := cmd.String("kubeconfig"); name != "" {
		if d.Admin, err = clientcmd.BuildConfigFromFlags("", name); err != nil {
			err = fmt.Errorf("--kubeconfig: %w", err)
		}
	}
	return d, err
}
