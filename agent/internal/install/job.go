// Package install joins the parts of the agent into its commands.
package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/check"
	"github.com/bulkhead/bulkhead/agent/internal/config"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Job is one command.
type Job struct {
	ConfigFile       string
	Target, Pipeline string
	Root             string           // of the target's project, if it cannot be inferred
	Bundle           *bundle.Bundle   // verified
	Images           []*bundle.Bundle // applications', verified
	Facts            *node.Facts      // of another machine
	Skip             []string
	Timeout          time.Duration
	Drain            Drain
	// Joins plans for a control plane that joins a cluster whose CA does not exist yet.
	Joins bool
	// WaitForLock waits for another run to end, instead of failing.
	WaitForLock bool
	Notify      func(string)
	Report      func(node.Change)

	config     node.Config // with its defaults, and its credential
	facts      node.Facts
	kubeconfig []byte
	goals      []goals.Goal
	usage      *host.Usage
	restore    string // the snapshot
	packing    bool   // so that the goals only say what to gather
}

func (j *Job) notify(text string) {
	if j.Notify != nil {
		j.Notify(text)
	}
}

// settle finds the facts, and from them the config's defaults.
func (j *Job) settle(c node.Config, needs config.Needs) (err error) {
	var made bundle.Versions
	if j.Bundle != nil {
		made = j.Bundle.Versions
	}
	c, err = config.HeldTo(c, made)
	if err := errors.Join(err, config.Check(c, needs), check.CheckNames(j.Skip)); err != nil {
		return err
	}
	if j.Facts != nil {
		j.facts = *j.Facts
	} else if err = NeedsLinux(); err == nil {
		j.facts, err = system.Facts()
	}
	if j.packing && j.facts.Addresses == nil { // any will do, since the goals only say what to gather
		j.facts.Addresses = []string{config.SampleAddress(c)}
	}
	if j.facts.Glibc = config.GlibcOf(j.facts, made); err != nil {
		return err
	} else if j.config, err = config.WithDefaults(c, j.facts); err != nil {
		return err
	}
	for _, warning := range config.Outdated(j.config) {
		j.notify(warning)
	}
	j.kubeconfig, err = config.Kubeconfig(j.config)
	return err
}

// render runs the bundle's pipeline, or the target's, or the default one.
func (j *Job) render(ctx context.Context) (err error) {
	target, options := j.Target, host.Options{Root: j.Root, Pipeline: j.Pipeline, Node: &j.facts, Notify: j.notify}
	if b := j.Bundle; b != nil {
		switch {
		case b.Kind != bundle.ForNode:
			return problem.New("the bundle has an application, not a node").Hint("use `bulkhead apply --bundle`")
		case !slices.Contains(b.Architectures(), j.facts.Architecture):
			return problem.New("the bundle is for %s, and this machine is %s", strings.Join(b.Architectures(), " and "), j.facts.Architecture).Hint("create it with --arch %s", j.facts.Architecture)
		case target != "" || j.Pipeline != "":
			return errors.New("a bundle has its own pipeline, so no other can be named")
		case b.Target != "":
			if options.Root, err = b.Unpack(); err != nil {
				return err
			}
			defer os.RemoveAll(options.Root)
			target, options.Pipeline = filepath.Join(options.Root, b.Target), b.Pipeline
		}
	}
	if j.goals, j.usage, err = goals.Render(ctx, j.config, target, options, j.packing); err != nil {
		return err
	} else if j.config.ControlPlane != nil && j.controlPlane() == nil {
		return problem.New("the config has ControlPlane, and no step asks for one").Hint("add the step node-control-plane, as `bulkhead node pipeline` shows it")
	} else if j.config.ControlPlane == nil && j.controlPlane() != nil {
		return problem.New("a step asks for a control plane, and the config has no ControlPlane").Hint(`add "ControlPlane": {}`)
	}
	return nil
}

func (j *Job) controlPlane() *node.ControlPlane {
	return (&converge.Generation{Goals: j.goals}).ControlPlane()
}

func (j *Job) packages() (wanted []*node.Package) {
	for _, goal := range j.goals {
		if p, isPackage := goal.Spec.(*node.Package); isPackage {
			wanted = append(wanted, p)
		}
	}
	return wanted
}

func (j *Job) gatherer(into store.Store) *gather.Gatherer {
	g := &gather.Gatherer{
		Sources: j.config.Sources, Architecture: j.facts.Architecture, Bundle: j.Bundle,
		ConfigDir: filepath.Dir(j.ConfigFile), ConfigFile: j.ConfigFile, Into: into, Notify: j.notify,
	}
	if j.usage != nil {
		g.ProjectDir = filepath.Dir(filepath.Join(j.usage.Root, j.usage.Target))
	}
	return g
}

// generation returns the goals with their contents, which go into a store if one is given.
func (j *Job) generation(ctx context.Context, journal *converge.Journal, into store.Store) (g *converge.Generation, err error) {
	gatherer := j.gatherer(into)
	if journal.Current != nil {
		gatherer.Known = journal.Current.Contents
	}
	g = &converge.Generation{Config: config.Redacted(j.config), Goals: slices.Clone(j.goals)}
	if g.Contents, err = gatherer.Gather(ctx, j.goals); err != nil {
		return nil, err
	} else if err := j.addImages(g, into); err != nil {
		return nil, err
	}
	credential := bytes.NewReader(j.kubeconfig)
	if j.config.ControlPlane != nil { // a control plane uses kubeadm's credentials
		credential.Reset(nil)
	}
	if into == "" {
		g.Credential, err = store.Measure(credential)
	} else {
		g.Credential, err = into.Add(credential)
	}
	g.Number = number(journal, g)
	return g, err
}

// run returns a pass over the machine.
func (j *Job) run(journal *converge.Journal) *converge.Run {
	run := &converge.Run{Journal: journal, Report: j.Report, Plane: kubeadm.Machine{Restore: j.restore, Timeout: cmp.Or(j.Timeout, defaultTimeout)}}
	if run.Report == nil {
		run.Report = func(node.Change) {}
	}
	if plane := j.config.ControlPlane; plane != nil {
		run.Plane.Invitation = kubeadm.Invitation{Joins: j.joins(), CA: config.CA(j.config), Token: j.config.Kubelet.Auth.BootstrapToken, CertificateKey: plane.CertificateKey}
	}
	return run
}

func (j *Job) joins() bool { return j.Joins || j.config.Cluster.CaCertBase64 != "" }
