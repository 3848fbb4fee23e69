package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	abi "github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/charts"
	"github.com/bulkhead/bulkhead/plugins/internal/kindtable"
)

// Helm renders a chart as a first install. If the config has no API versions, they are Kubernetes' own, those of the flag,
// and those of the CRDs in the repository. A chart that a cluster would render otherwise is a gap. live says that the tool
// runs Helm on the cluster, where a chart can look up objects and tell an upgrade.
func (r *Reader) Helm(config configs.Helm, live bool) (crds, objects []*Object, _ error) {
	if config.KubeVersion = cmp.Or(config.KubeVersion, r.Config.KubeVersion); config.KubeVersion == "" {
		r.Assume("charts are installed for the first time, on Kubernetes 1.37; --kube-version says otherwise")
	}
	kinds, _, err := kindtable.Read()
	if err != nil {
		return nil, nil, err
	}
	told := config.APIVersions != nil || r.Config.APIVersions != nil
	if config.APIVersions == nil {
		config.APIVersions = slices.Clone(r.Config.APIVersions)
		for _, k := range kinds {
			if k.RemovedIn == "" {
				config.APIVersions = append(config.APIVersions, k.APIVersion+"/"+k.Kind)
			}
		}
	}
	config.AsText, config.Probe = true, true
	reply, err := charts.Ask(r.out, nil, config)
	if err == nil && !told {
		reply, err = r.withAddedAPIs(&config, reply)
	}
	if live && len(reply.Sought) > 0 {
		r.Gap(abi.Gap{}, "the chart looks up %s, and only the cluster knows what that finds", strings.Join(reply.Sought, ", "))
	} else if config.Upgrade = true; live && reply.TellsUpgrade {
		if other, failure := charts.Ask(r.out, nil, config); failure != nil || !slices.Equal(other.Documents, reply.Documents) {
			r.Gap(abi.Gap{}, "the chart renders otherwise in an upgrade, and only its first install is shown")
		}
	}
	for _, d := range reply.Documents {
		_, inChart, _ := strings.Cut(d.Template, "/")
		source := d.Template
		if config.Chart != "" {
			source = path.Join(config.Chart, inChart)
		}
		parsed, err := Parse(source, d.Text)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", d.Template, err)
		} else if d.CRD {
			crds = append(crds, parsed...)
		} else {
			objects = append(objects, parsed...)
		}
	}
	return crds, objects, err
}

// withAddedAPIs tries a chart with the third-party APIs that it asked for. If the output changes, it adds the ones that the repository defines.
func (r *Reader) withAddedAPIs(config *configs.Helm, reply charts.Reply) (_ charts.Reply, err error) {
	const maxRounds = 4 // one check may hide another
	for range maxRounds {
		asked := ThirdParty(reply.Lacked)
		if len(asked) == 0 {
			break
		}
		with := *config
		with.APIVersions = slices.Concat(config.APIVersions, asked)
		other, failure := charts.Ask(r.out, nil, with)
		if failure == nil && slices.Equal(other.Documents, reply.Documents) && len(other.Lacked) == len(reply.Lacked)-len(asked) {
			break
		}
		var added []*Object
		for _, d := range slices.DeleteFunc(other.Documents, func(d charts.Document) bool { return slices.Contains(reply.Documents, d) }) {
			objects, _ := Parse("", d.Text) // then it is a gap
			added = append(added, objects...)
		}
		found := Served(asked, added)
		if len(found) == 0 {
			r.DependsOnAPIs(asked)
			break
		}
		config.APIVersions = slices.Concat(config.APIVersions, found)
		if reply, err = charts.Ask(r.out, nil, *config); err != nil {
			break
		}
	}
	return reply, err
}

// ThirdParty returns the APIs whose groups are not Kubernetes' own.
func ThirdParty(apis []string) []string {
	if len(apis) == 0 {
		return nil
	}
	kinds, _, _ := kindtable.Read() // then all count as third-party
	groupOf := func(api string) string { group, _, _ := strings.Cut(api, "/"); return group }
	return slices.DeleteFunc(slices.Clone(apis), func(api string) bool {
		return !strings.Contains(groupOf(api), ".") || slices.ContainsFunc(kinds, func(k kindtable.Kind) bool { return groupOf(k.APIVersion) == groupOf(api) })
	})
}

// DependsOnAPIs reports the gap of a chart that asks for APIs which the cluster may serve.
func (r *Reader) DependsOnAPIs(apis []string) {
	r.Gap(abi.Gap{}, "the chart renders otherwise on a cluster that serves %s\nhint: say what yours serves, with --api-versions", strings.Join(apis, " or "))
}

// Served returns those APIs that some of the objects have, and whose CRDs have been rendered. It asks by name, since all CRDs are megabytes.
func Served(apis []string, objects []*Object) []string {
	served := map[string]bool{}
	for _, o := range objects {
		if !slices.ContainsFunc(apis, func(api string) bool { return strings.HasPrefix(api, o.Group()+"/") }) {
			continue
		}
		kind := strings.ToLower(o.Kind())
		for _, plural := range []string{kind + "s", kind + "es", strings.TrimSuffix(kind, "y") + "ies"} {
			crd, _ := Find[struct{ Versions []struct{ Name string } }]("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", plural+"."+o.Group())
			for i := 0; crd != nil && i < len(crd.Spec.Versions); i++ {
				api := o.Group() + "/" + crd.Spec.Versions[i].Name
				served[api], served[api+"/"+o.Kind()] = true, true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(apis), func(api string) bool { return !served[api] })
}

// FetchChart returns the config of a remote chart. If that cannot be had, and its values name a source, it may lead back to the project.
func FetchChart(remote abi.Remote, values string) (configs.Helm, error) {
	folder := ""
	if strings.Contains(values, "repoURL") || strings.Contains(values, "sourceRef") {
		folder = "."
	}
	if remote.As = abi.RemoteChart; remote.Ref == "*" {
		remote.Ref = ""
	}
	dir, err := Fetch(remote, folder)
	return configs.Helm{Chart: dir, Unpacked: true}, err
}

// MergeValues merges as Helm does. It changes neither, and the result shares the maps that only one of them has.
func MergeValues(base, over map[string]any) map[string]any {
	merged := make(map[string]any, len(base))
	maps.Copy(merged, base)
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		if earlier, wasMap := merged[key].(map[string]any); isMap && wasMap {
			value = MergeValues(earlier, inner)
		}
		merged[key] = value
	}
	return merged
}
