// Package rollout installs and upgrades many machines over ssh, in an order that is safe for their cluster.
//
// It keeps no state: each run asks the machines what they are, so it can always be run again.
package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/problem"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/admin"
	"github.com/bulkhead/bulkhead/agent/internal/remote"
	"github.com/bulkhead/bulkhead/internal/bundle"
)

// Rollout is one run.
type Rollout struct {
	Hosts     []Host
	Bundle    *bundle.Bundle
	Images    []*bundle.Bundle
	PublicKey []byte   // which each machine checks them with again
	Binaries  []string // for the machines that this one does not run on
	SSHConfig string

	// Admin is needed only if no control plane is among the hosts.
	Admin   *rest.Config
	Drain   admin.DrainOptions
	NoDrain bool
	Batch   int // how many workers are changed at once; 0 for the default
	Skip    []string
	Timeout time.Duration
	DryRun  bool

	// Notify is given progress, and ShowPlan every machine's before the first change.
	Notify   func(string)
	ShowPlan func([]Outcome)

	machines []*machine
	founder  *machine // the one that starts the cluster, if there is none
	ca       []byte
}

// Outcome is what is planned for a machine, or what has been done.
type Outcome struct {
	Host         string `json:"host"`
	NodeName     string `json:"nodeName"`
	ControlPlane bool   `json:"controlPlane,omitempty"`
	node.Result
}

// atOnce is how many machines are asked or sent to at a time.
const atOnce = 10

// Run returns what has been done to each machine, as far as it has got.
func (r *Rollout) Run(ctx context.Context) (_ []Outcome, err error) {
	short := "/tmp" // a socket's path has about 100 bytes, and macOS's own folder takes half
	if runtime.GOOS == "windows" {
		short = ""
	}
	sockets, err := os.MkdirTemp(short, "bulkhead-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(sockets)
	var printing sync.Mutex
	for i, h := range r.Hosts {
		m := &machine{Host: h, connection: connect(h.SSH, r.SSHConfig, sockets+"/"+strconv.Itoa(i))}
		warned := map[string]bool{} // each request renders the config again
		m.notify = func(line string) {
			printing.Lock()
			defer printing.Unlock()
			if !warned[line] {
				r.Notify(h.SSH + ": " + line)
			}
			warned[line] = strings.HasPrefix(line, "warning: ")
		}
		defer m.close()
		r.machines = append(r.machines, m)
	}

	for _, stage := range []func(context.Context) error{r.survey, r.findCluster, r.planAll} {
		if err := stage(ctx); err != nil {
			return nil, problem.Reword(err.Error()+"\nno node was changed", err)
		}
	}
	var plans []Outcome
	for _, m := range r.machines {
		plans = append(plans, m.outcome(node.Result{MachineName: m.Config.MachineName, Changes: m.plan.Changes}))
	}
	if r.ShowPlan(plans); r.DryRun {
		return plans, nil
	}
	return r.change(ctx)
}

func (m *machine) outcome(result node.Result) Outcome {
	result.Changes = append([]node.Change{}, result.Changes...)
	return Outcome{m.SSH, m.plan.Config.NodeName, m.isControlPlane(), result}
}

// each does something on several machines at a time, and returns all their failures. After one, it begins no more.
func each(machines []*machine, limit int, work func(*machine) error) error {
	var group errgroup.Group
	var failed atomic.Bool
	group.SetLimit(limit)
	failures := make([]error, len(machines))
	for i, m := range machines {
		group.Go(func() error {
			if !failed.Load() {
				if err := work(m); err != nil {
					failed.Store(true)
					failures[i] = fmt.Errorf("%s: %w", m.SSH, err)
				}
			}
			return nil
		})
	}
	return errors.Join(append(failures, group.Wait())...)
}

func (r *Rollout) those(holds func(*machine) bool) []*machine {
	return slices.DeleteFunc(slices.Clone(r.machines), func(m *machine) bool { return !holds(m) })
}

// request returns one about a machine's config.
func (r *Rollout) request(verb remote.Verb, c node.Config) remote.Request {
	request := remote.Request{Verb: verb, Bundle: r.Bundle.Head, PublicKey: r.PublicKey, Skip: r.Skip, Timeout: r.Timeout, Drain: r.Drain, NoDrain: r.NoDrain}
	request.Config, _ = json.Marshal(c) // it was decoded
	for _, b := range r.Images {
		request.Images = append(request.Images, b.Head)
	}
	return request
}
