// Package check asks whether a machine can become a node, and whether it has.
package check

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/images"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Result is the outcome of one check.
type Result struct {
	Name    string
	Skipped bool
	Problem string // empty if it passed
	Fix     string
}

// Preflight is the checks before an install.
type Preflight struct {
	Config     node.Config
	Facts      node.Facts
	Kubeconfig []byte
	Packages   []*node.Package
	Goal       *node.ControlPlane // nil for a worker
	Pulled     []images.Image     // loaded images that Pods would still pull
	// AskServer is off where the machine is to provide the API server, or the cluster is not as it will be.
	AskServer bool
	Starts    bool  // the machine is to start a cluster
	Installed bool  // so that its ports are ours
	Space     int64 // the bytes of the contents, as far as they are known

	server struct {
		answer
		unreached error
		accepted  *rest.Config // the credential that the server accepts
		version   struct{ GitVersion string }
	}
}

type check struct {
	name string
	run  func(*Preflight, context.Context) (cause, fix string)
}

// Sandbox names the one check that comes after an install.
const Sandbox = "sandbox"

var (
	localChecks = []check{
		{"systemd", (*Preflight).systemd}, {"kernel", (*Preflight).kernel}, {"cgroups", (*Preflight).cgroups}, {"swap", (*Preflight).swap},
		{"packages", (*Preflight).packages}, {"ports", (*Preflight).ports}, {"runtime", (*Preflight).runtime}, {"disk", (*Preflight).disk}, {"route", (*Preflight).route},
	}
	serverChecks = []check{
		{"ca", (*Preflight).ca}, {"credential", (*Preflight).credential}, {"clock", (*Preflight).clock}, {"version", (*Preflight).skew}, {"cluster", (*Preflight).cluster},
	}
	endpointCheck = check{"endpoint", (*Preflight).endpoint}
	pullCheck     = check{"pull-policy", (*Preflight).pullPolicy}
)

// CheckNames refuses an unknown name among the checks to skip.
func CheckNames(skip []string) error {
	names := []string{Sandbox}
	for _, c := range slices.Concat(localChecks, serverChecks, []check{endpointCheck, pullCheck}) {
		names = append(names, c.name)
	}
	for _, name := range skip {
		if !slices.Contains(names, name) {
			return problem.New("there is no check %q", name).Hint("the checks are %s", strings.Join(slices.Sorted(slices.Values(names)), ", "))
		}
	}
	return nil
}

// Run runs every check. It changes nothing.
func (p *Preflight) Run(ctx context.Context, skip []string) (results []Result) {
	checks := slices.Clone(localChecks)
	if p.AskServer {
		p.server.answer, p.server.unreached = get(ctx, anonymous(p.Config), "/version", &p.server.version)
		checks = append(checks, serverChecks...)
	}
	if p.Starts && p.Config.Kubelet.ApiServer != "" {
		checks = append(checks, endpointCheck)
	}
	if p.Pulled != nil {
		checks = append(checks, pullCheck)
	}
	for _, c := range checks {
		result := Result{Name: c.name, Skipped: slices.Contains(skip, c.name)}
		if !result.Skipped {
			result.Problem, result.Fix = c.run(p, ctx)
		}
		results = append(results, result)
	}
	return results
}

func (*Preflight) systemd(context.Context) (cause, fix string) {
	if !system.Exists("/run/systemd/system") {
		return "systemd is not running", "use a system that boots with it"
	}
	return "", ""
}

func (p *Preflight) kernel(context.Context) (cause, fix string) {
	if running, err := version.ParseGeneric(p.Facts.Kernel); err != nil || running.LessThan(version.MajorMinor(4, 19)) {
		return "the kernel is " + p.Facts.Kernel, "boot 4.19 or later"
	}
	return "", ""
}

func (p *Preflight) cgroups(context.Context) (cause, fix string) {
	have := strings.Fields(system.Read("/sys/fs/cgroup/cgroup.controllers"))
	for _, mount := range p.Facts.CgroupV1 {
		have = append(have, strings.Split(path.Base(mount), ",")...)
	}
	for _, controller := range []string{"cpu", "cpuset", "memory", "pids"} {
		if !slices.Contains(have, controller) {
			return "the " + controller + " controller is not available", "add cgroup_enable=" + controller + " to the kernel's command line, and reboot"
		}
	}
	return "", ""
}

func (p *Preflight) swap(context.Context) (cause, fix string) {
	if strings.Contains(system.Read("/proc/swaps"), "\n") && p.Config.Kubelet.Config["failSwapOn"] != false {
		return "swap is on, and the kubelet would refuse to start", "run `swapoff -a` and take swap out of /etc/fstab, or set failSwapOn to false in Kubelet.Config"
	}
	return "", ""
}

func (p *Preflight) ports(context.Context) (cause, fix string) {
	listeners := system.Read("/proc/net/tcp") + "\n" + system.Read("/proc/net/tcp6")
	ports := []int{10250, 10248}
	if p.Goal != nil {
		ports = append(ports, 6443, 2379, 2380, 10257, 10259)
	}
	for _, port := range ports {
		if !p.Installed && regexp.MustCompile(fmt.Sprintf(`(?m)^\s*\d+: \w+:%04X \S+ 0A `, port)).MatchString(listeners) {
			return fmt.Sprintf("the port %d is in use", port), fmt.Sprintf("stop what `ss -ltnp sport = %d` shows", port)
		}
	}
	return "", ""
}

func (p *Preflight) runtime(ctx context.Context) (cause, fix string) {
	if !p.Installed && system.Host.IsActive(ctx, "containerd.service") {
		return "another containerd is running, on the same data folder", "run `systemctl disable --now docker containerd`"
	}
	return "", ""
}

func (p *Preflight) disk(context.Context) (cause, fix string) {
	dir := converge.StateDir
	for !system.Exists(dir) {
		dir = path.Dir(dir)
	}
	// The contents are kept, and then unpacked.
	needed := size.Bytes(2*p.Space) + size.GiB
	if free, err := system.FreeSpace(dir); err != nil || size.Bytes(free) < needed {
		return fmt.Sprintf("%s has %s free", dir, size.Bytes(free)), fmt.Sprintf("make room for %s", needed)
	}
	return "", ""
}

func (p *Preflight) route(context.Context) (cause, fix string) {
	if _, refused := errors.AsType[*tls.CertificateVerificationError](p.server.unreached); p.server.unreached != nil && !refused {
		cause := p.server.unreached
		if failed, ok := errors.AsType[*url.Error](cause); ok {
			cause = failed.Err
		}
		return fmt.Sprintf("the API server cannot be reached: %v", cause), "check Kubelet.ApiServer, the routes and any firewall between"
	}
	if p.Config.NodeIP == "" {
		if p.Facts.NoDefaultRoute {
			return "there is no default route, from which the kubelet would find its address", "set NodeIP, and add a route to the cluster's Service range"
		}
		return "", ""
	}
	for ip := range strings.SplitSeq(p.Config.NodeIP, ",") {
		if !system.HasAddress(net.ParseIP(ip)) {
			return ip + " is not an address of this machine", "set NodeIP to one that `ip address` shows"
		}
	}
	return "", ""
}

// unasked is the outcome of a check that needs the server, where that is out of reach.
func (p *Preflight) unasked() (cause, fix string) {
	return "the API server could not be asked", "mend route and ca first"
}

func (p *Preflight) ca(context.Context) (cause, fix string) {
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](p.server.unreached); ok {
		return fmt.Sprintf("the API server's certificate is not accepted: %v", refused.Err),
			"check that Cluster.CaCertBase64 is this cluster's, that Kubelet.ApiServer is a name in its certificate, and this machine's clock"
	} else if p.server.unreached != nil {
		return p.unasked()
	}
	return "", ""
}

// credential asks for what only an authenticated user may read. A certificate that
// the kubelet already has will do, since a token may have expired long ago.
func (p *Preflight) credential(ctx context.Context) (cause, fix string) {
	if p.server.unreached != nil {
		return p.unasked()
	}
	given, err := clientcmd.RESTConfigFromKubeConfig(p.Kubeconfig)
	for _, as := range []*rest.Config{issued(p.Config), given} {
		if as == nil {
			continue
		}
		var a answer
		if a, err = get(ctx, as, "/api", &struct{}{}); err == nil && a.status == http.StatusOK {
			_, _ = get(ctx, as, "/version", &p.server.version) // a server may not tell strangers
			p.server.accepted = as
			return "", ""
		} else if err == nil {
			err = fmt.Errorf("it answered %d %s", a.status, http.StatusText(a.status))
		}
	}
	if p.Config.Kubelet.Auth.ExecCredential != nil {
		return fmt.Sprintf("the API server does not accept the exec credential: %v", err), "run its command by hand, as root, and check whose identity it gives"
	}
	return fmt.Sprintf("the API server does not accept the bootstrap token: %v", err), "make a new one, with `kubeadm token create`"
}

func (p *Preflight) clock(context.Context) (cause, fix string) {
	if p.server.unreached != nil {
		return p.unasked()
	}
	if skew := time.Since(p.server.date).Abs(); !p.server.date.IsZero() && skew > time.Minute {
		return fmt.Sprintf("this machine's clock is %s from the API server's", skew.Round(time.Second)), "set it: date --utc --set " + p.server.date.UTC().Format(time.RFC3339)
	}
	return "", ""
}

func (p *Preflight) skew(context.Context) (cause, fix string) {
	server, err := version.ParseGeneric(p.server.version.GitVersion)
	if err != nil {
		return "the API server did not say its version", "mend route, ca and credential first"
	}
	kubelet := version.MustParse(p.Config.Cluster.Version)
	if kubelet.Minor() > server.Minor() || kubelet.Minor()+3 < server.Minor() {
		return fmt.Sprintf("kubelet %s cannot join a cluster of %s", kubelet, server),
			fmt.Sprintf("set Cluster.Version to one from 1.%d to 1.%d, or upgrade the control plane first", server.Minor()-3, server.Minor())
	}
	return "", ""
}
