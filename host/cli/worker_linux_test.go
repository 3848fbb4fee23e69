package cli_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/build/testenv"
)

// probeCommand returns `bulkhead render` of a project whose one step does this.
func probeCommand(t *testing.T, cache, action string) (*exec.Cmd, *bytes.Buffer) {
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{
		"probe.wasm": string(testenv.Plugin(t, "testdata/plugins/probe")),
		"plugins.toml": "version = 1\nplugins.probe.source = 'probe.wasm'\n" +
			"pipelines.p.steps = [{ use = 'probe', role = 'generate', config.do = ['" + action + "'] }]",
	})
	var output bytes.Buffer
	cmd := exec.Command("bulkhead", "render", "--no-cache", dir)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "BULKHEAD_CACHE_DIR="+cache), &output, &output
	return cmd, &output
}

func renderProbe(t *testing.T, cache string) string {
	t.Helper()
	cmd, output := probeCommand(t, cache, "add made")
	if err := cmd.Run(); err != nil || !strings.Contains(output.String(), "name: made") {
		t.Errorf("%v\n%s", err, output)
	}
	return output.String()
}

func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// processState returns a process's state letter, and its user time in ticks.
func processState(pid string) (state string, ticks int) {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 11 {
		_, _ = fmt.Sscan(fields[11], &ticks)
		return fields[0], ticks
	}
	return "", 0
}

func TestASpinningWorkerEndsWithItsHost(t *testing.T) {
	renderProbe(t, testenv.CacheDir)                       // so that the worker's time is spent spinning
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // or under nohup, the command would inherit ignoring it
	defer signal.Reset(syscall.SIGHUP)
	for signal, want := range map[syscall.Signal]string{syscall.SIGINT: "exit status 130", syscall.SIGHUP: "exit status 130", syscall.SIGKILL: "signal: killed"} {
		cmd, output := probeCommand(t, testenv.CacheDir, "spin")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		var worker string
		waitUntil(t, "a worker spins", func() bool {
			lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", cmd.Process.Pid))
			for _, list := range lists {
				children, _ := os.ReadFile(list)
				if _, ticks := processState(strings.TrimSpace(string(children))); ticks > 30 {
					worker = strings.TrimSpace(string(children))
				}
			}
			return worker != ""
		})
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Wait(); err == nil || err.Error() != want || signal == syscall.SIGINT && output.String() != "bulkhead: interrupted\n" {
			t.Errorf("after %v: %v\n%s", signal, err, output)
		}
		waitUntil(t, "the worker has ended", func() bool { state, _ := processState(worker); return state == "" || state == "Z" })
	}
}

func TestAModuleIsCompiledOnceAndAgainOnlyIfDamaged(t *testing.T) {
	cache := t.TempDir()
	outputs := make([]string, 3)
	var running sync.WaitGroup
	for i := range outputs {
		running.Go(func() { outputs[i] = renderProbe(t, cache) })
	}
	running.Wait()
	if all := strings.Join(outputs, "") + renderProbe(t, cache); strings.Count(all, "compiling the probe plugin") != 1 {
		t.Fatalf("four runs said:\n%s", all)
	}

	flip := func(at func(size int) int) func([]byte) []byte {
		return func(data []byte) []byte { data[at(len(data))] ^= 0x55; return data }
	}
	for _, damage := range []struct {
		what, pattern string
		change        func([]byte) []byte
	}{
		{"the table of functions", "code/*/*", flip(func(int) int { return 1000 })},
		{"the machine code", "code/*/*", flip(func(size int) int { return size - 1000 })},
		{"the last byte", "code/*/*", flip(func(size int) int { return size - 1 })},
		{"a cut-off file", "code/*/*", func(data []byte) []byte { return data[:len(data)/2] }},
		{"the data", "data", flip(func(size int) int { return size / 2 })},
		{"the hollow module", "hollow.wasm", flip(func(size int) int { return size / 2 })},
	} {
		names, _ := filepath.Glob(filepath.Join(cache, "private/compiled/*", damage.pattern))
		data, err := os.ReadFile(names[0])
		if err != nil {
			t.Fatal(err)
		}
		testenv.Write(t, "/", map[string]string{names[0]: string(damage.change(data))})
		if output := renderProbe(t, cache); !strings.Contains(output, "compiling the probe plugin") {
			t.Errorf("damage to %s went unnoticed:\n%s", damage.what, output)
		}
	}
}

func TestRendersWithNoUsableCache(t *testing.T) {
	dir := t.TempDir()
	// Root can write anywhere, but not under a file.
	testenv.Write(t, dir, map[string]string{"file": "", "open/private/x": "", "blocked/private/compiled": ""})
	if err := os.Chmod(filepath.Join(dir, "blocked/private"), 0o700); err != nil {
		t.Fatal(err)
	}
	for cache, want := range map[string]string{
		"file/cache": "there is no cache, so each run compiles",
		"open":       "must belong to you and be closed to others",
		"blocked":    "cannot keep the compiled probe plugin",
	} {
		if output := renderProbe(t, filepath.Join(dir, cache)); !strings.Contains(output, want) {
			t.Errorf("%s: got\n%s", cache, output)
		}
	}
}

// A project can bring a folder that looks like the cache, but cannot know the
// name of the one that is trusted.
func TestACacheThatCameWithTheProjectIsNotUsed(t *testing.T) {
	first, _ := probeCommand(t, "", "add made")
	second, output := probeCommand(t, "", "add made")
	run := func(cmd *exec.Cmd) string {
		cache := filepath.Join(cmd.Args[len(cmd.Args)-1], ".cache")
		cmd.Env = append(cmd.Env, "BULKHEAD_CACHE_DIR="+cache)
		if err := cmd.Run(); err != nil {
			t.Fatal(err)
		}
		return cache
	}
	if copied, err := exec.Command("cp", "-a", run(first), second.Args[len(second.Args)-1]).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, copied)
	}
	kept, _ := filepath.Glob(run(second) + "/private/in-project-*")
	if !strings.Contains(output.String(), "compiling the probe plugin") || len(kept) != 1 {
		t.Errorf("the copied cache was used, or stays in %v:\n%s", kept, output)
	}
}

func TestSaysWhenItHasToInterpret(t *testing.T) {
	// The setting cannot be undone, so a process of this test's own makes it.
	if os.Getenv("DENY_EXECUTABLE_MEMORY") == "" {
		again := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), "DENY_EXECUTABLE_MEMORY=1")
		output, err := again.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		} else if bytes.Contains(output, []byte("--- SKIP")) {
			t.Skipf("%s", output)
		}
		return
	}
	if err := unix.Prctl(unix.PR_SET_MDWE, unix.PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0); err != nil && os.Getenv("CI") == "" {
		t.Skip("this kernel cannot deny executable memory:", err)
	} else if err != nil {
		t.Fatal(err)
	}
	if output := renderProbe(t, testenv.CacheDir); !strings.Contains(output, "runs in its interpreter") {
		t.Errorf("got\n%s", output)
	}
}

func TestACapOnAddressSpaceIsNamed(t *testing.T) {
	if testenv.HasRaceDetector() {
		t.Skip("the race detector itself cannot start under such a cap")
	}
	run := func(flags string) (string, error) {
		probe, output := probeCommand(t, testenv.CacheDir, "add made")
		cmd := exec.Command("sh", append([]string{"-c", `ulimit -v 3500000; exec "$@" ` + flags, "sh"}, probe.Args...)...)
		cmd.Env, cmd.Stdout, cmd.Stderr = probe.Env, output, output
		err := cmd.Run()
		return output.String(), err
	}
	renderProbe(t, testenv.CacheDir)
	if output, err := run("--plugin-memory 4GiB"); err == nil || !strings.Contains(output, "as by `ulimit -v`") || !strings.Contains(output, "lower --plugin-memory") {
		t.Errorf("%v\n%s", err, output)
	}
	if output, err := run("--plugin-memory 256MiB"); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestTheRenderersComeCompiled(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only the binary for amd64 has machine code")
	}
	dir, cache := t.TempDir(), t.TempDir()
	// A test's binary does not record wazero's version, which the code is keyed by.
	binary := filepath.Join(t.TempDir(), "bulkhead")
	if output, err := exec.Command("go", "build", "-C", testenv.Root(), "-ldflags=-s -w", "-o", binary, "./cmd/bulkhead").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	testenv.Write(t, dir, map[string]string{
		"k/kustomization.yaml": "configMapGenerator: [{name: made}]", "j/main.jsonnet": "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'made'}}",
		"h/Chart.yaml": "{apiVersion: v2, name: h, version: 1.0.0}", "h/templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: made}}",
	})
	for _, when := range []string{"with an empty cache", "with a damaged one"} {
		for _, target := range []string{"k", "j", "h"} {
			cmd := exec.Command(binary, "render", "--no-cache", target)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), "BULKHEAD_CACHE_DIR="+cache)
			if output, err := cmd.CombinedOutput(); err != nil || !bytes.HasPrefix(output, []byte("apiVersion")) || !bytes.Contains(output, []byte("name: made")) {
				t.Errorf("%s, %s: %v\n%s", target, when, err, output)
			}
		}
		names, _ := filepath.Glob(filepath.Join(cache, "private/compiled/*/data"))
		for _, name := range names {
			testenv.Write(t, "/", map[string]string{name: "damaged"})
		}
	}
}
