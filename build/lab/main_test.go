//go:build lab

// Package lab tests the node agent on real hosts: a control plane, systemd,
// containerd and kubelets, in namespaces that have no route out. It needs root, and
// bin/bulkhead. `make test-node` runs it.
package lab

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/build/tools"
)

// What the process outside the namespaces tells the one inside.
const (
	runVariable      = "LAB_RUN"
	assetsVariable   = "LAB_ASSETS"
	cgroupsVariable  = "LAB_CGROUPS"
	partsVariable    = "LAB_PARTS"
	previousVariable = "LAB_PARTS_PREVIOUS"
	programPrefix    = "LAB_PROGRAM_"
)

// longVariable asks for what only the long tests need.
const longVariable = "LAB_LONG"

var programs = []string{"etcd", "kubeadm", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "kubelet", "kubelet-previous"}

func program(name string) string { return os.Getenv(programPrefix + name) }

func TestMain(m *testing.M) {
	log.SetFlags(0)
	run := outside
	if filepath.Base(os.Args[0]) == "embedded-agent" {
		run = embeddedAgent
	} else if os.Getenv(runVariable) != "" {
		run = func() error { return inside(m) }
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// must runs a program, and returns what it printed.
func must(words ...string) string {
	output, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	if err != nil {
		log.Panicf("%s: %v\n%s", words, err, output)
	}
	return strings.TrimSpace(string(output))
}

// prepared returns the folder that a script of this package has filled. It runs
// once for each version of the script.
func prepared(script string) (string, error) {
	cache, err := tools.Dir()
	source, readErr := os.ReadFile(script)
	if err := errors.Join(err, readErr); err != nil {
		return "", err
	}
	dir := filepath.Join(cache, fmt.Sprintf("lab-%.6x", sha256.Sum256(source)))
	return dir, tools.Locked(context.Background(), func() error {
		if _, err := os.Stat(dir + "/done"); err == nil {
			return nil
		}
		log.Printf("running %s, once for this machine", script)
		must("mkdir", "-p", dir)
		must("./"+script, dir)
		return os.WriteFile(dir+"/done", nil, 0o600)
	})
}

// outside is all that uses the network. When the first process of the namespaces
// ends, the kernel ends the rest, which leaves only files and cgroups.
func outside() (err error) {
	assets, err := prepared("assets.sh")
	if err != nil {
		return err
	}
	environment := []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin:" + assets + "/tools", assetsVariable + "=" + assets}
	scripts := map[string]string{partsVariable: "parts.sh"}
	if os.Getenv(longVariable) != "" {
		scripts[previousVariable], programs = "parts-previous.sh", append(programs, "kubeadm-previous")
	}
	if os.Getenv(vmVariable) != "" {
		scripts = map[string]string{vmVariable: "vm.sh"}
	}
	for variable, script := range scripts {
		dir, err := prepared(script)
		if err != nil {
			return err
		}
		environment = append(environment, variable+"="+dir)
	}
	for _, name := range programs {
		path, err := tools.Path(context.Background(), name)
		if err != nil {
			return err
		}
		environment = append(environment, programPrefix+name+"="+path)
	}
	run, err := os.MkdirTemp(filepath.Dir(assets), "lab-run-") // on a disk, which containerd needs
	if err != nil {
		return err
	}
	defer must("rm", "-rf", "--one-file-system", run)
	cgroups := ownCgroups(filepath.Base(run))
	defer func() { err = errors.Join(err, removeCgroups(cgroups)) }()

	lab := exec.Command("unshare", slices.Concat([]string{"--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"}, os.Args)...)
	lab.Env = append(environment, runVariable+"="+run, "HOME="+run, cgroupsVariable+"="+strings.Join(cgroups, " "), "LAB_CONTAINERD="+os.Getenv("LAB_CONTAINERD"))
	lab.Stdout, lab.Stderr, lab.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return lab.Run()
}

// ownCgroups names a child of this process's cgroup in each hierarchy of cgroup v1.
func ownCgroups(name string) (dirs []string) {
	for line := range strings.Lines(must("cat", "/proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		hierarchy := filepath.Join("/sys/fs/cgroup", cmp.Or(strings.TrimPrefix(parts[1], "name="), "unified"))
		if _, err := os.Stat(hierarchy + "/cgroup.procs"); err == nil {
			dirs = append(dirs, filepath.Join(hierarchy, parts[2], name))
		}
	}
	return dirs
}

func removeCgroups(tops []string) (err error) {
	for _, top := range tops {
		var dirs []string
		_ = filepath.WalkDir(top, func(dir string, entry fs.DirEntry, err error) error { // a test may have made none
			if err == nil && entry.IsDir() {
				dirs = append(dirs, dir)
			}
			return nil
		})
		for _, dir := range slices.Backward(dirs) {
			// Its processes take a moment to end.
			failure := os.Remove(dir)
			for end := time.Now().Add(10 * time.Second); errors.Is(failure, syscall.EBUSY) && time.Now().Before(end); failure = os.Remove(dir) {
				time.Sleep(50 * time.Millisecond)
			}
			err = errors.Join(err, failure)
		}
	}
	return err
}

func inside(m *testing.M) error {
	must("mount", "-t", "tmpfs", "tmpfs", "/run")
	must("ip", "link", "set", "lo", "up")
	// A bridge with no address of its own takes that of a port, so each new host could cut off the others.
	must("ip", "link", "add", "lab0", "address", "02:00:00:00:00:01", "up", "type", "bridge")
	must("ip", "address", "add", serverIP+"/24", "dev", "lab0")
	if routes := must("ip", "route", "show", "default"); routes != "" {
		return fmt.Errorf("the lab has a route out: %s", routes)
	}
	startControlPlane()
	fillShared()
	if m.Run() != 0 {
		return errors.New("FAIL")
	}
	return nil
}

func inRun(name ...string) string {
	return filepath.Join(os.Getenv(runVariable), filepath.Join(name...))
}

func asset(name string) string { return filepath.Join(os.Getenv(assetsVariable), name) }

func write(name, contents string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(contents), 0o755)); err != nil {
		log.Panic(err)
	}
}

// await calls try until it succeeds, and returns its last error if it never does.
func await(limit time.Duration, try func() error) error {
	for end := time.Now().Add(limit); ; time.Sleep(200 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(end) {
			return err
		}
	}
}
