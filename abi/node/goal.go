package node

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"reflect"
	"regexp"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
)

// Goal is the spec of something that should exist: a pointer to one of this
// package's structs, whose name is its kind.
type Goal interface {
	// Place is the path that a step must be granted to add, change or remove it.
	Place() string

	// check returns the field that is not valid, or "".
	check() string
}

// File is a file with known contents.
type File struct {
	Path    string `json:"path"`
	Content string `json:"content,omitempty"`
	Mode    string `json:"mode,omitempty"` // in octal; the default is "0644"
	OnHost  bool   `json:"onHost,omitempty"`

	// Credential makes it a kubeconfig with the node's credential, which only
	// root can read. The agent writes the contents.
	Credential bool `json:"credential,omitempty"`
}

// Directory is a folder.
type Directory struct {
	Path   string `json:"path"`
	Mode   string `json:"mode,omitempty"` // the default is "0755"
	OnHost bool   `json:"onHost,omitempty"`

	// Data marks a folder that programs fill. It outlasts upgrades and rollbacks,
	// and a reset removes it with all that it holds.
	Data bool `json:"data,omitempty"`
}

// Symlink is a symbolic link.
type Symlink struct {
	Path   string `json:"path"`
	Target string `json:"target"`
	OnHost bool   `json:"onHost,omitempty"`
}

// Artifact is a program, or an archive of files, that is downloaded or local.
type Artifact struct {
	Path   string `json:"path"`   // of the program, or of the folder for the archive's files
	Source string `json:"source"` // a URL, or a local file
	OnHost bool   `json:"onHost,omitempty"`

	// Archive says that the source is a .tar.gz.
	Archive bool `json:"archive,omitempty"`

	// Checksum is "sha256:" and the digest, or the URL of a file that has it.
	Checksum string `json:"checksum,omitempty"`
}

// Package is a Debian package on the host, which is installed if a file is missing.
type Package struct {
	Name     string `json:"name"`
	Provides string `json:"provides"`
}

// Sysctl is a setting of the host's kernel.
type Sysctl struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// KernelModule is loaded in the host's kernel.
type KernelModule struct {
	Name string `json:"name"`
}

// Unit is a systemd unit that is enabled and running. Units are started, and
// images loaded, in the order of the list.
type Unit struct {
	Name    string `json:"name"`
	Content string `json:"content,omitempty"` // empty for one that is installed already
	OnHost  bool   `json:"onHost,omitempty"`

	// RestartOn are the files and folders whose change restarts it, beside its
	// own file and its drop-ins.
	RestartOn []string `json:"restartOn,omitempty"`
}

// Image is loaded into containerd, and pinned.
type Image struct {
	Reference string `json:"reference"`
}

// Machine makes the node a systemd-nspawn machine. Goals that are not OnHost are then in it.
type Machine struct {
	Image string `json:"image,omitempty"` // its root; if empty, debootstrap makes one

	// Settings is its .nspawn file, and Service a drop-in for its unit.
	Settings string `json:"settings"`
	Service  string `json:"service,omitempty"`
}

// ControlPlane is met by running kubeadm, after all other goals but the kubelet's unit.
type ControlPlane struct {
	NodeName string `json:"nodeName"`
	Address  string `json:"address"` // of the API server and of etcd

	// Cluster is kubeadm's ClusterConfiguration, and Proxy the KubeProxyConfiguration, without kind and version.
	Cluster map[string]any `json:"cluster"`
	Proxy   map[string]any `json:"proxy,omitempty"`

	// IgnoreChecks names checks of kubeadm's whose failure is no error.
	IgnoreChecks []string `json:"ignoreChecks,omitempty"`

	// WorkerImages are those that the cluster runs on its workers too.
	WorkerImages []string `json:"workerImages,omitempty"`

	// DNSImage is set for a CoreDNS that kubeadm may not know, and so cannot upgrade. An upgrade then changes only its image.
	DNSImage string `json:"dnsImage,omitempty"`
}

// Where a control plane's goals and the agent agree that things are.
const (
	KubeadmProgram = "/usr/local/bin/kubeadm"
	EtcdDir        = "/var/lib/etcd"
)

// UnitDir is where units are written.
const UnitDir = "/etc/systemd/system"

// Place is its path.
func (g *File) Place() string { return g.Path }

// Place is its path.
func (g *Directory) Place() string { return g.Path }

// Place is its path.
func (g *Symlink) Place() string { return g.Path }

// Place is its path.
func (g *Artifact) Place() string { return g.Path }

// Place is its name, under /var/lib/dpkg.
func (g *Package) Place() string { return "/var/lib/dpkg/" + g.Name }

// Place is its file under /proc/sys.
func (g *Sysctl) Place() string { return "/proc/sys/" + strings.ReplaceAll(g.Name, ".", "/") }

// Place is its folder under /sys/module.
func (g *KernelModule) Place() string { return "/sys/module/" + g.Name }

// Place is its file under [UnitDir].
func (g *Unit) Place() string { return UnitDir + "/" + g.Name }

// Place is the same for all images.
func (*Image) Place() string { return "/var/lib/containerd/images" }

// Place is the folder that holds both slots.
func (*Machine) Place() string { return "/var/lib/machines" }

// Place is etcd's folder.
func (*ControlPlane) Place() string { return EtcdDir }

// unless returns the name of a field that is not valid, or "".
func unless(valid bool, field string) string {
	if valid {
		return ""
	}
	return field
}

func matches(pattern, text string) bool {
	return regexp.MustCompile("^(" + pattern + ")$").MatchString(text)
}

// isPath also keeps out what would end a path in a unit or a mount's settings.
func isPath(text string) bool { return text == path.Clean(text) && matches(`(/[\w.,:@+=~-]+)+`, text) }

func isMode(text string) bool { return matches(`(0?[0-7]{3})?`, text) }

func (g *File) check() string {
	return cmp.Or(unless(isPath(g.Path), "path"), unless(isMode(g.Mode), "mode"), unless(!g.Credential || g.Content+g.Mode == "", "credential"))
}

func (g *Directory) check() string {
	return cmp.Or(unless(isPath(g.Path), "path"), unless(isMode(g.Mode), "mode"), unless(!g.Data || strings.Count(g.Path, "/") > 1 && !strings.Contains(g.Path, ":"), "data"))
}

func (g *Symlink) check() string {
	return cmp.Or(unless(isPath(g.Path), "path"), unless(g.Target != "", "target"))
}

func (g *Artifact) check() string {
	return cmp.Or(unless(isPath(g.Path), "path"), unless(g.Source != "", "source"), unless(matches(`|sha256:[0-9a-f]{64}|https?://.*`, g.Checksum), "checksum"))
}

func (g *Package) check() string {
	return cmp.Or(unless(matches(`[a-z0-9][a-z0-9.+-]*[a-z0-9+]`, g.Name), "name"), unless(isPath(g.Provides), "provides"))
}

func (g *Sysctl) check() string {
	return cmp.Or(unless(matches(`\w[\w-]*(\.[\w-]+)+`, g.Name), "name"), unless(matches(`[[:print:]]+`, g.Value), "value"))
}

func (g *KernelModule) check() string { return unless(matches(`\w[\w-]*`, g.Name), "name") }

func (g *Unit) check() string {
	return unless(matches(`\w[\w.@-]*\.(service|socket|timer|mount|path)`, g.Name), "name")
}

func (g *Image) check() string {
	return unless(matches(`\w[\w./:@-]*`, g.Reference), "reference")
}

func (*Machine) check() string { return "" }

func (g *ControlPlane) check() string {
	version, _ := g.Cluster["kubernetesVersion"].(string)
	_, err := netip.ParseAddr(g.Address)
	return cmp.Or(unless(matches(`[a-z0-9][a-z0-9.-]*`, g.NodeName), "nodeName"), unless(err == nil, "address"), unless(matches(`v\d+\.\d+\.\d+\S*`, version), "cluster.kubernetesVersion"))
}

var goals = []Goal{&File{}, &Directory{}, &Symlink{}, &Artifact{}, &Package{}, &Sysctl{}, &KernelModule{}, &Unit{}, &Image{}, &Machine{}, &ControlPlane{}}

func kindOf(g Goal) string { return reflect.TypeOf(g).Elem().Name() }

// Item returns a goal as an item of a list. Its name is for messages and patches.
func Item(name string, g Goal) abi.Object {
	return abi.Object{"apiVersion": APIVersion, "kind": kindOf(g), "metadata": abi.Object{"name": name}, "spec": g}
}

// Decode reads and checks the JSON of an item that is a goal. If only the check fails, it returns the
// goal beside the error.
func Decode(item []byte) (Goal, error) {
	var object struct {
		APIVersion, Kind string
		Spec             json.RawMessage
	}
	if err := json.Unmarshal(item, &object); err != nil {
		return nil, err
	}
	var kinds []string
	for _, known := range goals {
		if kinds = append(kinds, kindOf(known)); object.APIVersion != APIVersion || object.Kind != kindOf(known) {
			continue
		}
		g := reflect.New(reflect.TypeOf(known).Elem()).Interface().(Goal)
		decoder := json.NewDecoder(bytes.NewReader(object.Spec))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(g); err != nil {
			return nil, fmt.Errorf("spec: %w", err)
		}
		if field := g.check(); field != "" {
			return g, fmt.Errorf("spec.%s is missing or not valid\nhint: docs/goals.md has its form", field)
		}
		return g, nil
	}
	return nil, fmt.Errorf("it is not a goal\nhint: the kinds of %s are %s", APIVersion, strings.Join(kinds, ", "))
}
