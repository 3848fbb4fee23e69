package cli_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/tools"
)

// native runs git, helm or kustomize in a folder of the shop's.
func (s *shop) native(dir, command string) string {
	s.t.Helper()
	words := strings.Fields(command)
	if words[0] != "git" {
		var err error
		if words[0], err = tools.Path(s.t.Context(), words[0]); err != nil {
			s.t.Fatal(err)
		}
	}
	var stderr bytes.Buffer
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Stderr = filepath.Join(s.dir, dir), &stderr
	cmd.Env = append(s.environment(), "HOME="+s.dir, "XDG_CONFIG_HOME=", "XDG_CACHE_HOME=")
	output, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}\n"
}

// commit writes pairs of a name and contents to a repository, and moves its tag v1.
func (s *shop) commit(repository string, pairs ...string) {
	s.t.Helper()
	// The stand-in for ssh runs the remote command here, in the shop's folder.
	s.write("gitconfig", fmt.Sprintf("[user]\nname = a\nemail = a@example.com\n[ssh]\nvariant = simple\n[core]\nsshCommand = \"sh -c 'cd %s && eval $2' ssh\"\n", s.dir))
	for i := 0; i < len(pairs); i += 2 {
		s.write(filepath.Join("git", repository, pairs[i]), pairs[i+1])
	}
	for _, command := range []string{"init -q -b main", "add -A", "commit -q -m a", "tag -f v1"} {
		s.native(filepath.Join("git", repository), "git "+command)
	}
}

// offline runs a command that must not ask the server for anything.
func (s *shop) offline(run func(string, ...string) string, command string, wants ...string) string {
	s.t.Helper()
	before := s.requests.Load()
	output := run(command, wants...)
	if s.requests.Load() != before {
		s.t.Errorf("bulkhead %s used the network", command)
	}
	return output
}

// lockAndRender returns what a render prints, with no network, after a lock and
// again after a pull into an empty store.
func (s *shop) lockAndRender(target string) string {
	s.t.Helper()
	s.succeeds("lock " + target)
	first := s.offline(s.succeeds, "render "+target)
	s.succeeds("lock "+target, "unchanged")
	s.offline(s.succeeds, "lock --check --offline "+target)
	s.succeeds("lock --check " + target)
	s.succeeds("cache clear --renders --downloads")
	s.offline(s.fails, "render "+target, "it has not been downloaded", "hint: run `bulkhead pull")
	s.succeeds("pull "+target, "downloaded")
	if again := s.offline(s.succeeds, "render "+target+" --no-cache"); again != first {
		s.t.Errorf("after a pull:\n%s\nbefore:\n%s", again, first)
	}
	return first
}

func TestRemoteBasesEqualKustomizes(t *testing.T) {
	s := newShop(t)
	web := "http://" + s.host
	s.write("site/file.yaml", configMap("file"))
	s.write("site/install", configMap("plain"))
	s.write("site/patch.yaml", "- {op: add, path: /data, value: {patched: 'yes'}}")
	s.commit("lib", "kustomization.yaml", "resources: [a.yaml]", "a.yaml", configMap("lib"), "part/kustomization.yaml", "{kind: Component, apiVersion: kustomize.config.k8s.io/v1alpha1, nameSuffix: -part}")
	s.commit("base.git", "app/kustomization.yaml", "resources: [../real, ../lib, "+web+"/site/file.yaml]", "app/b.yaml", "-> ../real/a.yaml",
		"real/kustomization.yaml", "resources: [a.yaml]", "real/a.yaml", configMap("first"), "stray", "-> /etc/passwd")
	s.native("git/base.git", "git submodule -q add "+web+"/git/lib lib")
	s.commit("base.git", ".gitmodules", "[submodule \"lib\"]\npath = lib\nurl = ../lib\n")
	first := s.native("git/base.git", "git rev-parse HEAD")
	s.native("git/base.git", "git tag -a -m a annotated")
	s.commit("base.git", "real/a.yaml", configMap("second"))

	for _, resources := range []string{
		"'" + web + "/git/base.git//app?ref=v1', " + web + "/site/install",
		"'" + web + "/git/base.git/app?version=annotated&timeout=90'",
		"'" + web + "/git/base.git//real?submodules=false&ref=" + first + "', " + web + "/git/lib",
		"'git@example.com:git/base.git//app?ref=main'",
		"'ssh://git@example.com" + s.dir + "/git/lib//'",
	} {
		s.write("project/app/kustomization.yaml", "resources: ["+resources+"]\ncomponents: ["+web+"/git/lib//part]\n"+
			"patches: [{path: "+web+"/site/patch.yaml, target: {kind: ConfigMap}}]\nbuildMetadata: [originAnnotations]")
		s.offline(s.fails, "render app", "it is not pinned", "hint: run `bulkhead lock app`")
		if got, want := s.lockAndRender("app"), s.native("project", "kustomize build app"); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", resources, got, want)
		}
	}
	if lock := s.read("project/app/plugins.lock"); strings.Count(lock, "[[inputs]]") != 3 {
		t.Errorf("the lock file keeps what is no longer used:\n%s", lock)
	}
}

func TestWhatChangedUpstreamIsRefused(t *testing.T) {
	s := newShop(t)
	repository, file := "http://"+s.host+"/git/base", "http://"+s.host+"/site/a.yaml"
	s.write("site/a.yaml", configMap("old-file"))
	s.commit("base", "kustomization.yaml", "resources: [a.yaml]", "a.yaml", configMap("old-base"))
	s.write("project/kustomization.yaml", "resources: ['"+repository+"?ref=v1', "+file+"]")
	s.succeeds("lock")
	locked := s.read("project/plugins.lock")

	s.write("site/a.yaml", configMap("new-file"))
	s.commit("base", "a.yaml", configMap("new-base"))
	s.offline(s.succeeds, "render", "old-file", "old-base")
	s.fails("lock --check", "the source has changed", "lock --update "+repository+"`", "lock --update "+file+"`")
	s.succeeds("cache clear --renders --downloads")
	s.fails("pull", "downloaded  "+repository, file+": the source has changed")
	s.fails("lock", "the source has changed")
	s.fails("render --allow-fetch "+file, "the source has changed")
	if s.read("project/plugins.lock") != locked {
		t.Error("the lock file changed")
	}
	s.succeeds("lock --update "+file, "updated     "+file, "unchanged   "+repository)
	s.offline(s.succeeds, "render", "new-file", "old-base")

	// Once the pinned commit is gone, the tag's new one does not stand in for it.
	s.native("git/base", "git checkout -q --orphan other")
	s.commit("base")
	for _, command := range []string{"branch -D main", "reflog expire --expire=now --all", "gc -q --prune=now"} {
		s.native("git/base", "git "+command)
	}
	s.succeeds("cache clear --renders --downloads")
	s.fails("pull", repository+" v1: the source has changed")
}

func TestAManifestMustGrantEveryPlace(t *testing.T) {
	s := newShop(t)
	web := "http://" + s.host
	s.commit("lib", "a.yaml", configMap("lib"))
	s.commit("base", "kustomization.yaml", "resources: [lib/a.yaml]")
	s.native("git/base", "git submodule -q add "+web+"/git/lib lib")
	s.commit("base")
	s.fail("/moved/", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, strings.Replace(r.URL.String(), "/moved/", "/git/", 1), http.StatusMovedPermanently)
	})
	s.write("project/kustomization.yaml", "resources: ["+web+"/moved/base//]")
	grant := func(line string) {
		s.write("project/plugins.toml", "version = 1\n[[pipelines.p.steps]]\nuse = 'kustomize'\n"+line)
	}
	// Each refusal gives the line that gets past it.
	var lines []string
	for _, place := range []string{"/moved/base", "/git/base", "/git/lib"} {
		grant(strings.Join(lines[max(0, len(lines)-1):], ""))
		_, line, _ := strings.Cut(s.fails("lock", web+place, "is not granted"), "and run `bulkhead lock`:\n  ")
		lines = append(lines, line)
	}
	grant(lines[2])
	if printed := s.lockAndRender("."); !strings.Contains(printed, "name: lib") {
		t.Errorf("got %s", printed)
	}
	// The pin does not grant where it led.
	grant(lines[0])
	s.offline(s.fails, "render", web+"/git/base", "is not granted")

	// Nor does a repository on this machine come with a kustomization.
	s.write("project/local/kustomization.yaml", "resources: ['file://"+s.dir+"/git/base//?submodules=false']")
	s.fails("lock local", "is not granted\nhint: run `bulkhead lock local --allow-fetch file://")
}

func TestChartsFromRepositoriesAndRegistries(t *testing.T) {
	s := newShop(t)
	for _, version := range []string{"1.0.0", "1.1.0+build", "2.0.0", "3.0.0-rc.1"} {
		s.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: "+version+"}")
		s.write("web/values.yaml", "name: web")
		s.write("web/values-prod.yaml", "name: prod")
		s.write("web/templates/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Values.name }}-{{ .Release.Name }}}, data: {version: {{ .Chart.Version }}}}")
		s.native("", "helm package web -d site/charts")
		s.native("", "helm push --plain-http --username me --password "+registryPassword+" site/charts/web-"+version+".tgz oci://"+s.host+"/charts")
	}
	s.native("", "helm repo index site/charts")
	public, private, registry := "http://"+s.host+"/site/charts", "http://"+s.host+"/private/site/charts", "oci://"+s.host+"/charts"

	s.write("project/app/kustomization.yaml", fmt.Sprintf(`helmCharts:
- {name: web, releaseName: a, repo: %q, version: 1.0.0, valuesFile: charts/web-1.0.0/web/values-prod.yaml}
- {name: web, releaseName: b, repo: %[1]q, valuesInline: {name: inline}}`, public))
	got := s.lockAndRender("app")
	helm, _ := tools.Path(t.Context(), "helm") // it has run
	if want := s.native("project", "kustomize build --enable-helm --helm-command "+helm+" app"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}

	s.write("project/umbrella/Chart.yaml", fmt.Sprintf("{apiVersion: v2, name: umbrella, version: 1.0.0, dependencies: [{name: web, version: '*', repository: %q}]}", registry))
	s.write("project/umbrella/Chart.lock", fmt.Sprintf("dependencies: [{name: web, version: 1.0.0, repository: %q}]", registry))
	s.write("project/umbrella/values.schema.json", `{"$ref": "`+public+`/schema.json"}`)
	s.write("site/charts/schema.json", `{"properties": {"size": {"type": "string"}}}`)
	manifest := "version = 1\n"
	for i, config := range []string{
		"chart = 'web', repo = '" + private + "', version = '1.x'", "chart = '" + registry + "/web', version = '^1.1'", "chart = '" + registry + "/web:3.0.0-rc.1'",
		"chart = 'web', repo = '" + registry + "'", "chart = '" + public + "/web-1.0.0.tgz'", "chart = 'umbrella', values.size = 'one'",
	} {
		manifest += fmt.Sprintf("[[pipelines.p.steps]]\nuse = 'helm'\nfetch = [%q, %q, %q]\nconfig = {releaseName = 'r%d', %s}\n", public, private, registry, i, config)
	}
	s.write("project/plugins.toml", manifest)
	s.fails("lock", "401 Unauthorized", "hint: add a login for 127.0.0.1 to ~/.netrc")
	s.write("netrc/in-a-folder", "")
	s.fails("lock", "netrc: is a directory", "hint: mend that file")
	s.write("netrc", "\ufeffmachine 127.0.0.1\r\nlogin me password "+registryPassword+"\r\nmachine")
	var versions []string
	for line := range strings.Lines(s.lockAndRender(".")) {
		if version, ok := strings.CutPrefix(strings.TrimSpace(line), "version: "); ok {
			versions = append(versions, version)
		}
	}
	if got, want := strings.Join(versions, " "), "1.1.0+build 1.1.0+build 3.0.0-rc.1 2.0.0 1.0.0 1.0.0"; got != want {
		t.Errorf("got the versions %s, want %s", got, want)
	}
	s.write("project/plugins.toml", strings.Replace(manifest, "'one'", "1", 1))
	s.offline(s.fails, "render", "at '/size': got number, want string")
	s.write("project/plugins.toml", strings.Replace(manifest, "1.x", "9.x", 1))
	s.fails("lock", "no version of the chart is 9.x", "the latest are 3.0.0-rc.1, 2.0.0")

	s.write("project/plugins.toml", manifest)
	s.write("site/charts/web-1.1.0+build.tgz", s.read("site/charts/web-2.0.0.tgz"))
	s.succeeds("cache clear --renders --downloads")
	s.fails("pull", private+" web 1.x: the source has changed")
	s.fails("lock --update-all", "does not have the digest that index.yaml gives it")
}

func TestJsonnetByURL(t *testing.T) {
	s := newShop(t)
	site := "http://" + s.host + "/site"
	s.write("site/app/main.jsonnet", "(import 'k.libsonnet')((import '../name.json') + importstr 'suffix')")
	s.write("site/name.json", `"remote"`)
	s.write("site/app/suffix", "-one")
	s.write("site/lib/k.libsonnet", "function(name) { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: name } }")
	s.write("project/plugins.toml", fmt.Sprintf("version = 1\n[[pipelines.p.steps]]\nuse = 'jsonnet'\nfetch = [%q]\n"+
		"config = {path = '%[1]s/app/', jsonnetURLs = ['%[1]s/none', '%[1]s/lib/']}", site))
	want := s.lockAndRender(".")
	if !strings.Contains(want, "name: remote-one") {
		t.Errorf("got %s", want)
	}
	// A file that appears earlier in the search changes nothing, until that is asked for.
	s.write("site/none/k.libsonnet", "function(name) []")
	if got := s.offline(s.succeeds, "render"); got != want {
		t.Errorf("got %s", got)
	}
	s.fails("lock --check", "pinned  no such file")

	// Two programs and a manifest share one lock file.
	s.write("project/a.jsonnet", "(import '"+site+"/lib/k.libsonnet')(std.extVar('name'))")
	s.write("project/b.jsonnet", "(import '"+site+"/lib/k.libsonnet')(importstr '"+site+"/b')")
	s.write("site/b", "b")
	s.succeeds("render b.jsonnet --allow-fetch "+site, "name: b", "warning: "+site+"/b is not pinned")
	s.offline(s.fails, "render b.jsonnet", "it is not pinned")
	s.succeeds("lock b.jsonnet")
	s.succeeds("lock a.jsonnet -V name=a")
	s.offline(s.succeeds, "render b.jsonnet", "name: b")
	s.offline(s.succeeds, "render", "name: remote-one")
}

func TestARemoteChartIsATarget(t *testing.T) {
	s, other := newShop(t), newShop(t)
	for _, version := range []string{"1.0.0", "2.0.0"} {
		s.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: "+version+"}")
		s.write("web/templates/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {is: '{{ .Chart.Version }} {{ .Release.Namespace }} {{ .Values.a }}'}}")
		s.native("", "helm package web -d site/charts")
		s.native("", "helm push --plain-http --username me --password "+registryPassword+" site/charts/web-"+version+".tgz oci://"+s.host+"/charts")
	}
	s.native("", "helm repo index site/charts")
	s.write("outside.yaml", "a: outside")
	repository := "http://" + s.host + "/site/charts"
	for command, want := range map[string]string{
		"web --repo " + repository + " --set a=1":                    "2.0.0 default 1",
		"web --repo " + repository + " --version 1.x -n shop":        "1.0.0 shop",
		"oci://" + s.host + "/charts/web --version 1.0.0":            "1.0.0 default",
		"oci://" + s.host + "/charts/web:2.0.0 --release-name named": "name: named",
		repository + "/web-1.0.0.tgz -f ../outside.yaml":             "1.0.0 default outside",
		"../site/charts/web-2.0.0.tgz --set-string a=007":            "2.0.0 default 007",
	} {
		s.succeeds("render "+command, want)
	}
	s.write("project/a.yaml", configMap("a"))
	s.fails("render a.yaml --set a=1", "chart")

	// An index may lead to another host, if it gives a digest. No login goes along.
	other.write("site/web-2.0.0.tgz", s.read("site/charts/web-2.0.0.tgz"))
	other.fail("/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("a login has reached the other host")
		}
		http.FileServer(http.Dir(other.dir)).ServeHTTP(w, r)
	})
	s.write("netrc", "machine 127.0.0.1 login me password "+registryPassword)
	s.native("", "helm repo index site/charts --url http://"+other.host+"/site")
	s.succeeds("render web --repo http://"+s.host+"/private/site/charts", "2.0.0")
	s.write("site/charts/index.yaml", strings.ReplaceAll(s.read("site/charts/index.yaml"), "digest:", "other:"))
	s.fails("render web --repo "+repository, other.host, "not granted")
}
