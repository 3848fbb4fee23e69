package cli_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
)

// pushArtifact pushes one file as `flux push artifact` would.
func (s *shop) pushArtifact(reference, contents string) {
	image, err := crane.Image(map[string][]byte{"a.yaml": []byte(contents)})
	if err == nil {
		err = crane.Push(image, s.host+"/"+reference, crane.WithAuth(&authn.Basic{Username: "me", Password: registryPassword}))
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

func TestTheSourcesOfDeliveryObjects(t *testing.T) {
	s := newShop(t)
	for _, version := range []string{"1.0.0", "1.1.0"} {
		s.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: "+version+"}")
		s.write("web/templates/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {chart: v{{ .Chart.Version }}}}")
		s.native("", "helm package web -d site/charts")
		s.native("", "helm push --plain-http --username me --password "+registryPassword+" site/charts/web-"+version+".tgz oci://"+s.host+"/charts")
		s.pushArtifact("manifests:"+version, configMap("artifact-"+version))
		s.commit("apps", "a.yaml", configMap("git-"+version))
		s.native("git/apps", "git tag v"+version)
	}
	s.native("", "helm repo index site/charts")
	objects := strings.ReplaceAll(`apiVersion: v1
kind: List
items:
- {apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: s}, spec: {url: "http://HOST/site/charts"}}
- {apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: chart}, spec: {url: "oci://HOST/charts/web", ref: {tag: 1.0.0}}}
- {apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: s}, spec: {url: "oci://HOST/manifests", ref: {semver: 1.x}}}
- {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: s}, spec: {url: "http://HOST/git/apps", ref: {semver: ~1.0}}}
- {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: indexed}, spec: {chart: {spec: {chart: web, version: 1.0.0, sourceRef: {kind: HelmRepository, name: s}}}}}
- {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: referred}, spec: {chartRef: {kind: OCIRepository, name: chart}}}
- {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: oci}, spec: {sourceRef: {kind: OCIRepository, name: s}}}
- {apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: git}, spec: {sourceRef: {kind: GitRepository, name: s}}}
- {apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: argo}, spec: {source: {repoURL: HOST/charts, chart: web, targetRevision: 1.0.0}}}
`, "HOST", s.host)
	if err := os.Remove(s.dir + "/project/.git"); err != nil {
		t.Fatal(err)
	}
	s.write("project/root/objects.yaml", objects)
	for _, command := range []string{"init -q -b main", "add -A", "commit -q -m a"} {
		s.native("project", "git "+command)
	}

	// A bump is reviewed with no lock file. Without a grant, nothing is asked, and no object seems to go.
	s.write("project/root/objects.yaml", strings.ReplaceAll(objects, "1.0.0", "1.1.0"))
	if output := s.offline(s.fails, "diff --base main root", "gaps: 5", "--allow-fetch"); strings.Contains(output, "delete") {
		t.Error(output)
	}
	grants := " --allow-fetch http://" + s.host + " --allow-fetch oci://" + s.host
	if output := s.fails("diff --base main root"+grants, "6 to update", "Application argo: ConfigMap argo\n", "+  chart: v1.1.0"); strings.Contains(output, "gaps") {
		t.Error(output)
	}

	// What is locked needs no network. A policy holds all the same.
	s.succeeds("lock root --follow")
	s.offline(s.succeeds, "render root --follow --fail-on-gap", "name: artifact-1.1.0", "name: git-1.0.0")
	s.pushArtifact("manifests:1.2.0", configMap("later"))
	s.succeeds("cache clear --downloads --renders")
	s.succeeds("pull root --follow")
	s.offline(s.succeeds, "render root --follow --fail-on-gap", "name: artifact-1.1.0")
	s.write("policy.toml", fmt.Sprintf("version = 1\nallow.fetch = ['http://%s/git']", s.host))
	if output := s.offline(s.succeeds, "render root --follow --policy ../policy.toml", "name: git-1.0.0", "is not granted"); strings.Contains(output, "artifact-") || strings.Contains(output, "chart: v") {
		t.Error(output)
	}
}
