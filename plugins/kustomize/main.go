// The kustomize plugin is upstream's krusty, as Wasm.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"path/filepath"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
	"github.com/bulkhead/bulkhead/plugins/internal/yamltree"
)

// patchedKustomizer is what build/patches adds to krusty.
type patchedKustomizer interface {
	ParseWith(func(texts []string) ([]*kyaml.Node, error))
	OnLoad(func(file string, loaded []*resource.Resource) error)
	OnSecret(func(*kyaml.RNode))
	OnPatch(func(target, patch *resource.Resource) (after func()))
	OnNamespace(func(*types.Kustomization, []*resource.Resource))
	OnEnvFile(func(file string, read []types.Pair))
	FetchWith(file func(url string) ([]byte, error), repository func(url, ref string, submodules bool) (string, error))
	HelmWith(pull func(dir string, chart types.HelmChart) error, render func(dir string, chart types.HelmChart, values string) ([]byte, error))
	FunctionsWith(run func(dir string, config *kyaml.RNode, list io.Reader, output io.Writer) error)
}

func main() {
	log.SetFlags(0) // krusty logs warnings, and the sandbox's time means nothing
	guest.MainRaw(render)
}

func render(in *guest.Input, out *guest.Output) error {
	var c configs.Kustomize
	if err := in.Config(&c); err != nil {
		return err
	}
	kustomizer, err := newKustomizer(c)
	if err != nil {
		return err
	}
	files, err := newOverlay(c, in.Items)
	if err != nil {
		return cmp.Or(files.findSlip(true), explain(err))
	}
	hooks, ok := any(kustomizer).(patchedKustomizer)
	if !ok {
		return renderer.ErrUnpatched
	}
	origins := newOrigins(files, len(in.Items))
	var secrets []*kyaml.RNode
	hooks.ParseWith(func(texts []string) ([]*kyaml.Node, error) { return yamltree.Parse(guest.Request, texts) })
	hooks.OnLoad(origins.note)
	hooks.OnSecret(func(secret *kyaml.RNode) { secrets = append(secrets, secret) })
	hooks.FetchWith(guest.ReadFile, fetchRepository)
	losses := newLosses(out)
	hooks.OnPatch(losses.aroundPatch)
	hooks.OnNamespace(losses.noteNamespace)
	hooks.OnEnvFile(losses.checkEnvFile)
	hooks.HelmWith(files.pullChart, helm{files, losses, out}.render)
	hooks.FunctionsWith(functions{out}.run)

	built, err := kustomizer.Run(files, files.dir)
	if slip := files.findSlip(err != nil); slip != nil {
		return slip
	} else if err != nil {
		// Some of krusty's errors quote whole objects. The host masks the
		// values of the Secrets that it is shown.
		for _, secret := range secrets {
			if secret.GetName() != "" {
				_ = add(out, secret) // one that cannot be written cannot have been quoted
			}
		}
		return explain(err)
	}
	for _, r := range built.Resources() {
		losses.report(r, origins.of(r))
		err := origins.annotate(r)
		if err == nil {
			err = add(out, &r.RNode)
		}
		if err != nil {
			return explain(fmt.Errorf("%s %s from %s: %w", r.GetKind(), r.GetName(), origins.of(r), err))
		}
	}
	if files.probe != nil {
		return renderer.Reply(out, "KustomizeReply", files.probe)
	}
	return nil
}

func fetchRepository(url, ref string, submodules bool) (string, error) {
	return guest.Fetch(abi.Remote{As: abi.RemoteGit, URL: url, Ref: ref, Submodules: submodules})
}

func add(out *guest.Output, object *kyaml.RNode) error {
	return out.Add(func(dst []byte) ([]byte, error) { return yamltree.AppendJSON(dst, object) })
}

func newKustomizer(c configs.Kustomize) (*krusty.Kustomizer, error) {
	if c.Path != "" && c.Kustomization != nil {
		return nil, errors.New("config: path and kustomization cannot both be set\nhint: list the path under the kustomization's resources")
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified                      // as `kustomize build` has it
	options.PluginConfig.PluginRestrictions = types.PluginRestrictionsNone // the patches leave only Wasm
	options.PluginConfig.HelmConfig = types.HelmConfig{Enabled: !c.NoHelm, Command: "helm", KubeVersion: c.KubeVersion, ApiVersions: c.APIVersions}
	switch rootOnly, none := types.LoadRestrictionsRootOnly, types.LoadRestrictionsNone; c.LoadRestrictor {
	case "", rootOnly.String():
	case none.String():
		options.LoadRestrictions = none
	default:
		return nil, fmt.Errorf("config: loadRestrictor is %s or %s, not %q", rootOnly, none, c.LoadRestrictor)
	}
	return krusty.MakeKustomizer(options), nil
}

// findDir returns the kustomization's folder. The path may name its file.
func findDir(disk filesys.FileSystem, path string) (string, error) {
	if isKustomizationName(filepath.Base(path)) && !disk.IsDir(path) {
		path = filepath.Dir(path)
	}
	dir, err := filesys.ConfirmDir(disk, cmp.Or(path, "."))
	return dir.String(), err
}
