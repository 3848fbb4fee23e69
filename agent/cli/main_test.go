package cli_test

import (
	"crypto/elliptic"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	agent "github.com/bulkhead/bulkhead/agent/cli"
	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/build/testenv"
	host "github.com/bulkhead/bulkhead/host/cli"
	"github.com/bulkhead/bulkhead/internal/program"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"bulkhead": func() { program.Main(append(host.Commands(), agent.Commands()...)) }})
}

// TestScripts runs what needs no node; build/lab has the rest. Each script has the key
// pairs ops and stranger, facts.json, a cluster's certificate in $CA, an API server, and
// the download sites and a registry at $SITE. Its commands:
//
//	expand FILE...        fills in the variables
//	plugin PACKAGE FILE   builds a module
//	site COMMAND          see [site.command]
func TestScripts(t *testing.T) { testscript.Run(t, scriptParams(t, "node")) }

func scriptParams(t *testing.T, dir string) testscript.Params {
	cluster, err := testcluster.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	withCertificate := httptest.NewTLSServer(nil)
	withCertificate.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: withCertificate.Certificate().Raw})

	return testscript.Params{
		Dir:                 filepath.Join(testenv.Root(), "testdata", "scripts", dir),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) (err error) {
			s := newSite(t)
			env.Values[siteKey] = s
			own, rest, _ := strings.Cut(env.Getenv("PATH"), string(os.PathListSeparator))
			env.Vars = append(append(env.Vars, testenv.Variables()...), "SITE="+s.host, "CA="+base64.StdEncoding.EncodeToString(ca),
				"KUBECONFIG="+cluster.Kubeconfig, "KUBECACHEDIR="+env.WorkDir+"/.kubecache",
				"PATH="+strings.Join([]string{own, filepath.Dir(cluster.Kubectl), rest}, string(os.PathListSeparator)))
			files := map[string]string{"facts.json": `{"hostname": "Worker-1", "architecture": "arm64", "kernel": "6.1.0", "os": "debian 12", "pci": ["10de:20b0"]}`}
			for _, name := range []string{"ops", "stranger"} {
				private, public, failure := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.SkipPassword)
				files[name+".key"], files[name+".pub"], err = string(private), string(public), errors.Join(err, failure)
			}
			testenv.Write(t, env.WorkDir, files)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"expand": func(ts *testscript.TestScript, _ bool, names []string) {
				fill := strings.NewReplacer("$CA", ts.Getenv("CA"), "$SITE", ts.Getenv("SITE"))
				for _, name := range names {
					ts.Check(os.WriteFile(ts.MkAbs(name), []byte(fill.Replace(ts.ReadFile(name))), 0o644))
				}
			},
			"plugin": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[1]), testenv.Plugin(t, args[0]), 0o644))
			},
			"site": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Value(siteKey).(*site).command(ts, args)
			},
		},
	}
}
