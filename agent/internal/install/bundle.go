package install

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/agent/internal/config"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/pack"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Pack puts in a store all that a node needs, and returns its manifest. The job's facts describe the
// target machines, except for their architectures.
func (j *Job) Pack(ctx context.Context, c node.Config, architectures []string, into store.Store) (m bundle.Manifest, err error) {
	j.packing = true
	if err := j.settle(c, config.NeedsCluster); err != nil {
		return m, err
	}
	m = bundle.Manifest{Kind: bundle.ForNode, Name: "Kubernetes " + j.config.Cluster.Version, Pipeline: j.Pipeline, Versions: config.VersionsOf(j.config, j.facts)}
	read := map[string]bool{}
	for _, j.facts.Architecture = range architectures {
		if err := j.render(ctx); err != nil {
			return m, err
		}
		g, gatherer := &converge.Generation{Config: j.config, Goals: j.goals}, j.gatherer(into)
		gatherer.Beside = architectures
		if g.Contents, err = gatherer.Gather(ctx, j.goals); err != nil {
			return m, err
		}
		if _, err := (&converge.Run{Journal: converge.NewJournal(), Dry: true, AssumeEmpty: true}).Converge(ctx, g); err != nil {
			return m, err
		}
		if goal := g.ControlPlane(); goal != nil {
			m.Versions.Cluster = config.ClusterOf(c, goal.WorkerImages)
		}
		if m.Add(j.facts.Architecture, g.Artifacts); j.usage != nil {
			for name, wasRead := range j.usage.Paths {
				read[name] = read[name] || wasRead
			}
			j.usage.Paths = read
		}
	}
	if j.usage == nil {
		return m, nil
	}
	if err := pack.AddProject(&m, j.usage, into); err != nil {
		return m, err
	}
	written, err := os.Stat(j.ConfigFile)
	if i := slices.IndexFunc(m.Project, func(file bundle.File) bool {
		info, _ := os.Stat(filepath.Join(j.usage.Root, file.Name)) // it was just read
		return err == nil && os.SameFile(written, info)
	}); i >= 0 && (c.Kubelet.Auth != node.Auth{} || c.ControlPlane != nil && c.ControlPlane.CertificateKey != "") {
		return m, problem.New("a step reads %s, which holds the credential", m.Project[i].Name).Hint("keep the config outside the pipeline's project")
	}
	return m, nil
}
