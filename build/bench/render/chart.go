package main

import (
	"fmt"
	"strings"
)

const (
	chartManifest = "chart.toml"
	kubeVersion   = "1.34.0"
	chartStep     = "version = 1\n[[pipelines.p.steps]]\nuse = 'helm'\nconfig = { chart = 'chart', hooks = 'all', includeCRDs = false, kubeVersion = '" + kubeVersion + "' }\n"
)

const chartHelpers = `{{- define "name" }}{{ printf "%s-%s" .root.Release.Name .name | trunc 63 | trimSuffix "-" }}{{ end }}
{{- define "labels" }}
app.kubernetes.io/name: {{ include "name" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
{{ tpl (toYaml .root.Values.labels) .root }}
{{- end }}
`

const componentValues = `NAME:
  # Each setting has a comment, as in most charts.
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 256Mi}
  securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
  livenessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 10}
  args: [--verbose, --listen=:8080]
`

// chart returns a chart whose components each have the four objects of app.
func chart(components int) map[string]string {
	files := map[string]string{
		chartManifest:                  chartStep,
		"chart/Chart.yaml":             "apiVersion: v2\nname: shop\nversion: 1.0.0\nappVersion: '2.0'\n",
		"chart/values.yaml":            "labels:\n  release: '{{ .Release.Name }}'\n",
		"chart/templates/_helpers.tpl": chartHelpers,
	}
	template := "{{- $c := dict \"root\" $ \"name\" \"COMPONENT\" }}\n" + strings.NewReplacer(
		"metadata:\n  name: NAME\n", "metadata:\n  name: {{ include \"name\" $c }}\n  labels:{{ include \"labels\" $c | indent 4 }}\n",
		"NAME", `{{ include "name" $c }}`,
		"        envFrom:\n", "        {{- omit .Values.COMPONENT \"replicas\" | toYaml | nindent 8 }}\n        envFrom:\n",
		"spec:\n  selector:\n    matchLabels:", "spec:\n  replicas: {{ .Values.COMPONENT.replicas }}\n  selector:\n    matchLabels:",
	).Replace(app)
	for i := range components {
		name := fmt.Sprint("part", i)
		files["chart/values.yaml"] += strings.ReplaceAll(componentValues, "NAME", name)
		files["chart/templates/"+name+".yaml"] = strings.ReplaceAll(template, "COMPONENT", name)
	}
	return files
}
