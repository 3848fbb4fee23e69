package cli_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// obeys runs a command that fails, then the command in its hint as a shell would, and then the first again.
func (s *shop) obeys(command string) {
	s.t.Helper()
	printed := s.fails(command)
	shown := regexp.MustCompile("(?m)^hint: [^`\n]*`(bulkhead [^`]+)`").FindStringSubmatch(printed)
	if shown == nil {
		s.t.Fatalf("bulkhead %s shows no command:\n%s", command, printed)
	}
	cmd := exec.Command("sh", "-c", shown[1])
	cmd.Dir, cmd.Env = filepath.Join(s.dir, "project"), s.environment()
	if output, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%s\n%s: %v\n%s", printed, shown[1], err, output)
	}
	s.succeeds(command)
}

func TestTheHintsForLockAndPullFixTheirErrors(t *testing.T) {
	s := newShop(t)
	tag, _, _ := s.publish()
	site := "http://" + s.host + "/site/"
	manifest := "version = 1\nvars = { name = {} }\npipelines.p.steps = [{ use = 'a', role = 'generate', config.do = ['add ${vars.name}'] }]\n[plugins]\n" + source("a", tag) + "\n"
	for name, contents := range map[string]string{
		"site/base.yaml":                  "{apiVersion: v1, kind: ConfigMap, metadata: {name: base}}",
		"site/lib.libsonnet":              "function(name) {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: name}}",
		"project/it's/kustomization.yaml": "resources: [" + site + "base.yaml]",
		"project/j/main.jsonnet":          "function(on) if on && std.extVar('name') != '' then (import '" + site + "lib.libsonnet')(std.extVar('name'))",
		"project/m/plugins.toml":          manifest + source("b", site+"first.wasm"),
	} {
		s.write(name, contents)
	}
	renders := []string{"render it's", "render j/main.jsonnet -V name=a --tla-code on=true", "render m --var name=made"}
	for _, command := range renders {
		s.obeys(command)
	}
	for _, command := range renders {
		s.succeeds("cache clear --renders --downloads")
		s.obeys(command)
	}

	// What is pinned changes, and then is no longer used.
	s.write("site/base.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}")
	s.obeys("lock it's --check")
	s.succeeds("plugin push ../site/second.wasm " + tag)
	s.obeys("lock m --var name=made --check")
	s.write("project/it's/kustomization.yaml", "configMapGenerator: [{name: a}]")
	s.obeys("lock it's --check")
	s.write("project/m/plugins.toml", manifest)
	s.obeys("lock m --var name=made --check")

	s.write("project/j/plugins.lock", "version = 1")
	if printed := s.fails("render j/main.jsonnet -V name=a --tla-code on=true -V dbPassword=hunter2", "--ext-str dbPassword "); strings.Contains(printed, "hunter2") {
		t.Error(printed)
	}
}
