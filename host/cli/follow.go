package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const followCategory = "Flux and Argo CD"

func followFlag(usage string) cli.Flag {
	return &cli.BoolFlag{Category: followCategory, Name: "follow", Usage: usage}
}

// followFlags are for a command that renders what delivery objects produce.
func followFlags(usage string) []cli.Flag {
	return []cli.Flag{
		followFlag(usage),
		&cli.StringSliceFlag{Category: followCategory, Name: "source", Usage: "take a folder for a source, at any ref: `URL=DIR`"},
		&cli.StringFlag{Category: followCategory, Name: "kube-version", Usage: "tell charts that Kubernetes has `VERSION`"},
		&cli.StringSliceFlag{Category: followCategory, Name: "api-versions", Usage: "tell them that it also serves `GROUP/VERSION`, or GROUP/VERSION/KIND"},
		&cli.StringFlag{Category: followCategory, Name: "argocd-kustomize-options", Usage: "build Argo CD's kustomizations with `FLAGS`, in place of those in argocd-cm"},
	}
}

func failOnGapFlag() cli.Flag {
	return &cli.BoolFlag{Category: followCategory, Name: "fail-on-gap", Usage: "fail if anything about the delivered objects cannot be known"}
}

// followOptions returns nil unless the command follows, which a review does by default.
func followOptions(cmd *cli.Command) (*render.Follow, error) {
	isReview := cmd.Name == "diff" && cmd.IsSet("base")
	if !cmd.Bool("follow") && (!isReview || cmd.IsSet("follow")) {
		if cmd.Name == "diff" && !isReview && (cmd.IsSet("kube-version") || cmd.IsSet("api-versions")) {
			return nil, problem.New("--kube-version and --api-versions stand in for a cluster, and this diff asks a real one").Hint("drop them, or add --base REV")
		} else if flags := []string{"source", "argocd-kustomize-options", "fail-on-gap"}; slices.ContainsFunc(flags, cmd.IsSet) {
			return nil, problem.New("--%s is for delivery objects, and none is followed", flags[slices.IndexFunc(flags, cmd.IsSet)]).Hint("drop it, or pass --follow")
		}
		return nil, nil
	} else if cmd.Name == "diff" && !isReview {
		return nil, problem.New("--follow goes with --base, since another controller applies what is delivered").Hint("add --base REV, or drop --follow")
	}
	follow := &render.Follow{Base: cmd.String("base"), Config: configs.Reader{KubeVersion: cmd.String("kube-version"), APIVersions: apiVersionsOf(cmd)}}
	if cmd.IsSet("argocd-kustomize-options") {
		follow.Config.KustomizeOptions = new(cmd.String("argocd-kustomize-options"))
	}
	for _, setting := range cmd.StringSlice("source") {
		if err := follow.Map(setting); err != nil {
			return nil, err
		}
	}
	return follow, nil
}

func apiVersionsOf(cmd *cli.Command) (all []string) {
	for _, versions := range cmd.StringSlice("api-versions") {
		all = append(all, strings.Split(versions, ",")...)
	}
	return all
}

// checkGaps is given their number.
func checkGaps(cmd *cli.Command, gaps int) error {
	if gaps > 0 && cmd.Bool("fail-on-gap") {
		return problem.New("--fail-on-gap allows no gap, and there are %d", gaps).Hint("each is listed above, with its reason")
	}
	return nil
}
