package images

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestWhatIsAnImage(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for object, want := range map[string]string{
		"spec: {initContainers: [{name: a, image: busybox}], containers: [{name: b, image: 'Team/Web:1'}]}":                                                                     "Team/Web:1 busybox",
		"spec: {volumes: [{name: v, image: {reference: models/llm}}]}":                                                                                                          "models/llm",
		"spec: {image: 'quay.io/prometheus/prometheus:v3.0.0', version: 3.0.0}":                                                                                                 "quay.io/prometheus/prometheus:v3.0.0",
		"spec: {image: example.com/db, sidecar: {baseImage: team/side, tag: v1}}":                                                                                               "example.com/db team/side:v1",
		"spec: {driver: {repository: nvcr.io/nvidia, image: driver, version: '550'}}":                                                                                           "nvcr.io/nvidia/driver:550",
		"spec: {image: {registry: example.com, repository: a/b, tag: 1.2, pullPolicy: Always}}":                                                                                 "example.com/a/b:1.2",
		"spec: {images: {proxy: 'envoy:v1', other: {name: a/b, newTag: x}}, imageName: 'pg:16'}":                                                                                "a/b:x envoy:v1 pg:16",
		"args: ['--reloader=quay.io/a/b:edge', --helper-image, 'busybox:1', '--x=example.com/a:v1.2']":                                                                          "busybox:1 example.com/a:v1.2 quay.io/a/b:edge",
		"env: [{name: RELATED_IMAGE_DB, value: 'team/db:1'}, {name: A, value: example.com/a@" + digest + "}]":                                                                   "example.com/a@" + digest + " team/db:1",
		"env: [{name: KAFKA_IMAGES, value: \"3.8=example.com/k:a\\n3.9=example.com/k:b\"}]":                                                                                     "example.com/k:a example.com/k:b",
		"a: {image: 'example.com/a:one'}\nb: example.com/b:two\nc: other.example.com/role:worker":                                                                               "example.com/a:one example.com/b:two",
		"data: {queue-sidecar-image: 'a/queue:1', _example: 'image: a/example:1'}":                                                                                              "a/queue:1",
		"data: {c.yaml: \"# image: a/comment:1\\nhelper:\\n  image:\\n    repository: a/b\\n    tag: v1\"}":                                                                     "a/b:v1",
		`data: {c.json: '{"image": "a/json:1"}', c.ini: "[x]\nimage = a/ini:1\nport = 1"}`:                                                                                      "a/ini:1 a/json:1",
		"spec: {containers: [{name: a, image: auto}, {name: b, image: '${IMAGE}'}, {name: c, image: 'a.example/*'}, {name: d, image: REPLACE_ME}, {image: any}]}":               "",
		"a: [oci://ghcr.io/a/chart:1.0.0, 'https://example.com/a:1.0', 'ghcr.io/a/b:v1.*', 'ghcr.io/a/b:v1-${X}', 'node-role.kubernetes.io/a:NoSchedule']":                      "",
		"args: ['--image-service=images.svc:8080', '--image-gc=true', '--listen=0.0.0.0:80']\ndescription: 'as in docker.io/library/nginx:1.14'":                                "",
		"spec: {image: ubuntu, version: '22.04'}\nstatus: {image: 'a/b:1'}":                                                                                                     "",
		"env: [{name: RELATED_IMAGE_A, value: team/a}, {name: B_IMAGE_REPOSITORY, value: quay.io/b}, {name: B_IMAGE_TAG, value: '1'}, {name: PULL_IMAGE, value: 'true'}]":       "quay.io/b:1 team/a",
		"args: [--helper-image=busybox, --side-image, a/side, --side-image-tag=v2, --default-base-image=quay.io/a/base]":                                                        "a/side:v2 busybox",
		"a: {image: quay.io/a, imageTag: '1.2'}\nb: {imageRegistry: quay.io, image: 'team/e:1'}\nc: {image.repository: a/c, image.tag: x}":                                      "a/c:x quay.io/a:1.2 quay.io/team/e:1",
		"data: {a: \"image:\\n  repository: a/b\\n  tag: 1.10\", b: '<image>a/xml:1</image>'}\nurl: docker://quay.io/disks/fedora:40":                                           "a/b:1.10 a/xml:1 quay.io/disks/fedora:40",
		"a: {image: cdn.example.com/img/hero.jpg}\nb: {image: 'example.com/yours:TAG'}\nmessage: use quay.io/a/b:1.0":                                                           "",
		"steps: [{image: 'eclipse-temurin:17'}, {image: 'amazonlinux:2023'}, {image: alpine/git}]\nenv: [{name: JDK_IMAGE, value: 'temurin-jdk:21'}]":                           "alpine/git amazonlinux:2023 eclipse-temurin:17 temurin-jdk:21",
		"a: {image: {repository: quay.io/a/dated, tag: 20240101}}\nb: {image: {repository: quay.io/a, name: web, tag: v1}}\nc: {image: {repository: a/b, name: main, tag: v1}}": "a/b:v1 quay.io/a/dated:20240101 quay.io/a/web:v1",
		"env: [{name: PRELOAD_IMAGES, value: 'a/b:1.0, a/c:1.0'}, {name: REG, value: quay.io/a}]\nargs: ['--side-image=$(REG)/side:1.0']":                                       "a/b:1.0 a/c:1.0 quay.io/a/side:1.0",
		"data: {SIDECAR_IMAGE: quay.io/a/untagged, LOGO_IMAGE: example.com/logo}":                                                                                               "quay.io/a/untagged",
		"kind: Secret\nstringData: {image: 'a/b:1'}":                                                                                                                            "",
	} {
		encoded, err := yaml.YAMLToJSON([]byte(object))
		if err != nil {
			t.Fatal(object, err)
		}
		var f Finder
		var got []string
		f.Add(encoded)
		for _, image := range f.Images() {
			got = append(got, image.Reference)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s\ngot  %s\nwant %s", object, got, want)
		}
	}
}
