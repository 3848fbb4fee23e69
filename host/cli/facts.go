package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/internal/size"
)

func clusterNameFlag() cli.Flag {
	return &cli.StringFlag{Category: projectFlags, Name: "cluster-name", Usage: "render for the cluster `NAME`, if the pipeline names none"}
}

func namespacesFlag() cli.Flag {
	return &cli.StringFlag{Category: projectFlags, Name: "namespaces", TakesFile: true, Usage: "take the Namespaces in `FILE` for the live ones"}
}

// savedNamespaces returns what reads the file of --namespaces, or nil.
func savedNamespaces(cmd *cli.Command) pipeline.Namespaces {
	name := cmd.String("namespaces")
	if name == "" {
		return nil
	}
	return func(context.Context, []abi.Destination) (map[string]map[string]string, error) {
		data, err := size.ReadFile(name, files.MaxFile)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		objects, err := resource.Read(name, data)
		if err != nil {
			return nil, err
		}
		labels := map[string]map[string]string{}
		for _, object := range objects {
			if object.Kind != "Namespace" {
				return nil, fmt.Errorf("%s: %s is not a Namespace", name, object.ID())
			}
			if labels[object.Name], _, err = object.Metadata(); err != nil {
				return nil, err
			}
		}
		if len(labels) == 0 { // as a failed export leaves it, and every copy would be pruned
			return nil, fmt.Errorf("%s holds no Namespace, and every cluster has some", name)
		}
		return labels, nil
	}
}
