package cli_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/build/testenv"
)

func commandIn(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("bulkhead", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), testenv.Variables()...)
	return cmd
}

func sideBySide(t *testing.T, dir string, commands ...[]string) {
	t.Helper()
	var running sync.WaitGroup
	for _, args := range commands {
		running.Go(func() {
			if output, err := commandIn(dir, args...).CombinedOutput(); err != nil {
				t.Errorf("%v: %v\n%s", args, err, output)
			}
		})
	}
	running.Wait()
}

func TestNoSignalLeavesGitOrItsFolderBehind(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dir, temp := t.TempDir(), t.TempDir()
	testenv.Write(t, dir, map[string]string{"kustomization.yaml": "resources: ['http://" + listener.Addr().String() + "/base.git//?ref=main']"})
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		cmd := commandIn(dir, "lock")
		cmd.Env = append(cmd.Env, "TMPDIR="+temp, "no_proxy=127.0.0.1")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		stalled, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		_, _, _ = cmd.Process.Signal(signal), cmd.Wait(), stalled.SetDeadline(time.Now().Add(time.Minute))
		if _, err := io.Copy(io.Discard, stalled); os.IsTimeout(err) {
			t.Errorf("after %s, git is still connected", signal)
		}
		_ = stalled.Close()
		if left, _ := os.ReadDir(temp); len(left) > 0 != (signal == syscall.SIGKILL) {
			t.Errorf("after %s, the temporary folder has %v", signal, left)
		}
	}
}

func TestLocksSideBySideKeepEachOthersPins(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		both.Done()
		both.Wait() // so that each has read the lock file before either writes it
		_, _ = io.WriteString(w, "[]")
	}))
	defer server.Close()
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{"a.jsonnet": "import '" + server.URL + "/a.json'", "b.jsonnet": "import '" + server.URL + "/b.json'"})
	sideBySide(t, dir, []string{"lock", "a.jsonnet"}, []string{"lock", "b.jsonnet"})
	if lock, _ := os.ReadFile(filepath.Join(dir, "plugins.lock")); strings.Count(string(lock), "[[inputs]]") != 2 {
		t.Errorf("got\n%s", lock)
	}
}

func TestRunsTakeTurnsInAnOutputFolder(t *testing.T) {
	var source strings.Builder
	for i := range 500 {
		fmt.Fprintf(&source, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}}\n", i)
	}
	dir, args := t.TempDir(), []string{"render", "app", "--output-dir", "out"}
	testenv.Write(t, dir, map[string]string{"app/a.yaml": source.String()})
	sideBySide(t, dir, args, args, args)
	if written, _ := filepath.Glob(dir + "/out/app/*.yaml"); len(written) != 500 {
		t.Errorf("got %d files", len(written))
	}
}
