package author

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/internal/child"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// compileRust builds the crate in a folder.
func compileRust(ctx context.Context, dir string) ([]byte, error) {
	run := func(program string, args ...string) ([]byte, error) {
		var stdout, stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
		if err := child.Run(cmd); errors.Is(err, exec.ErrNotFound) {
			return nil, problem.New("%s is not on PATH", program).Hint("install Rust")
		} else if err != nil {
			return nil, problem.New("%s failed:\n%s", program, strings.TrimSpace(stderr.String()))
		}
		return stdout.Bytes(), nil
	}
	sysroot, err := run("rustc", "--print", "sysroot")
	if err != nil {
		return nil, err
	}
	// The target was wasm32-wasi before Rust 1.78.
	installed, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(sysroot)), "lib", "rustlib", "wasm32-wasi*", "lib"))
	target := ""
	for _, folder := range installed {
		if name := filepath.Base(filepath.Dir(folder)); name == "wasm32-wasi" || name == "wasm32-wasip1" {
			target = name
		}
	}
	if target == "" {
		return nil, problem.New("this Rust cannot build for WASI").Hint("run `rustup target add wasm32-wasip1`; on Debian, install libstd-rust-dev-wasm32")
	}
	messages, err := run("cargo", "build", "--release", "--target", target, "--message-format", "json-render-diagnostics")
	if err != nil {
		return nil, err
	}
	var programs []string
	for line := range bytes.Lines(messages) {
		var built struct{ Executable string }
		if json.Unmarshal(line, &built) == nil && built.Executable != "" {
			programs = append(programs, built.Executable)
		}
	}
	if len(programs) != 1 {
		return nil, problem.New("the crate has %d programs, and a plugin must be exactly one", len(programs)).Hint("build the one that you mean, and pass it with --module")
	}
	return plugin.ReadModule(programs[0])
}

func isCrate(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "Cargo.toml"))
	return err == nil
}
