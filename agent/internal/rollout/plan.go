package rollout

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/config"
	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"
	"github.com/bulkhead/bulkhead/agent/internal/remote"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// survey reaches every machine. It logs in to one at a time, since ssh may ask about a key or for a password.
func (r *Rollout) survey(ctx context.Context) error {
	binaries, err := readBinaries(r.Binaries)
	if err != nil {
		return err
	} else if err := each(r.machines, 1, func(m *machine) error { return m.greet(ctx, binaries) }); err != nil {
		return err
	}
	pipeline := bundle.Manifest{Project: r.Bundle.Project, Downloads: r.Bundle.Downloads}
	return each(r.machines, atOnce, func(m *machine) error {
		if err := m.stageBinary(ctx); err != nil {
			return err
		}
		response, err := m.ask(ctx, remote.Request{Verb: remote.Survey, Blobs: pipeline.Blobs()})
		if m.Machine = response.Machine; err != nil {
			return err
		}
		return m.send(ctx, m.Lacks, []*bundle.Bundle{r.Bundle})
	})
}

// findCluster decides which cluster the machines belong in, or that one of them is to start it.
func (r *Rollout) findCluster(context.Context) error {
	planes, members := r.those((*machine).isControlPlane), r.those(func(m *machine) bool { return m.Member })
	begun := r.those(func(m *machine) bool { return m.ControlPlane && !m.Joins && !m.Member })
	if len(planes) > 1 && slices.ContainsFunc(planes, func(m *machine) bool { return m.Config.Kubelet.ApiServer == "" }) {
		return problem.New("a second control plane needs a stable endpoint").Hint("set Kubelet.ApiServer to a DNS name or a load balancer that leads to the first, such as api.example:6443")
	}
	if len(planes) == 2 {
		r.Notify("warning: with two control planes, the cluster stops whenever either does; use one or three")
	}
	var source string // of the CA
	switch stated := r.machines[0].Config; {
	case len(members) > 0:
		r.ca, source = members[0].CA, members[0].SSH
	case len(planes) == 0 || planes[0].Config.Cluster.CaCertBase64 != "":
		var err error
		if r.ca, source = config.CA(stated), "the config"; len(r.ca) == 0 && r.Admin != nil {
			err = rest.LoadTLSFiles(r.Admin)
			r.ca, source = r.Admin.CAData, "the kubeconfig"
		}
		if err != nil || len(r.ca) == 0 {
			return cmp.Or(err, error(errNoAdmin))
		}
	default:
		r.founder = append(begun, planes...)[0]
		if taken := r.those(func(m *machine) bool { return m.HasCluster && (m != r.founder || len(begun) == 0) }); len(taken) > 0 {
			return problem.New("no listed control plane has a cluster, and %s belongs to one, so a new one is not started", taken[0].SSH).
				Hint("list that cluster's control planes, or restore one from a snapshot; or if it is gone, run `bulkhead node reset` on %s", taken[0].SSH)
		}
		return nil
	}
	if r.Admin != nil && rest.LoadTLSFiles(r.Admin) == nil && len(r.Admin.CAData) > 0 && !kubeadm.SameCA(r.Admin.CAData, r.ca) {
		return problem.New("the kubeconfig is for another cluster than %s", source).Hint("give this cluster's")
	}
	for _, m := range r.machines {
		if stated := config.CA(m.Config); len(m.CA) > 0 && !kubeadm.SameCA(m.CA, r.ca) || len(stated) > 0 && !kubeadm.SameCA(stated, r.ca) {
			return problem.New("%s, or its config, belongs to another cluster than %s", m.SSH, source).Hint("take it off the list; or to move it, run `bulkhead node reset` there")
		}
	}
	return nil
}

var errNoAdmin = problem.New("no control plane is among the hosts, so nothing can make tokens or drain Nodes").Hint("give one the Role control-plane, or pass --kubeconfig with an administrator's kubeconfig")

// configFor returns a machine's config, with as much as is known by now of the cluster that it joins.
func (r *Rollout) configFor(m *machine) node.Config {
	c := m.Config
	if m == r.founder || m.Member {
		return c
	}
	if c.Cluster.CaCertBase64 == "" {
		c.Cluster.CaCertBase64 = base64.StdEncoding.EncodeToString(r.ca)
	}
	if planes := r.those((*machine).isControlPlane); c.Kubelet.ApiServer == "" && len(planes) > 0 {
		address, _, _ := strings.Cut(planes[0].plan.Config.NodeIP, ",")
		c.Kubelet.ApiServer = cmp.Or(planes[0].Config.Kubelet.ApiServer, kubeadm.LocalServer(address))
	} else if c.Kubelet.ApiServer == "" && r.Admin != nil {
		c.Kubelet.ApiServer = cmp.Or(m.Server, r.Admin.Host)
	}
	return c
}

// planAll plans the control planes first, since the workers' configs name their address.
func (r *Rollout) planAll(ctx context.Context) error {
	for _, isControlPlane := range []bool{true, false} {
		err := each(r.those(func(m *machine) bool { return m.isControlPlane() == isControlPlane }), atOnce, func(m *machine) error {
			request := r.request(remote.Plan, r.configFor(m))
			request.Joins = m != r.founder
			response, err := m.ask(ctx, request)
			m.plan = response.Outlook
			return err
		})
		if err != nil {
			return err
		}
	}
	return r.checkAgreement()
}

// checkAgreement refuses machines that would be one Node, or that would not reach each other.
func (r *Rollout) checkAgreement() (failures error) {
	type claim struct{ what, value string }
	claimed, first := map[claim]*machine{}, r.machines[0]
	for _, m := range r.machines {
		c := m.plan.Config
		for _, own := range []claim{{"are the same machine", m.ID}, {"have the same NodeName", c.NodeName}, {"have the same NodeIP", c.NodeIP}} {
			if other := claimed[own]; other != nil && own.value != "" {
				failures = errors.Join(failures, problem.New("%s and %s %s", other.SSH, m.SSH, own.what).Hint("list each machine once, and give each its own name and address in its Config"))
				break
			}
			claimed[own] = m
		}
		network := func(c node.Config) string {
			return fmt.Sprint(c.CNI.AddOn, " ", c.CNI.NodeCIDR, " ", c.Cluster.PodCIDR)
		}
		if network(c) != network(first.plan.Config) && (c.CNI.AddOn == node.BuiltInNetwork || first.plan.Config.CNI.AddOn == node.BuiltInNetwork) {
			failures = errors.Join(failures, problem.New("%s and %s would not have the same network: %s, and %s", first.SSH, m.SSH, network(first.plan.Config), network(c)).
				Hint("the built-in network needs all machines on one link; for a routed site, name another in CNI.AddOn"))
		}
	}
	return failures
}
