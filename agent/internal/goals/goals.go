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

	"github.com/bulkhead/bulkhead/internal/folder"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/config"
	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/internal/bridge"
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

// UnmarshalJSON reads a goal that a journal holds.
func (g *Goal) UnmarshalJSON(data []byte) (err error) {
	type stored Goal
	if err := json.Unmarshal(data, (*stored)(g)); err != nil {
		return err
	}
	g.Spec, err = node.Decode(g.Item)
	return err
}

// Render returns the goals of a target, or of the default pipeline if that is
// empty, and what of the target's project they took.
func Render(ctx context.Context, c node.Config, facts node.Facts, target string, options host.Options) (goals []Goal, usage *bridge.Usage, err error) {
	if target == "" {
		if options.Root, err = folder.Temp(""); err != nil {
			return nil, nil, err
		}
		defer folder.Remove(options.Root)
		if err := os.WriteFile(filepath.Join(options.Root, "plugins.toml"), []byte(DefaultPipeline), 0o600); err != nil {
			return nil, nil, err
		}
		goals, _, err = Render(ctx, c, facts, options.Root, options)
		return goals, nil, err
	}

	project, err := host.Open(target, options)
	if err != nil {
		return nil, nil, err
	}
	defer project.Close()
	var given bridge.Node
	given.Facts, _ = json.Marshal(facts) // it is plain data
	given.Config, err = json.Marshal(abi.Object{"apiVersion": node.APIVersion, "kind": node.ConfigKind, "metadata": abi.Object{"name": "config"}, "spec": config.Redacted(c)})
	if err != nil {
		return nil, nil, err
	}
	bridge.ForNode(project, given)
	rendering, err := project.Render(ctx)
	if err == nil {
		usage, err = bridge.Used(project)
	}
	if err == nil && !options.PrintOnly {
		err = checkDecrypted(rendering)
	}
	if err != nil {
		return nil, nil, err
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
			failures = errors.Join(failures, fmt.Errorf("%s: %s %s: %w", object.Source, object.Kind, object.Name, err))
		}
		goals = append(goals, Goal{object.Source, object.JSON, spec, rendering.Mask(string(object.JSON)) != string(object.JSON)})
	}
	return goals, usage, failures
}

func checkDecrypted(rendering *host.Rendering) error {
	err := rendering.CheckDecrypted()
	for _, object := range rendering.Objects {
		if object.IsEncrypted() {
			err = fmt.Errorf("%s: %s %s is still encrypted with SOPS", object.Source, object.Kind, object.Name)
		}
	}
	if err != nil {
		return fmt.Errorf("%w\nhint: set decrypt = true in the pipeline", err)
	}
	return nil
}
