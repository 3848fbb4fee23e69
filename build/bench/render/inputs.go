package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// app is four objects, tied together by name references.
const app = `apiVersion: v1
kind: ServiceAccount
metadata:
  name: NAME
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
data:
  LOG_LEVEL: info
---
apiVersion: v1
kind: Service
metadata:
  name: NAME
spec:
  selector:
    app: NAME
  ports:
  - port: 80
    targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
spec:
  selector:
    matchLabels:
      app: NAME
  template:
    metadata:
      labels:
        app: NAME
    spec:
      serviceAccountName: NAME
      containers:
      - name: main
        image: registry.example/app:1.0
        envFrom:
        - configMapRef:
            name: NAME
      volumes:
      - name: settings
        configMap:
          name: NAME
---
`

const renaming = `resources: [objects.yaml]
namePrefix: prod-
namespace: prod
images:
- name: registry.example/app
  newTag: "2.0"
`

const patching = `resources: [objects.yaml]
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: app-0
    spec:
      template:
        spec:
          containers:
          - name: main
            resources:
              limits:
                memory: 1Gi
`

const dashboards = `
local panel(app, n) = {
  id: n,
  title: '%s: panel %d' % [app, n],
  gridPos: { x: n % 2 * 12, y: std.floor(n / 2) * 8, w: 12, h: 8 },
  targets: [{ expr: 'sum by (pod) (rate(requests_total{app="%(app)s", code=~"%(code)d.."}[5m]))' % { app: app, code: code } } for code in [2, 4, 5]],
};
local dashboard(app) = std.foldl(function(d, n) d { panels+: [panel(app, n)] }, std.range(1, 20), { title: app, panels: [] });
[
  {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'app-%d' % n },
    data: { 'dashboard.json': std.manifestJsonEx(dashboard($.metadata.name), '  ') },
  }
  for n in std.range(1, 40)
]
`

func apps(n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(app, "NAME", fmt.Sprint("app-", i)))
	}
	return text.String()
}

// definitions returns CRDs of some 400 KB each, which is what makes real projects large.
func definitions(n int) string {
	var text strings.Builder
	var fields func(indent string, depth int)
	fields = func(indent string, depth int) {
		fmt.Fprintf(&text, "%sdescription: |-\n%[1]s  Says how this part of the workload behaves.\n%[1]s  It is optional, and has a default.\n", indent)
		if depth == 0 {
			fmt.Fprintf(&text, "%stype: string\n", indent)
			return
		}
		fmt.Fprintf(&text, "%stype: object\n%[1]sproperties:\n", indent)
		for i := range 6 {
			fmt.Fprintf(&text, "%s  field%d:\n", indent, i)
			fields(indent+"    ", depth-1)
		}
	}
	for i := range n {
		fmt.Fprintf(&text, "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: things%d.example.com\n"+
			"spec:\n  versions:\n  - name: v1\n    schema:\n      openAPIV3Schema:\n", i)
		fields("        ", 4)
		text.WriteString("---\n")
	}
	return text.String()
}

// generate writes the inputs. The first is the smallest kustomization.
func generate(dir string) ([]work, error) {
	kustomization := func(settings, objects string) map[string]string {
		return map[string]string{"kustomization.yaml": settings, "objects.yaml": objects}
	}
	var rows []work
	for i, input := range []struct {
		name, target string
		files        map[string]string
	}{
		{"4 objects", "", kustomization(renaming, apps(1))},
		{"4 objects and a strategic-merge patch", "", kustomization(patching, apps(1))},
		{"200 objects with a prefix, a namespace, an image and name references", "", kustomization(renaming, apps(50))},
		{"2,000 objects, likewise", "", kustomization(renaming, apps(500))},
		{"5 large CRDs and 60 objects", "", kustomization(renaming, definitions(5)+apps(15))},
		{"jsonnet, 1 object", "main.jsonnet", map[string]string{"main.jsonnet": "{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'one' } }"}},
		{"jsonnet, 40 dashboards", "main.jsonnet", map[string]string{"main.jsonnet": dashboards}},
		{"Helm, 12 templates and 48 objects", chartManifest, chart(12)},
		{"a kpt package, 100 objects and 3 functions", "Kptfile", kptPackage(25)},
	} {
		root := filepath.Join(dir, fmt.Sprint(i))
		for name, contents := range input.files {
			if err := os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755); err != nil {
				return nil, err
			}
			if err := os.WriteFile(filepath.Join(root, name), []byte(contents), 0o644); err != nil {
				return nil, err
			}
		}
		rows = append(rows, work{name: input.name, root: root, target: filepath.Join(root, input.target)})
	}
	return rows, nil
}
