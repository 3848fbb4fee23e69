// Package install joins the parts of the agent into its commands.
package install

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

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
	Root             string         // of the target's project, if it cannot be inferred
	Bundle           *bundle.Bundle // verified
	Facts            *node.Facts    // of another machine
	Skip             []string
	Timeout          time.Duration
	Notify           func(string)
	Report           func(node.Change)

	config     node.Config // with its defaults, and its credential
	facts      node.Facts
	kubeconfig []byte
	goals      []goals.Goal
	usage      *host.Usage
	packing    bool // so that the goals only say what to gather
}

func (j *Job) notify(text string) {
	if j.Notify != nil {
		j.Notify(text)
	}
}

// NeedsLinux refuses a command that is about this machine, on any other system.
func NeedsLinux() error {
	if runtime.GOOS != "linux" {
		return problem.New("a node is a Linux machine, and this command runs on it").Hint("here, `node plan --facts` and the bundle commands work")
	}
	return nil
}

func needsRoot() error {
	if err := NeedsLinux(); err != nil || os.Geteuid() == 0 {
		return err
	}
	return problem.New("this needs root").Hint("run it with sudo; `node plan --facts` needs no privilege")
}

// lock returns the journal, which no other run changes until unlock.
func lock() (j *converge.Journal, unlock func(), err error) {
	if err := needsRoot(); err != nil {
		return nil, nil, err
	}
	held := flock.New("/run/bulkhead-node.lock")
	if locked, err := held.TryLock(); err != nil {
		return nil, nil, err
	} else if !locked {
		return nil, nil, problem.New("another `bulkhead node` command is changing this machine").Hint("wait for it to end")
	}
	release, err := system.AwaitChildren("/run/bulkhead-node-children.lock")
	if err != nil {
		return nil, nil, errors.Join(err, held.Unlock())
	}
	unlock = func() { release(); _ = held.Unlock() } // so does ending
	if j, err = converge.ReadJournal(); err != nil {
		unlock()
	}
	return j, unlock, err
}

// settle finds the facts, and from them the config's defaults.
func (j *Job) settle(c node.Config, needsCredential bool) (err error) {
	var made bundle.Versions
	if j.Bundle != nil {
		made = j.Bundle.Versions
	}
	c, err = config.HeldTo(c, made)
	if err := errors.Join(err, config.Check(c, needsCredential), check.CheckNames(j.Skip)); err != nil {
		return err
	}
	if j.Facts != nil {
		j.facts = *j.Facts
	} else if err = NeedsLinux(); err == nil {
		j.facts, err = system.Facts()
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
	j.goals, j.usage, err = goals.Render(ctx, j.config, target, options, j.packing)
	return err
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
func (j *Job) generation(ctx context.Context, current *converge.Generation, into store.Store) (g *converge.Generation, err error) {
	gatherer := j.gatherer(into)
	if current != nil {
		gatherer.Known = current.Contents
	}
	g = &converge.Generation{Config: config.Redacted(j.config), Goals: j.goals}
	if g.Contents, err = gatherer.Gather(ctx, j.goals); err != nil {
		return nil, err
	}
	if into == "" {
		g.Credential, err = store.Measure(bytes.NewReader(j.kubeconfig))
	} else {
		g.Credential, err = into.Add(bytes.NewReader(j.kubeconfig))
	}
	return g, err
}

// preview returns what converging would change. It reads the journal afresh, since
// a dry run writes in it.
func preview(ctx context.Context, g *converge.Generation) ([]node.Change, error) {
	journal, err := converge.ReadJournal()
	if err != nil {
		return nil, err
	}
	return (&converge.Run{Journal: journal, Dry: true}).Converge(ctx, g)
}

// Plan returns what Apply would change.
func (j *Job) Plan(ctx context.Context, c node.Config) (r node.Result, err error) {
	journal := converge.NewJournal()
	if j.Facts == nil {
		if err = needsRoot(); err == nil {
			journal, err = converge.ReadJournal()
		}
	}
	if err == nil {
		err = j.settle(c, j.Facts == nil)
	}
	if err == nil {
		err = j.render(ctx)
	}
	if err != nil {
		return r, err
	} else if cause, fix := check.Packages(j.packages(), j.facts, j.Facts != nil); cause != "" {
		return r, problem.New("%s", cause).Hint("%s", fix)
	}
	g, err := j.generation(ctx, journal.Current, "")
	if err != nil {
		return r, err
	}
	r.MachineName = c.MachineName
	r.Changes, err = (&converge.Run{Journal: journal, Dry: true, AssumeEmpty: j.Facts != nil}).Converge(ctx, g)
	return r, err
}

// Check runs the preflight checks.
func (j *Job) Check(ctx context.Context, c node.Config) ([]check.Result, error) {
	if err := errors.Join(needsRoot(), j.settle(c, true)); err != nil {
		return nil, err
	} else if err := j.render(ctx); err != nil {
		return nil, err
	}
	return j.preflight(ctx, nil), nil
}

func (j *Job) preflight(ctx context.Context, g *converge.Generation) []check.Result {
	p := &check.Preflight{Config: j.config, Facts: j.facts, Kubeconfig: j.kubeconfig, Packages: j.packages(), Installed: converge.Exists()}
	if g != nil {
		for _, artifact := range g.Artifacts {
			for _, file := range artifact {
				p.Space += file.Size
			}
		}
	}
	return p.Run(ctx, j.Skip)
}
