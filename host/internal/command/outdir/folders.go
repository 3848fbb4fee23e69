// Package outdir writes renderings to disk: a folder for each target, and a file
// for each object.
package outdir

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Folders returns the folder of each target under dir: the target's path from
// the current folder, less a file's extension. A target that is not under the
// current folder gets the last element of its path.
func Folders(dir string, targets []string) ([]string, error) {
	current, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	folders := make([]string, len(targets))
	owners := map[string]string{}
	for i, target := range targets {
		name := folderName(current, target)
		if owner, taken := owners[strings.ToLower(name)]; taken {
			return nil, problem.New("%s and %s would both be written to %s", owner, target, filepath.Join(dir, name)).
				Hint("run from a folder that holds both, or give each its own --output-dir")
		}
		owners[strings.ToLower(name)] = target
		folders[i] = filepath.Join(dir, name)
	}
	return folders, nil
}

func folderName(current, target string) string {
	if target == "-" {
		return "stdin"
	}
	full := filepath.Clean(target)
	if !filepath.IsAbs(full) {
		full = filepath.Join(current, full)
	}
	if info, err := os.Stat(full); err == nil && !info.IsDir() {
		full = strings.TrimSuffix(full, filepath.Ext(full))
	}
	if name, err := filepath.Rel(current, full); err == nil && name != "." && filepath.IsLocal(name) {
		return name
	}
	return filepath.Base(full)
}

// WriteResult is like [Write], and refuses objects that were computed from ciphertext.
func WriteResult(ctx context.Context, dir string, result render.Result, format string) error {
	if err := checkWritable(result); err != nil {
		return err
	}
	return Write(ctx, dir, result.Objects(), format)
}

func checkWritable(result render.Result) error {
	if err := result.CheckWritable(); err != nil {
		return problem.Wrap(err).Hint("--output-dir never decrypts; print the objects instead, or keep encrypted values to the Secrets that carry them")
	}
	return nil
}

// WritePipelines writes each pipeline to a folder named after it, and counts the objects. It checks
// all pipelines before it writes any.
func WritePipelines(ctx context.Context, dir string, all []*command.Rendered, format string) (objects int, _ error) {
	taken := map[string]bool{}
	for _, r := range all {
		name := strings.ToLower(r.Pipeline)
		if name != "" && (!filepath.IsLocal(name) || filepath.Clean(name) != filepath.FromSlash(name)) || taken[name] {
			return 0, problem.New("the pipeline %q cannot have a folder of its name", r.Pipeline).Hint("rename it")
		} else if err := checkWritable(r.Result); err != nil {
			return 0, r.Blame(err)
		}
		taken[name], objects = true, objects+len(r.Items)
	}
	for _, r := range all {
		if err := Write(ctx, filepath.Join(dir, r.Pipeline), r.Objects(), format); err != nil {
			return 0, r.Blame(err)
		}
	}
	return objects, nil
}
