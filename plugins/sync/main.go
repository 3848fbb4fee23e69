// The sync plugin follows Konfigurations, and Config Sync's RootSyncs and RepoSyncs.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
	"github.com/bulkhead/bulkhead/plugins/internal/fluxsource"
)

func main() {
	delivery.Main(func(r *delivery.Reader) ([]*delivery.Object, error) {
		if r.Kind == "Konfiguration" {
			return konfiguration(r)
		}
		return configSync(r)
	})
}

type konfigurationSpec struct {
	configs.Jsonnet // the two have the same fields
	SourceRef       *fluxsource.Reference
	Source          *struct{ URL, Ref string }

	Renderer, Pipeline string
	Vars               map[string]string
}

func konfiguration(r *delivery.Reader) (objects []*delivery.Object, _ error) {
	var spec konfigurationSpec
	if err := r.Spec(&spec); err != nil {
		return nil, err
	}
	root, err := spec.root(r)
	at := spec.Path
	if err == nil && root != "" {
		at, err = delivery.Inside(root, root, spec.Path)
	}
	switch renderer := cmp.Or(spec.Renderer, "jsonnet"); {
	case err != nil:
	case renderer == "jsonnet":
		config := configs.Jsonnet{Path: at, JsonnetURLs: spec.JsonnetURLs, Variables: spec.Variables, Inject: spec.Inject, Tanka: new(false)}
		for _, dir := range spec.JsonnetPaths {
			config.JsonnetPaths = append(config.JsonnetPaths, path.Join(cmp.Or(root, abi.RemoteDir), path.Join("/", dir)))
		}
		objects, err = r.Call("jsonnet", nil, config)
	case renderer == "kustomize":
		objects, err = r.Call("kustomize", nil, configs.Kustomize{Path: at, LoadRestrictor: "LoadRestrictionsNone"})
	case root != "" && slices.Contains([]configs.TargetKind{configs.FilesTarget, configs.PackageTarget, configs.PipelineTarget}, configs.TargetKind(renderer)):
		name := path.Join(".", strings.TrimSuffix(at[len(root):], "Kptfile"))
		objects, err = delivery.Render(configs.Target{Root: root, Path: name, As: configs.TargetKind(renderer), Pipeline: spec.Pipeline, Vars: spec.Vars, Namespace: r.Namespace})
	default:
		err = fmt.Errorf("spec.renderer %q is not known, or needs a source", renderer)
	}
	return objects, cmp.Or(err, delivery.Place(objects, r.Namespace))
}

// root returns "" if the path is a URL.
func (spec konfigurationSpec) root(r *delivery.Reader) (string, error) {
	if spec.SourceRef != nil {
		source, err := fluxsource.Open(r, spec.SourceRef.From(r.Namespace), spec.Path)
		if err != nil {
			return "", err
		} else if source.Files != nil {
			return "", delivery.Unknown(".", "a Konfiguration's source that is put together from others is not followed")
		}
		return source.Root, nil
	} else if spec.Source == nil && strings.Contains(spec.Path, "://") {
		return "", nil
	} else if spec.Source == nil {
		return "", errors.New("it has no source, and its path is not a URL")
	}
	remote := abi.Remote{As: abi.RemoteGit, URL: spec.Source.URL, Ref: spec.Source.Ref}
	if name, _, _ := strings.Cut(remote.URL, "?"); strings.HasPrefix(name, "oci://") {
		remote.As = abi.RemoteArchive
	} else if strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tgz") {
		remote.As, remote.Ref = abi.RemoteArchive, ""
	}
	return delivery.Fetch(remote, delivery.SameFolder(spec.Path))
}
