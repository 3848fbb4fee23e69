// Package agent makes a Linux machine a Kubernetes worker or control plane.
//
// Sandboxed plugins turn a [Config] into goals, and this package meets them: see
// [Plan], [Apply] and [Reset]. The package prints nothing. Fields may be added to its structs.
package agent

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/config"
	"github.com/bulkhead/bulkhead/agent/internal/install"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
)

type (
	// Config describes a node. It is the AgentConfig of agent.json.
	Config = node.Config
	// Result is what a run did, or would do.
	Result = node.Result
	// Change is one thing that a run did, or would do.
	Change = node.Change
)

// ReadConfig reads a file, and reports all of its mistakes at once.
func ReadConfig(name string) (Config, error) {
	c, err := config.Read(name, config.NeedsCredential, bundle.Versions{})
	return c, problem.Public(err)
}

// Options adjust a run. The zero value runs the default pipeline, and downloads
// what that needs.
type Options struct {
	// ConfigFile is where the config was read from. Its local sources are relative
	// to that, or else to the current folder.
	ConfigFile string

	// Target is a folder with a plugins.toml, and Pipeline chooses among its pipelines.
	Target, Pipeline string

	// Bundle is a file that has the pipeline and all contents. It is verified with
	// PublicKey, which is PEM, unless SkipSignature is set.
	Bundle        string
	PublicKey     []byte
	SkipSignature bool

	// Images are applications' bundles, whose images are loaded and pinned. They are verified as Bundle is.
	Images []string

	// Kubeconfig is an administrator's file. With it, the Node is drained before a change that restarts
	// its Pods. Such a change is refused unless the Node is drained, or NoDrain is set.
	Kubeconfig string
	NoDrain    bool

	// DestroyCluster lets [Reset] remove the cluster's last control plane.
	DestroyCluster bool

	// Facts, if set, makes [Plan] plan for that machine, which it takes to be bare.
	Facts *node.Facts

	// Skip names checks to leave out.
	Skip []string

	// Timeout is how long the kubelet has to join. The default is three minutes.
	Timeout time.Duration

	// Notify is given text for a person, and Report each change before it is made.
	Notify func(string)
	Report func(Change)
}

// Plan returns what [Apply] would change. It changes and downloads nothing.
func Plan(ctx context.Context, c Config, o Options) (*Result, error) {
	return withJob(ctx, o, func(job *install.Job) (Result, error) { return job.Plan(ctx, c) })
}

// Apply meets the goals, and returns once the kubelet has authenticated and written
// fresh status. Otherwise Apply fails, and rolls back unless that would put etcd at risk.
func Apply(ctx context.Context, c Config, o Options) (*Result, error) {
	return withJob(ctx, o, func(job *install.Job) (Result, error) { return job.Apply(ctx, c) })
}

// Reset puts back all that was changed, and deletes the node's data.
func Reset(ctx context.Context, o Options) (*Result, error) {
	return withJob(ctx, o, func(job *install.Job) (Result, error) { return job.Reset(ctx, false, o.DestroyCluster) })
}

func withJob(ctx context.Context, o Options, work func(*install.Job) (Result, error)) (_ *Result, err error) {
	defer func() { err = problem.Public(err) }()
	job := &install.Job{ConfigFile: o.ConfigFile, Target: o.Target, Pipeline: o.Pipeline, Facts: o.Facts, Skip: o.Skip, Timeout: o.Timeout, Notify: o.Notify, Report: o.Report}
	if job.Drain.Off = o.NoDrain; o.Kubeconfig != "" {
		if job.Drain.Admin, err = clientcmd.BuildConfigFromFlags("", o.Kubeconfig); err != nil {
			return nil, err
		}
	}
	if o.Bundle != "" {
		if job.Bundle, err = o.open(ctx, o.Bundle); err != nil {
			return nil, err
		}
		defer job.Bundle.Close()
	}
	for _, name := range o.Images {
		b, err := o.open(ctx, name)
		if err != nil {
			return nil, err
		}
		defer b.Close()
		job.Images = append(job.Images, b)
	}
	done, err := work(job)
	if err != nil {
		return nil, err
	}
	return &done, nil
}

func (o Options) open(ctx context.Context, name string) (*bundle.Bundle, error) {
	if o.PublicKey == nil && !o.SkipSignature {
		return nil, errors.New("a bundle is used only with the key that signed it")
	}
	b, err := bundle.Open(name, o.PublicKey)
	if err != nil {
		return nil, err
	} else if err := b.Verify(ctx, func(_, _ int64) {}); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}
