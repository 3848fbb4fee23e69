package controller_test

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host/cli"
	"github.com/bulkhead/bulkhead/internal/program"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"bulkhead": func() { program.Main(cli.Commands()) }})
}

// lab is a real API server with the controller's manifests in it, and a site for sources.
type lab struct {
	*testcluster.Cluster
	t    *testing.T
	site *site
}

func newLab(t *testing.T) *lab {
	cluster, err := testcluster.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	l := &lab{cluster, t, newSite(t)}
	manifests, err := exec.Command("bulkhead", "controller", "manifests").Output()
	if err != nil {
		t.Fatal(err)
	}
	if said := l.kubectl(string(manifests)+fluxKinds(), "apply", "--server-side", "-f", "-"); strings.Contains(said, "Warning") {
		t.Error(said)
	}
	l.kubectl("", "wait", "--for", "condition=Established", "crd", "--all")
	return l
}

func (l *lab) try(input string, args ...string) (string, error) {
	cmd := exec.Command(l.Kubectl, append([]string{"--kubeconfig", l.Kubeconfig, "--cache-dir", filepath.Join(l.site.dir, "kubectl")}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", args, err, output)
	}
	return string(output), err
}

func (l *lab) kubectl(input string, args ...string) string {
	l.t.Helper()
	output, err := l.try(input, args...)
	if err != nil {
		l.t.Fatal(err)
	}
	return output
}

// start runs a controller until the test ends, and shows its log if that fails.
func (l *lab) start(kubeconfig string, flags ...string) *os.Process {
	var log bytes.Buffer
	cmd := exec.Command("bulkhead", append([]string{"controller", "run", "--allow-fetch", l.site.URL + "/open"}, flags...)...)
	cmd.Stderr = &log
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "BULKHEAD_CACHE_DIR="+testenv.CacheDir, "SOPS_AGE_KEY_FILE="+testenv.Root()+"/testdata/examples/platform.agekey")
	if err := cmd.Start(); err != nil {
		l.t.Fatal(err)
	}
	l.t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait() // a test may have killed it
		if leak := regexp.MustCompile(`.*(example-password|ZXhhbXBsZS1wYXNz|AGE-SECRET|panic|DATA RACE(?s:.{0,1000})).*`).Find(log.Bytes()); leak != nil {
			l.t.Errorf("the log has %s", leak)
		} else if l.t.Failed() {
			l.t.Logf("the controller's log ends:\n%s", log.Bytes()[max(0, log.Len()-1500):])
		}
	})
	return cmd.Process
}

// eventually returns the last error of try, if it never succeeds.
func eventually(try func() error) error {
	for start := time.Now(); ; time.Sleep(250 * time.Millisecond) {
		if err := try(); err == nil || time.Since(start) > 2*time.Minute {
			return err
		}
	}
}

// await waits until a Konfiguration's generation has been run, and its Ready condition, as
// "REASON: MESSAGE", matches a pattern.
func (l *lab) await(namespace, name, pattern string) error {
	const ready = `.status.conditions[?(@.type=="Ready")]`
	return eventually(func() error {
		got, err := l.try("", "get", "konfiguration", "-n", namespace, name, "-o",
			"jsonpath={.metadata.generation} {.status.observedGeneration} {"+ready+".reason}: {"+ready+".message}")
		if parts := strings.SplitN(got, " ", 3); err == nil && (parts[0] != parts[1] || !regexp.MustCompile("(?s)^(?:"+pattern+")").MatchString(parts[2])) {
			return errors.New("the Konfiguration " + name + " has " + got)
		}
		return err
	})
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
