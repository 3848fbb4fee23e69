package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/bulkhead/bulkhead/internal/version"

	"github.com/google/renameio/v2/maybe"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/config"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/install"
	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Where the binary is on a machine.
const (
	// StagedBinary is where a rollout uploads the binary, so that planning replaces no installed program.
	StagedBinary = converge.StateDir + "/bulkhead"
	// Binary is where it is installed before the first change, since an older release may not read the journal.
	Binary = "/usr/local/bin/bulkhead"
)

// Serve answers a request. The job has the functions that report progress.
func Serve(ctx context.Context, in io.Reader, job *install.Job) (response Response) {
	var request Request
	decoder := json.NewDecoder(in)
	err := decoder.Decode(&request)
	if err == nil && request.Version != version.String() {
		err = problem.New("the rollout is Bulkhead %s, and the binary that it has sent is %s", request.Version, version.String()).Hint("give --binary a build of the same release")
	} else if err == nil {
		job.WaitForLock = true
		err = serve(ctx, request, io.MultiReader(decoder.Buffered(), in), job, &response)
	}
	if err != nil {
		response.Error = problem.Format(err)
	}
	return response
}

func serve(ctx context.Context, request Request, rest io.Reader, job *install.Job, response *Response) (err error) {
	switch request.Verb {
	case Survey:
		response.Machine, err = survey(ctx, job, request.Blobs)
		return err
	case Receive:
		return receive(rest, request.Blobs)
	case Wake:
		_, err := system.Host.Run(ctx, "systemctl", "start", "--no-block", converge.KubeletUnit)
		return err
	case Plan, Load, Apply:
		return change(ctx, request, job, response)
	}
	return asControlPlane(ctx, request, job.Notify, response)
}

func survey(ctx context.Context, job *install.Job, blobs []store.Blob) (m Machine, _ error) {
	journal, err := job.Settled(ctx)
	if err != nil {
		return m, err
	}
	network, _ := os.Readlink("/proc/self/ns/net") // containers share a kernel
	m = Machine{ID: system.Read("/proc/sys/kernel/random/boot_id") + network, Installed: journal.Current != nil, Unfinished: journal.Unfinished}
	m.HasCluster = m.Installed || journal.ControlPlane != nil || kubeadm.HasFiles() || kubeadm.IsJoined()
	if record := journal.ControlPlane; record != nil {
		m.ControlPlane, m.Joins, m.Member = true, record.Joins, record.Member
	}
	if m.HasCluster {
		m.CA = []byte(system.Read(kubeadm.CAFile))
	}
	if g := journal.Current; g != nil && !m.ControlPlane {
		m.CA, m.Server, m.Healthy = config.CA(g.Config), g.Config.Kubelet.ApiServer, install.Works(ctx, journal)
	}
	for _, blob := range blobs {
		if !converge.Store.Has(blob) {
			m.Lacks = append(m.Lacks, blob)
		}
	}
	return m, nil
}

func receive(contents io.Reader, blobs []store.Blob) error {
	for _, blob := range blobs {
		if added, err := converge.Store.Add(io.LimitReader(contents, blob.Size)); err != nil {
			return err
		} else if added != blob {
			return fmt.Errorf("%s did not arrive whole", blob.Digest)
		}
	}
	return nil
}

func change(ctx context.Context, request Request, job *install.Job, response *Response) (err error) {
	job.Joins = request.Joins
	job.Skip, job.Timeout, job.Drain = request.Skip, request.Timeout, install.Drain{DrainOptions: request.Drain, Off: request.NoDrain}
	if job.Bundle, err = bundle.OpenHead(request.Bundle, request.PublicKey, converge.Store); err != nil {
		return err
	}
	for _, head := range request.Images {
		b, err := bundle.OpenHead(head, request.PublicKey, converge.Store)
		if err != nil {
			return err
		}
		job.Images = append(job.Images, b)
	}
	c, err := config.Parse(request.Config, config.NeedsNoCluster, job.Bundle.Versions)
	if err == nil && c.ControlPlane == nil && c.Kubelet.Auth == (node.Auth{}) {
		c.Kubelet.Auth.BootstrapToken, err = install.StoredToken()
	}
	if err != nil {
		return err
	}
	switch request.Verb {
	case Plan:
		response.Outlook, err = job.Look(ctx, c, request.AskServer)
		return err
	case Load:
		if err := keepBinary(); err != nil {
			return err
		}
		response.Result, err = job.Load(ctx, c)
		return err
	}
	if err := keepBinary(); err != nil {
		return err
	}
	if response.Result, err = job.Apply(ctx, c); err != nil {
		journal, failure := converge.ReadJournal()
		response.Machine.Healthy = failure == nil && !journal.Unfinished
	}
	return err
}

// keepBinary installs this program, so that the machine's own commands can read its journal.
func keepBinary() error {
	own, err := os.ReadFile("/proc/self/exe")
	if installed, _ := os.ReadFile(Binary); err != nil || bytes.Equal(own, installed) { // it may not be there
		return err
	}
	return cmp.Or(os.MkdirAll(filepath.Dir(Binary), 0o755), maybe.WriteFile(Binary, own, 0o755))
}
