package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/policy"
	"github.com/bulkhead/bulkhead/host/internal/revision"
	"github.com/bulkhead/bulkhead/internal/text"
)

// readPolicy opens the policy's folder as a project of its own.
func (w *Workspace) readPolicy(ctx context.Context) (err error) {
	if w.Policy == "" {
		return nil
	}
	located, outside := w.Files.Locate(w.Policy)
	if outside == nil && w.Base != "" {
		// Not even a link in the checkout may choose what is read.
		w.requiredDir = path.Dir(located)
		if w.required, err = files.Open(w.Files.Root(), nil); err != nil {
			return err
		}
		w.required.Replace(w.change.Committed())
	} else {
		if w.Base != "" && w.sharesCheckout() {
			return errors.New("it is outside the project root, and yet in the checkout that has the change\nhint: widen the root with --root, so that it is read from the base; or keep it elsewhere")
		}
		w.requiredDir = abi.SourceDir
		if w.required, err = files.Open(filepath.Dir(w.Policy), nil); err != nil {
			return err
		}
	}

	data, err := w.required.ReadNamed(w.requiredDir, filepath.Base(w.Policy), manifest.MaxSize)
	if err != nil && outside == nil && w.Base != "" {
		return fmt.Errorf("at %s: %w\nhint: a policy within the project is read from the base, so merge it first", w.Base, err)
	} else if err != nil {
		return err
	}
	rules, err := policy.Parse(data)
	if w.ceiling = rules.Ceiling(); !w.atBase {
		w.Rules = rules
	}
	if err == nil && w.Base == "" && w.Files.Root() != "" && (outside == nil || w.sharesCheckout()) {
		err = w.checkUnedited(ctx)
	}
	return err
}

// checkUnedited refuses a policy in the project's own checkout that the work at hand has changed.
func (w *Workspace) checkUnedited(ctx context.Context) error {
	paths := []string{filepath.Base(w.Policy)}
	for _, step := range w.Rules.Required.Steps {
		paths = append(append(paths, step.Read...), step.ConfigPath)
	}
	for _, entry := range w.Rules.Plugins {
		paths = append(paths, entry.Source, entry.Key)
	}
	edited, trunk := revision.Edited(ctx, w.required.Root(), slices.DeleteFunc(paths, func(name string) bool { return name == "" }))
	if len(edited) > 0 {
		return fmt.Errorf("it is within the project, and %s is not as %s has it, so the change would judge itself\n"+
			"hint: keep the policy outside the project, or review with `diff --base`, which reads it from the base", text.OneLine(edited[0]), trunk)
	} else if trunk != revision.RemoteTrunk {
		w.Notify("warning: the policy is within the project, and git knows no default branch to compare it with; keep it elsewhere, or pass --base to read it from there")
	}
	return nil
}

// sharesCheckout reports whether the policy is in a checkout of which the project is a folder
// or a submodule. A clone of its own within that one is the user's doing, not the change's.
func (w *Workspace) sharesCheckout() bool {
	top, err := files.FindRoot(w.Policy)
	if _, noGit := os.Stat(filepath.Join(top, ".git")); err != nil || noGit != nil {
		return false
	}
	own, err := os.Stat(filepath.Join(w.Files.Root(), ".git"))
	top, _ = filepath.EvalSymlinks(top) // it has just been found
	return files.Within(filepath.ToSlash(top), filepath.ToSlash(w.Files.Root())) && (err != nil || !own.IsDir())
}

// Run runs a job, and then the validators that the policy requires, which no step of
// the manifest can come after.
func (w *Workspace) Run(ctx context.Context, job *pipeline.Job) (pipeline.Outcome, error) {
	if job.Pipeline.Decrypt {
		if err := w.Rules.CheckDecrypt(); err != nil {
			return pipeline.Outcome{}, err
		}
	}
	outcome, err := job.Run(ctx)
	if err != nil || w.Rules == nil || len(w.Rules.Required.Steps) == 0 {
		return outcome, err
	}

	catalog := plugin.Catalog{Project: w.required, Manifest: path.Join(w.requiredDir, files.ManifestName), Entries: w.Rules.Plugins, Pins: &lockfile.Lock{}}
	required := &pipeline.Job{
		Project: w.required, Dir: w.requiredDir, Pipeline: w.Rules.Required, Find: catalog.Find, Inputs: &inputs.Resolver{Lock: catalog.Lock},
		Input: outcome.Objects(), Facts: job.Facts, Masker: job.Masker, Keys: job.Keys, Tenant: job.Tenant, Limits: w.Limits, Ceiling: w.OperatorLimits,
		Engine: &w.engine, NoCache: w.NoCache, Notify: job.Notify,
	}
	required.Pipeline.Namespace = job.Pipeline.Namespace
	required.Facts.ClusterName = w.ClusterName // and not the name that the change gives
	required.Facts.Required = &abi.Required{Namespace: cmp.Or(w.Namespace, job.Pipeline.Namespace)}
	checked, err := required.Run(ctx)
	for _, finding := range checked.Findings {
		finding.Step = "the policy's " + finding.Step
		outcome.Findings = append(outcome.Findings, finding)
	}
	if outcome.Logs = append(outcome.Logs, checked.Logs...); err != nil {
		outcome.Items, err = nil, fmt.Errorf("the policy's %w", err)
	}
	return outcome, err
}
