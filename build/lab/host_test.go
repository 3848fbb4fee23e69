//go:build lab

package lab

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"
)

// host is a bare Debian machine, whose first process is systemd.
type host struct {
	t       *testing.T
	name    string
	number  int64
	root    string
	stop    func() // as a power cut would
	command func(script string) *exec.Cmd
	secrets []string // that nothing may print
}

var hosts atomic.Int64

func (h *host) ip() string   { return fmt.Sprint("10.77.0.", h.number) }
func (h *host) pods() string { return fmt.Sprintf("10.78.%d.0/24", h.number) }

// layOut makes a host's files, and the route to its pods.
func layOut(t *testing.T, name string) *host {
	h := &host{t: t, name: name, number: 1 + hosts.Add(1), root: inRun("host-" + name)}
	must("cp", "-a", asset("base"), h.root)
	write(h.root+"/etc/hostname", name+"\n")
	write(h.root+"/etc/machine-id", fmt.Sprintf("%032d\n", h.number))
	must("ln", "-s", "/srv/bulkhead", h.root+"/usr/bin/bulkhead")
	must("ip", "route", "add", h.pods(), "via", h.ip())
	return h
}

func newHost(t *testing.T, name string) *host {
	h := layOut(t, name)
	h.boot()
	return h
}

// powerCut boots it again. The routes and the firewall's rules are gone too.
func (h *host) powerCut() {
	h.stop()
	must("sh", "-ec", `ip link delete "$0"; ip netns delete "$0"`, h.name)
	h.boot()
}

func (h *host) boot() {
	name := h.name
	var join string
	for top := range strings.FieldsSeq(os.Getenv(cgroupsVariable)) {
		for _, dir := range []string{top, top + "/" + name} {
			must("mkdir", "-p", dir)
			for _, file := range []string{"/cpuset.cpus", "/cpuset.mems"} { // a cpuset starts with none
				if inherited, err := os.ReadFile(filepath.Dir(dir) + file); err == nil {
					write(dir+file, string(inherited))
				}
			}
		}
		join += "echo 0 >" + top + "/" + name + "/cgroup.procs && "
	}
	must("sh", "-ec", strings.NewReplacer("NAME", name, "IP", h.ip(), "MAC", fmt.Sprintf("02:00:00:00:00:%02x", h.number)).Replace(`ip netns add NAME
		ip link add NAME up master lab0 type veth peer name eth0 address MAC netns NAME
		nsenter --net=/run/netns/NAME sh -ec 'ip address add IP/24 dev eth0; ip link set eth0 up; ip link set lo up'`))

	boot := exec.Command("sh", "-c", join+`exec nsenter --net=/run/netns/$1 unshare --mount --pid --uts --ipc --cgroup --fork --kill-child ./boot.sh "$0" "$1" "$2"`, h.root, name, shared(""))
	boot.Stderr = os.Stderr
	h.command = func(script string) *exec.Cmd {
		first, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", boot.Process.Pid)) // with none, nsenter fails
		return exec.Command("nsenter", "--target", strings.TrimSpace(string(first)), "--all", "--root", "--wd", "env", "-i", "HOME=/root", "PATH=/usr/sbin:/usr/bin:/usr/local/bin", "sh", "-ec", script)
	}
	h.start(boot)
}

// start runs the process that a host lives in, until the test ends.
func (h *host) start(boot *exec.Cmd) {
	t := h.t
	if err := boot.Start(); err != nil {
		t.Fatal(err)
	}
	first := h.stop == nil
	h.stop = func() { _, _ = boot.Process.Kill(), boot.Wait() } // it was killed
	if first {
		t.Cleanup(func() {
			if h.t.Failed() {
				journal, _ := h.try("journalctl --no-pager --lines=15") // it may be down
				log.Print(journal)                                      // ahead of the test's own lines, so that the output ends with the cause
			}
			h.stop()
		})
	}
	h.awaitBoot()
}

func (h *host) awaitBoot() {
	h.t.Helper()
	if err := await(3*time.Minute, func() error { _, err := h.try("systemctl is-system-running | grep -xE 'running|degraded'"); return err }); err != nil {
		h.t.Fatal(err)
	}
}

var secretForm = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b|PRIVATE KEY|LS0tLS1CRUdJTiBSU0Eg|(?i:certificate.?key)\W+[0-9a-f]{64}`)

func (h *host) try(script string) (string, error) {
	h.t.Helper()
	output, err := h.command(script).CombinedOutput()
	for _, secret := range h.secrets {
		if strings.Contains(string(output), secret) {
			h.t.Errorf("%s prints a credential:\n%s", script, output)
		}
	}
	if strings.Contains(script, "bulkhead node") && secretForm.Match(output) {
		h.t.Errorf("%s prints a token or a key:\n%s", script, output)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output)), err
}

// expect runs a script, whose output must match each pattern, or with "!" before it must not.
func (h *host) expect(succeeds bool, script string, patterns []string) string {
	h.t.Helper()
	start := time.Now()
	output, err := h.try(script)
	if (err == nil) != succeeds {
		h.t.Fatal(cmp.Or(err, fmt.Errorf("%s succeeds, and should fail\n%s", script, output)))
	}
	if strings.HasPrefix(script, "bulkhead") {
		h.t.Logf("$ %s  # %.1f s\n%s", script, time.Since(start).Seconds(), indent(output[strings.LastIndex(output, "\n")+1:]))
	}
	for _, pattern := range patterns {
		pattern, unwanted := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile("(?m)"+pattern).MatchString(output) == unwanted {
			h.t.Fatalf("%s\n%s: %q is wanted: %v", output, script, pattern, !unwanted)
		}
	}
	return output
}

func (h *host) run(script string, patterns ...string) string {
	h.t.Helper()
	return h.expect(true, script, patterns)
}

func (h *host) fails(script string, patterns ...string) string {
	h.t.Helper()
	return h.expect(false, script, patterns)
}

// snapshot describes all that an install could change.
func (h *host) snapshot() string {
	return h.run(`find /etc /opt /usr/local /var/lib /var/log /run/containerd -path /var/lib/systemd -prune -o -path /var/log/journal -prune -o \
		-type f -printf '%p %m %U\n' -exec cksum {} + -o -printf '%p %m %U %l\n' 2>/dev/null | sort
		cat /proc/sys/net/ipv4/ip_forward; cut -d' ' -f5 /proc/self/mountinfo | sort; pgrep -l 'kubelet|containerd|nspawn|httpd' || true`)
}

func (h *host) wantUnchanged(before string) {
	h.t.Helper()
	var diff string
	if await(5*time.Second, func() error { // processes take a moment to be reaped
		if diff = udiff.Unified("before", "after", before+"\n", h.snapshot()+"\n"); diff != "" {
			return io.EOF
		}
		return nil
	}) != nil {
		h.t.Fatalf("the host has changed:\n%s", diff)
	}
}

// killAt kills a command once it has reported n changes, each of which is in the
// journal by then. It reports whether there were that many.
func (h *host) killAt(n int, command string) bool {
	h.t.Helper()
	cmd := h.command("echo $$ >&2; exec " + command)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		h.t.Fatal(err)
	}
	// A shell that waits already, since starting one would take as long as several changes.
	killer := h.command(`read pid; read now; kill -KILL $pid`)
	order, err := killer.StdinPipe()
	if err == nil {
		err = killer.Start()
	}
	if err != nil {
		h.t.Fatal(err)
	}
	var printed string
	for lines := bufio.NewScanner(stderr); lines.Scan(); printed += lines.Text() + "\n" {
		if printed == "" {
			fmt.Fprintln(order, lines.Text())
		} else if regexp.MustCompile(`^\w+ +(file|folder|link|unit|image|sysctl|module|machine|package) `).MatchString(lines.Text()) {
			if n--; n == 0 {
				fmt.Fprintln(order)
			}
		}
	}
	_, _ = order.Close(), killer.Wait() // with no order, it fails
	if err := cmd.Wait(); err != nil && n > 0 {
		h.t.Fatalf("%s: %v\n%s", command, err, printed)
	}
	return n <= 0
}

// node returns a field of the host's Node.
func (h *host) node(path string) string {
	return administer("get node " + h.name + " -o jsonpath={" + path + "}")
}

// servesPod schedules a pod, if it has none, and waits for it to answer.
func (h *host) servesPod() {
	h.t.Helper()
	name := "web-" + h.name
	if _, err := kubectl("get", "pod", name); err != nil {
		administer("run " + name + " --image " + webImage + " --image-pull-policy Never --override-type strategic --overrides " +
			`{"spec":{"containers":[{"name":"` + name + `","resources":{"limits":{"memory":"64Mi"}}}],"dnsPolicy":"Default","terminationGracePeriodSeconds":1,"tolerations":[{"key":"lab","operator":"Exists"}],"nodeSelector":{"kubernetes.io/hostname":"` + h.name + `"}}}`)
	}
	if err := await(3*time.Minute, func() error {
		response, err := (&http.Client{Timeout: time.Second}).Get("http://" + administer("get pod "+name+" -o jsonpath={.status.podIP}") + ":8080/")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if page, _ := io.ReadAll(response.Body); string(page) != name+"\n" {
			return fmt.Errorf("the pod answered %q", page)
		}
		return nil
	}); err != nil {
		h.t.Fatalf("%v\n%s", err, administer("describe pod "+name))
	}
}

// writeToHostPath has a Pod write a file to a volume, and deletes the Pod, as a drain would.
func (h *host) writeToHostPath(dir, text string) {
	h.t.Helper()
	name := "writer-" + h.name
	write(inRun(name+".json"), fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":%q},"spec":{"nodeName":%q,"restartPolicy":"Never","dnsPolicy":"Default",
		"containers":[{"name":"main","image":%q,"imagePullPolicy":"Never","command":["sh","-c","echo %s >/volume/file"],"volumeMounts":[{"name":"v","mountPath":"/volume"}]}],
		"volumes":[{"name":"v","hostPath":{"path":%q,"type":"DirectoryOrCreate"}}]}}`, name, h.name, webImage, text, dir))
	administer("create -f " + inRun(name+".json"))
	administer("wait pod/" + name + " --for jsonpath={.status.phase}=Succeeded")
	administer("delete pod " + name)
}
