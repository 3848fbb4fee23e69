package controller

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"text/template"
)

// CRD is the CustomResourceDefinition of Konfigurations, as YAML.
//
//go:embed manifests/crd.yaml
var CRD string

//go:embed manifests/install.yaml
var install string

// Installation says how the controller runs in a cluster.
type Installation struct {
	Namespace, Image string
	FluxNamespace    string // in which to let the controller reach artifacts, if any
	Replicas         int
	Arguments        []string // of `controller run`
}

// Manifests returns a Namespace, the CRD, RBAC and a Deployment, as YAML.
func Manifests(options Options, i Installation) ([]byte, error) {
	quote := func(value any) (string, error) {
		encoded, err := json.Marshal(value)
		return string(encoded), err
	}
	var printed bytes.Buffer
	err := template.Must(template.New("").Funcs(template.FuncMap{"json": quote}).Parse(install)).Execute(&printed, struct {
		Installation
		CRD, Shard   string
		Impersonates bool
	}{i, CRD, options.shard(), options.DefaultServiceAccount != ""})
	return printed.Bytes(), err
}
