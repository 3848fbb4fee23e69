package controller_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bulkhead/bulkhead/build/testenv"
)

// TestScripts runs each script in a namespace of its name, $NS, which is its kubeconfig's.
// Its files are served at $SITE. One controller serves all Konfigurations that have no
// label shard.
func TestScripts(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.start(l.Kubeconfig, "--watch-label-selector", "!shard", "--no-kubeconfigs", "--allow-fetch", "oci://"+l.site.host()+"/open", "--max-source-size", "1MiB", "--plugin-memory", "256MiB")
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join(testenv.Root(), "testdata", "scripts", "controller"), RequireExplicitExec: true, Setup: l.setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// konfigure NAME FIELDS applies a Konfiguration with those fields of its spec.
			"konfigure": func(ts *testscript.TestScript, _ bool, args []string) {
				fields := os.Expand(strings.Join(args[1:], ", "), ts.Getenv)
				for _, field := range []string{"interval: 1h", "prune: true"} {
					if name, _, _ := strings.Cut(field, " "); !strings.Contains(fields, name) {
						fields += ", " + field
					}
				}
				l.apply(ts, "apiVersion: jsonnet.io/v1beta1, kind: Konfiguration, metadata: {name: "+args[0]+", labels: {"+ts.Getenv("LABELS")+"}}, spec: {"+fields+"}")
			},
			// await NAME PATTERN is [lab.await].
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(l.await(ts.Getenv("NS"), args[0], args[1]))
			},
			// see PATTERN ARGS runs `kubectl get ARGS` until its output matches.
			"see": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(eventually(func() error {
					got, _ := l.try("", append([]string{"get", "-n", ts.Getenv("NS")}, args[1:]...)...) // a pattern may be an error
					if !regexp.MustCompile(args[0]).MatchString(got) {
						return errors.New("got " + got)
					}
					return nil
				}))
			},
			// publish KIND.VERSION NAME DIR REVISION does what source-controller would, and sets $DIGEST.
			"publish": l.publish,
			// push DIR REFERENCE publishes an OCI artifact.
			"push": func(ts *testscript.TestScript, _ bool, args []string) {
				archive, err := pack(ts.MkAbs(args[0]))
				ts.Check(errors.Join(err, push(archive, args[1])))
			},
			// get URL prints a page, once its server is up.
			"get": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(eventually(func() error {
					response, err := http.Get(args[0])
					if err != nil {
						return err
					}
					defer response.Body.Close()
					_, err = io.Copy(ts.Stdout(), response.Body)
					return err
				}))
			},
			"pause": func(ts *testscript.TestScript, _ bool, args []string) {
				d, err := time.ParseDuration(args[0])
				ts.Check(err)
				time.Sleep(d)
			},
		},
	})
}

func (l *lab) setUp(env *testscript.Env) error {
	namespace, kubeconfig := strings.TrimPrefix(filepath.Base(env.WorkDir), "script-"), filepath.Join(env.WorkDir, ".kubeconfig")
	own, rest, _ := strings.Cut(env.Getenv("PATH"), string(os.PathListSeparator))
	env.Vars = append(append(env.Vars, testenv.Variables()...), "NS="+namespace, "SITE="+l.site.URL+"/open/"+namespace, "HOST="+l.site.host(),
		"KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+filepath.Join(l.site.dir, "kubectl"),
		"METRICS="+freeAddress(l.t), "HEALTH="+freeAddress(l.t),
		"PATH="+strings.Join([]string{own, filepath.Dir(l.Kubectl), rest}, string(os.PathListSeparator)))
	written, readErr := os.ReadFile(l.Kubeconfig)
	_, err := l.try("", "create", "namespace", namespace)
	written = []byte(strings.Replace(string(written), "- context:\n", "- context:\n    namespace: "+namespace+"\n", 1))
	return errors.Join(readErr, err, os.WriteFile(kubeconfig, written, 0o600), os.Symlink(env.WorkDir, filepath.Join(l.site.dir, "open", namespace)))
}

func (l *lab) apply(ts *testscript.TestScript, fields string) {
	_, err := l.try("# YAML\n{"+fields+"}", "apply", "-n", ts.Getenv("NS"), "--server-side", "--force-conflicts", "-f", "-")
	ts.Check(err)
}

func (l *lab) publish(ts *testscript.TestScript, _ bool, args []string) {
	archive, err := pack(ts.MkAbs(args[2]))
	name := fmt.Sprintf("%x.tar.gz", sha256.Sum256(archive))
	ts.Check(errors.Join(err, os.WriteFile(filepath.Join(l.site.dir, name), archive, 0o644), os.WriteFile(ts.MkAbs("last.tar.gz"), archive, 0o644)))
	ts.Setenv("DIGEST", "sha256:"+strings.TrimSuffix(name, ".tar.gz"))
	kind, version, _ := strings.Cut(args[0], ".")
	l.apply(ts, fmt.Sprintf("apiVersion: source.toolkit.fluxcd.io/%s, kind: %s, metadata: {name: %s}, status: {artifact: {url: %q, revision: %q, digest: %q}}",
		version, kind, args[1], l.site.URL+"/"+name, args[3], ts.Getenv("DIGEST")))
}
