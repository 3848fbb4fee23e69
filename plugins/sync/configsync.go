package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
)

type syncSpec struct {
	SourceType string
	Git        struct{ Repo, Branch, Revision, Dir string }
	OCI        struct{ Image, Dir string }
	Helm       struct {
		Repo, Chart, Version, ReleaseName, Namespace, DeployNamespace string
		Values                                                        json.RawMessage
		ValuesFileRefs                                                []struct{ Name, DataKey string }
		IncludeCRDs                                                   bool
	}
}

func configSync(r *delivery.Reader) (objects []*delivery.Object, err error) {
	var spec syncSpec
	if err := r.Spec(&spec); err != nil {
		return nil, err
	}
	home := "default"
	if r.Kind == "RepoSync" {
		home = r.Namespace
	}
	switch spec.SourceType {
	case "", "git":
		ref := cmp.Or(spec.Git.Branch, "master")
		if spec.Git.Revision != "" && spec.Git.Revision != "HEAD" {
			ref = spec.Git.Revision
		}
		objects, err = readFolder(r, abi.Remote{As: abi.RemoteGit, URL: spec.Git.Repo, Ref: ref, Submodules: true}, spec.Git.Dir)
	case "oci":
		objects, err = readFolder(r, abi.Remote{As: abi.RemoteArchive, URL: "oci://" + spec.OCI.Image}, spec.OCI.Dir)
	case "helm":
		home = cmp.Or(spec.Helm.DeployNamespace, spec.Helm.Namespace, home)
		objects, err = spec.renderChart(r, home)
	default:
		err = fmt.Errorf("sourceType is git, oci or helm, not %q", spec.SourceType)
	}
	if err == nil && len(objects) > 0 {
		objects, err = r.Call("fleet", objects, struct{}{})
	}
	if err != nil {
		return nil, err
	}
	return objects, delivery.Place(objects, home)
}

func readFolder(r *delivery.Reader, remote abi.Remote, dir string) ([]*delivery.Object, error) {
	root, err := delivery.Fetch(remote, delivery.SameFolder(dir))
	if err != nil {
		return nil, err
	}
	at, err := delivery.Inside(root, root, dir)
	if err != nil {
		return nil, err
	} else if delivery.KustomizationIn(at, delivery.IsFile) != "" {
		return r.Call("kustomize", nil, configs.Kustomize{Path: at})
	}
	return delivery.Render(configs.Target{Root: root, Path: path.Join(".", at[len(root):]), As: configs.FilesTarget})
}

func (spec syncSpec) renderChart(r *delivery.Reader, home string) ([]*delivery.Object, error) {
	h := spec.Helm
	config, err := delivery.FetchChart(abi.Remote{URL: h.Repo, Chart: h.Chart, Ref: strings.TrimPrefix(h.Version, "latest")}, string(h.Values))
	if err != nil {
		return nil, err
	}
	config.ReleaseName, config.Namespace, config.Values, config.IncludeCRDs = h.ReleaseName, cmp.Or(h.Namespace, home), h.Values, &h.IncludeCRDs
	config.Files = map[string][]byte{}
	for _, ref := range h.ValuesFileRefs {
		found, err := delivery.Find[struct{}]("v1", "ConfigMap", r.Namespace, ref.Name)
		if err != nil {
			return nil, err
		} else if found == nil {
			r.Guess("the ConfigMap %s is not among the rendered objects", ref.Name)
			continue
		}
		key := cmp.Or(ref.DataKey, "values.yaml")
		name := "ConfigMap " + ref.Name + " " + key
		config.ValuesFiles, config.Files[name] = append(config.ValuesFiles, name), []byte(found.Values()[key]+"\n")
	}
	crds, objects, err := r.Helm(config, false)
	return append(crds, objects...), err
}
