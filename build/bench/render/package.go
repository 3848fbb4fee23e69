package main

import "path/filepath"

func (w work) isPackage() bool { return filepath.Base(w.target) == "Kptfile" }

// kptPackage returns a package with three functions, and beside it a kustomization that does the same.
func kptPackage(components int) map[string]string {
	return map[string]string{
		"objects.yaml": apps(components),
		".krmignore":   "kustomization.yaml\n",
		"Kptfile": `apiVersion: kpt.dev/v1
kind: Kptfile
metadata: {name: shop}
pipeline:
  mutators:
  - {image: "set-namespace:v0.2.0", configMap: {namespace: shop}}
  - {image: "set-labels:v0.1.5", configMap: {team: web}}
  - {image: "set-annotations:v0.1.4", configMap: {owner: web}}
`,
		"kustomization.yaml": "resources: [objects.yaml]\nnamespace: shop\nlabels: [{pairs: {team: web}, includeSelectors: true}]\ncommonAnnotations: {owner: web}\nsortOptions: {order: fifo}\n",
	}
}
