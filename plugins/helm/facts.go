package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// isKnown passes over the refusal that a command with no cluster gives.
func isKnown(err error) (bool, error) {
	if refusal, ok := errors.AsType[*abi.Refusal](err); ok && refusal.Code == abi.CodeUnavailable {
		return false, nil
	}
	return err == nil, err
}

// learnPlace takes from the set and its cluster what the config leaves open. A kustomization
// and jsonnet get what `helm template` gives, as they do from their own tools.
func (r *release) learnPlace() (err error) {
	if r.AsText {
		return nil
	}
	if r.Namespace == "" {
		var set abi.Set
		if _, err := isKnown(guest.Fact(abi.FactSet, &set)); err != nil {
			return err
		}
		r.Namespace = set.Namespace
	}
	var cluster abi.Cluster
	if r.onCluster, err = isKnown(guest.Fact(abi.FactCluster, &cluster)); r.onCluster {
		r.capabilities.KubeVersion = common.KubeVersion{Version: cluster.GitVersion, Major: cluster.Major, Minor: cluster.Minor}
		r.capabilities.APIVersions = cluster.APIVersions
	}
	return err
}

// options returns what the templates see as .Release.
func (r *release) options(name string) (common.ReleaseOptions, error) {
	namespace, answer := cmp.Or(r.Namespace, "default"), struct{ Value abi.Revision }{abi.Revision{Number: 1, Install: true}}
	var err error
	if r.onCluster {
		text, _ := json.Marshal(map[string]any{"op": "facts", "name": abi.FactRevision, "continues": abi.Lookup{Namespace: namespace, Name: name}}) // they are strings
		if text, err = guest.Request(text); err == nil {
			err = json.Unmarshal(text, &answer)
		}
	} else if !r.AsText && r.tellsUpgrade() { // a review then renders an upgrade too
		_, err = isKnown(guest.Fact(abi.FactRevision, &answer.Value))
	}
	revision := answer.Value
	if r.Upgrade {
		revision = abi.Revision{Number: 2}
	}
	return common.ReleaseOptions{Name: name, Namespace: namespace, Revision: revision.Number, IsInstall: revision.Install, IsUpgrade: !revision.Install}, err
}

// expectKinds adds those of crds/ to the capabilities, since they are applied first.
func (r *release) expectKinds(crds []document) error {
	if err := parseAll(crds); err != nil {
		return err
	}
	for _, crd := range crds {
		fields, err := crd.fields()
		if err != nil {
			return fmt.Errorf("%s: %w", crd.Template, err)
		}
		var spec struct {
			Group    string
			Names    struct{ Kind string }
			Versions []struct {
				Name   string
				Served bool
			}
		}
		_ = json.Unmarshal(fields["spec"], &spec) // the server checks it
		for _, version := range spec.Versions {
			if groupVersion := spec.Group + "/" + version.Name; version.Served {
				r.capabilities.APIVersions = append(r.capabilities.APIVersions, groupVersion, groupVersion+"/"+spec.Names.Kind)
			}
		}
	}
	r.capabilities.APIVersions = slices.Compact(slices.Sorted(slices.Values(r.capabilities.APIVersions)))
	return nil
}
