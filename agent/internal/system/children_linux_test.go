package system

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"
)

func TestACancelEndsAllThatAProgramHasStarted(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_ = Await(ctx, time.Minute, func() error { _, err := os.Stat(dir + "/started"); return err }) // the test fails either way
		cancel()
	}()
	_, _ = Host.Run(ctx, "sh", "-c", `sleep 600 & echo $! >$0/pid; touch $0/started; wait`, dir) // it is killed
	if err := Await(t.Context(), 10*time.Second, func() error {
		if state := Read("/proc/" + Read(dir+"/pid") + "/stat"); state != "" && !strings.Contains(state, ") Z ") {
			return os.ErrExist
		}
		return nil
	}); err != nil {
		t.Error("the child's child still runs")
	}
}

func TestTheLockOutlivesTheRunWhileItsProgramsRun(t *testing.T) {
	dir := t.TempDir()
	if _, err := AwaitChildren(dir + "/lock"); err != nil {
		t.Fatal(err)
	} else if _, err := Host.Run(t.Context(), "sh", "-c", `(sleep 1; touch $0/ended) >/dev/null 2>&1 &`, dir); err != nil {
		t.Fatal(err)
	} else if err := childLock.Swap(nil).Close(); err != nil { // as a kill does
		t.Fatal(err)
	}
	release, err := AwaitChildren(dir + "/lock")
	if err != nil || !Exists(dir+"/ended") {
		t.Fatalf("it did not wait (%v)", err)
	}
	release()
}

func TestAnErrorQuotesNoSecret(t *testing.T) {
	_, err := Host.Run(t.Context(), "sh", "-c", "echo abcdef.0123456789secret --certificate-key secret https://me:secret@example.com/a; exit 1")
	if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), "abcdef.*** --certificate-key *** https://***@example.com/a") {
		t.Errorf("got %v", err)
	}
}
