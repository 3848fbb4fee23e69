// Package goals runs a node pipeline, in the sandbox.
package goals

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/config"
	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/internal/folder"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// DefaultPipeline is the manifest that is used if none is named.
//
//go:embed plugins.toml
var DefaultPipeline string

// Goal is one goal, and the step that asked for it.
type Goal struct {
	Step string          `json:"step"`
	Item json.RawMessage `json:"item"`
	Spec node.Goal       `json:"-"`
	// Secret says that it holds a value that was decrypted, so that no plan shows its contents.
	Secret bool `json:"secret,omitempty"`
}

// UnmarshalJSON reads a goal that a journal holds. That was checked when it was applied, and a later
// release must still be able to undo it, so it is not checked again.
func (g *Goal) UnmarshalJSON(data []byte) (err error) {
	type stored Goal
	if err := json.Unmarshal(data, (*stored)(g)); err != nil {
		return err
	}
	if g.Spec, err = node.Decode(g.Item); g.Spec == nil {
		return err
	}
	return nil
}

// Render returns the goals of a target, or of the default pipeline if target is empty, and which of the
// project's files were used. The options have the node's facts. With forBundle, goals may stay encrypted.
func Render(ctx context.Context, c node.Config, target string, options host.Options, forBundle bool) (goals []Goal, usage *host.Usage, err error) {
	if target == "" {
		if options.Root, err = folder.Temp(""); err != nil {
			return nil, nil, err
		}
		defer folder.Remove(options.Root)
		if err := os.WriteFile(filepath.Join(options.Root, "plugins.toml"), []byte(DefaultPipeline), 0o600); err != nil {
			return nil, nil, err
		}
		goals, _, err = Render(ctx, c, options.Root, options, forBundle)
		return goals, nil, err
	}
	options.Input, err = json.Marshal(abi.Object{"apiVersion": node.APIVersion, "kind": node.ConfigKind, "metadata": abi.Object{"name": "config"}, "spec": config.Redacted(c)})
	if err != nil {
		return nil, nil, err
	}
	project, err := host.Open(target, options)
	if err != nil {
		return nil, nil, err
	}
	defer project.Close()
	rendering, err := project.Render(ctx)
	if err == nil {
		usage, err = project.Usage()
	}
	if err != nil {
		return nil, nil, err
	} else if err := rendering.CheckDecrypted(); err != nil && !forBundle {
		return nil, nil, problem.Wrap(err).Hint("set decrypt = true in the pipeline")
	}
	for _, finding := range rendering.Findings {
		options.Notify(finding.String())
	}

	var failures error
	for _, object := range rendering.Objects {
		if object.Kind == node.ConfigKind {
			continue
		}
		spec, err := node.Decode(object.JSON)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %s %s: %w", object.Source, object.Kind, object.Name, problem.Parse(err.Error())))
		}
		goals = append(goals, Goal{object.Source, object.JSON, spec, rendering.Mask(string(object.JSON)) != string(object.JSON)})
	}
	return goals, usage, failures
}
