package controller_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/build/testenv"
)

func TestAKillANewLeaderAndARestartLoseNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// Once it is as wanted, the cluster has these ConfigMaps and no others.
	declare := func(from, to int) (converged func() error) {
		testenv.Write(t, l.site.dir, map[string]string{"open/main.jsonnet": fmt.Sprintf(
			"[{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'c%%02d' %% i}} for i in std.range(%d, %d)]", from, to)})
		want := ""
		for i := from; i <= to; i++ {
			want += fmt.Sprintf("configmap/c%02d\n", i)
		}
		return func() error {
			got, err := l.try("", "get", "configmaps", "-o", "name")
			if err == nil && got != want {
				err = errors.New("the cluster has " + got)
			}
			return err
		}
	}

	var leader atomic.Pointer[os.Process]
	killed := make(chan struct{})
	proxy, err := l.Proxy(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if r.IsWrite() && strings.HasSuffix(r.Path, "/configmaps/c09") {
			return // so that the apply cannot end
		}
		if forward(w); r.IsWrite() && strings.HasSuffix(r.Path, "/configmaps/c01") {
			_ = leader.Load().Kill() // it cannot have ended
			close(killed)
		}
	})
	check(err)
	t.Cleanup(proxy.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	check(proxy.WriteKubeconfig(kubeconfig))
	leader.Store(l.start(kubeconfig, "--leader-elect"))
	check(eventually(func() error { _, err := l.try("", "get", "lease", "bulkhead-controller"); return err }))

	declare(1, 9)
	l.kubectl("# YAML\n{apiVersion: jsonnet.io/v1beta1, kind: Konfiguration, metadata: {name: a}, spec: {interval: 1h, prune: true, path: '"+l.site.URL+"/open/'}}", "apply", "-f", "-")
	select {
	case <-killed:
	case <-time.After(2 * time.Minute):
		t.Fatal("the leader applied nothing")
	}

	// What the killed one wrote is no longer wanted, and must be found.
	converged := declare(5, 12)
	successor := l.start(l.Kubeconfig, "--leader-elect")
	check(l.await("default", "a", "ReconciliationSucceeded"))
	check(converged())

	// One with no election outlives the server, and its watches work again.
	check(successor.Signal(os.Interrupt))
	l.start(l.Kubeconfig)
	check(eventually(func() error {
		if holder, err := l.try("", "get", "lease", "bulkhead-controller", "-o", "jsonpath={.spec.holderIdentity}"); err != nil || holder != "" {
			return errors.Join(err, errors.New("the Lease is still held by "+holder))
		}
		return nil
	}))
	l.kubectl("", "delete", "configmap", "c06")
	check(eventually(converged))
	check(l.Restart(func() { converged = declare(6, 14) }))
	check(eventually(func() error {
		_, err := l.try("", "annotate", "konfiguration", "a", "reconcile.fluxcd.io/requestedAt=now")
		return err
	}))
	check(eventually(converged))
	l.kubectl("", "delete", "configmap", "c07")
	check(eventually(converged))
}
