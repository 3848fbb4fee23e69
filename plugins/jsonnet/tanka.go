package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

const (
	tankaGroup          = "tanka.dev/"
	environmentKind     = "Environment"
	environmentVariable = tankaGroup + "environment" // which is also the key of its label
)

// environment is a Tanka Environment, with the fields that `import "tk"` shows.
type environment struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string            `json:"name,omitempty"`
		Namespace string            `json:"namespace,omitempty"`
		Labels    map[string]string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Namespace    string   `json:"namespace"`
		Server       string   `json:"apiServer,omitempty"`
		Contexts     []string `json:"contextNames,omitempty"`
		InjectLabels bool     `json:"injectLabels,omitempty"`
		LabelFields  []string `json:"tankaEnvLabelFromFields,omitempty"`
		Defaults     struct {
			Labels      map[string]string `json:"labels,omitempty"`
			Annotations map[string]string `json:"annotations,omitempty"`
		} `json:"resourceDefaults"`
		Versions struct {
			Tanka string `json:"tanka,omitempty"`
		} `json:"expectVersions"`
		Diff   string `json:"diffStrategy,omitempty"`
		Apply  string `json:"applyStrategy,omitempty"`
		Export string `json:"exportJsonnetImplementation,omitempty"`
	} `json:"spec"`
}

// tankaProject is the place of a file in a folder that Tanka would take for a project.
type tankaProject struct {
	root, entry string       // absolute
	static      *environment // from spec.json
}

// findTanka returns nil for a file that is in no such folder.
func findTanka(entry string) (*tankaProject, error) {
	entry, err := filepath.Abs(entry)
	if err != nil {
		return nil, err
	}
	t := &tankaProject{entry: entry}
	for _, marker := range []string{"tkrc.yaml", "jsonnetfile.json"} {
		for dir := filepath.Dir(entry); t.root == "" && dir != "/"; dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, marker)); err == nil {
				t.root = dir
			}
		}
	}
	if err := t.readSpec(); err != nil {
		return nil, fmt.Errorf("spec.json: %w", err)
	} else if t.root == "" {
		return nil, nil
	}
	return t, nil
}

func (t *tankaProject) readSpec() error {
	data, err := os.ReadFile(filepath.Join(filepath.Dir(t.entry), "spec.json"))
	if errors.Is(err, fs.ErrNotExist) || err != nil && t.root == "" { // it is inline, or not Tanka's
		return nil
	} else if err != nil {
		return err
	}
	data = []byte(withoutMark(string(data)))
	var top struct {
		APIVersion, Namespace, Server, Team string // the last three are from before there was a spec
		Spec                                json.RawMessage
	}
	err = json.Unmarshal(data, &top)
	switch ours := strings.Contains(string(data), `"`+tankaGroup) || t.root != "" && filepath.Base(t.entry) == "main.jsonnet" && !json.Valid(data); {
	case !ours && (err != nil || t.root == "" || top.APIVersion != "" || top.Spec == nil && top.Server+top.Namespace == ""):
		return nil // some other program's file
	case err != nil:
		return err
	case t.root == "":
		return errors.New("it is a Tanka environment's, and no folder above it in the project has a jsonnetfile.json\nhint: name that folder with --root")
	}
	if t.static, err = t.parse(data); err != nil {
		return err
	}
	e := t.static
	e.Metadata.Name, e.Spec.Server = t.relative(filepath.Dir(t.entry)), cmp.Or(e.Spec.Server, top.Server)
	if _, has := e.Metadata.Labels["team"]; !has && top.Team != "" {
		e.Metadata.Labels["team"] = top.Team
	}
	return nil
}

func (t *tankaProject) relative(name string) string {
	relative, _ := filepath.Rel(t.root, name) // both are absolute
	return relative
}

func (t *tankaProject) parse(data []byte) (*environment, error) {
	e := &environment{APIVersion: tankaGroup + "v1alpha1", Kind: environmentKind}
	e.Spec.Namespace, e.Metadata.Labels = "default", map[string]string{}
	err := json.Unmarshal(data, e)
	if e.Metadata.Namespace = t.relative(t.entry); e.Spec.Server != "" && !strings.Contains(e.Spec.Server, "://") {
		e.Spec.Server = "https://" + e.Spec.Server
	}
	return e, err
}

// paths returns where Tanka looks for imports, first to last, from the working folder.
func (t *tankaProject) paths() (paths []string) {
	here, _ := os.Getwd() // the host sets it
	base := filepath.Dir(t.entry)
	for _, dir := range []string{base, filepath.Join(t.root, "lib"), filepath.Join(base, "vendor"), filepath.Join(t.root, "vendor")} {
		if _, err := os.Stat(dir); err == nil {
			relative, _ := filepath.Rel(here, dir) // both are absolute
			paths = append(paths, relative)
		}
	}
	return paths
}

// code returns the jsonnet of tk.env.
func (t *tankaProject) code() string {
	if t.static == nil {
		return `error "tk.env needs a spec.json beside the file; an inline environment has its own fields"`
	}
	encoded, _ := json.Marshal(t.static) // it is plain data
	return string(encoded)
}

// choose evaluates one of a program's inline environments, and no other.
func (t *tankaProject) choose(environments []found, name string, withObjects bool) (*environment, []found, error) {
	var names []string
	var chosen []found
	for _, e := range environments {
		if names = append(names, e.Name()); strings.Contains(e.Name(), name) {
			chosen = append(chosen, e)
		}
	}
	if exact := slices.IndexFunc(chosen, func(e found) bool { return e.Name() == name }); exact >= 0 {
		chosen = chosen[exact : exact+1]
	}
	if len(chosen) != 1 {
		return nil, nil, fmt.Errorf("%d of its environments match, and one must\nhint: choose with --environment, or with environment in the step's config: %s\nhint: --all takes all of them", len(chosen), strings.Join(names, ", "))
	}
	var c collector
	if withObjects {
		if err := c.flatten(chosen[0].Object["data"], chosen[0].path+".data"); err != nil {
			return nil, c.objects, err
		}
	}
	if err := force(chosen[0].Object, "spec"); err != nil {
		return nil, c.objects, err
	}
	encoded, _ := json.Marshal(abi.Object{"metadata": chosen[0].Get("metadata"), "spec": chosen[0].Get("spec")}) // it was JSON
	e, err := t.parse(encoded)
	return e, c.objects, err
}

// stubsOf returns environments with nothing but their names.
func stubsOf(environments []found) (stubs []found) {
	for _, e := range environments {
		stubs = append(stubs, found{abi.Object{"apiVersion": tankaGroup + "v1alpha1", "kind": environmentKind, "metadata": map[string]any{"name": e.Name()}, "at": e.path}, e.path})
	}
	return stubs
}

// reportDestination tells the host which cluster the environment is for. As in Tanka, the server
// wins, and each name of a context is a regular expression.
func (e *environment) reportDestination(out *guest.Output) {
	to := abi.Destination{Server: renderer.WithoutCredentials(e.Spec.Server)}
	if to.Server == "" {
		to.Context = strings.Join(e.Spec.Contexts, "|")
	}
	if to != (abi.Destination{}) {
		out.Report(abi.Result{Severity: abi.SeverityInfo, Message: "the environment is for " + cmp.Or(to.Server, strings.Join(e.Spec.Contexts, ", ")), Destination: &to})
	}
}

// The kinds that Tanka gives no namespace, and those that it prints first.
var (
	clusterWide = strings.Fields(`APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ComponentStatus CSIDriver CSINode
		CustomResourceDefinition MutatingWebhookConfiguration Namespace Node NodeMetrics PersistentVolume PodSecurityPolicy PriorityClass
		RuntimeClass SelfSubjectAccessReview SelfSubjectRulesReview StorageClass SubjectAccessReview TokenReview ValidatingWebhookConfiguration VolumeAttachment`)
	printedFirst = strings.Fields(`Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret
		ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding
		Service DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob Ingress APIService`)
)

// finish does to the objects what Tanka does before it shows them.
func (e *environment) finish(objects []found) error {
	label, err := e.label()
	if err != nil {
		return err
	}
	for _, o := range objects {
		namespaced, annotations := !slices.Contains(clusterWide, o.Kind()), o.Annotations()
		if stated, ok := annotations[tankaGroup+"namespaced"]; ok {
			namespaced = stated == "true"
		}
		if metadata, _ := o.Object["metadata"].(map[string]any); e.Spec.Namespace != "" {
			if namespaced && o.Namespace() == "" {
				o.Set(e.Spec.Namespace, "metadata", "namespace")
			}
			if len(annotations) == 0 {
				delete(metadata, "annotations")
			}
		}
		if e.Spec.InjectLabels {
			o.Set(label, "metadata", "labels", environmentVariable)
		}
		for section, defaults := range map[string]map[string]string{"labels": e.Spec.Defaults.Labels, "annotations": e.Spec.Defaults.Annotations} {
			for key, value := range defaults {
				if o.Get("metadata", section, key) == nil {
					o.Set(value, "metadata", section, key)
				}
			}
		}
	}
	rank := func(o found) uint { return uint(slices.Index(printedFirst, o.Kind())) } // -1 goes last
	slices.SortStableFunc(objects, func(a, b found) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Kind(), b.Kind()), cmp.Compare(a.Namespace(), b.Namespace()), cmp.Compare(a.Name(), b.Name()))
	})
	return nil
}

// label returns the value that marks an environment's objects.
func (e *environment) label() (string, error) {
	values := []string{e.Metadata.Name, e.Metadata.Namespace}
	if e.Spec.InjectLabels && len(e.Spec.LabelFields) > 0 {
		var fields abi.Object
		encoded, _ := json.Marshal(e) // it is plain data
		_ = json.Unmarshal(encoded, &fields)
		values = nil
		for _, path := range e.Spec.LabelFields {
			value, ok := fields.Get(strings.Split(strings.TrimPrefix(path, "."), ".")...).(string)
			if !ok {
				return "", fmt.Errorf("tankaEnvLabelFromFields: the environment has no string at %s", path)
			}
			values = append(values, value)
		}
	}
	return fmt.Sprintf("%.24x", sha256.Sum256([]byte(strings.Join(values, ":")))), nil
}
