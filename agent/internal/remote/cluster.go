package remote

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/agent/internal/admin"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// asControlPlane uses the machine's own admin.conf, which never leaves it.
func asControlPlane(ctx context.Context, request Request, notify func(string), response *Response) error {
	journal, err := converge.ReadJournal()
	if err != nil {
		return err
	} else if journal.ControlPlane == nil {
		return problem.New("this machine is not a control plane")
	}
	machine := &kubeadm.Machine{Goal: journal.ControlPlane.Goal, Record: journal.ControlPlane}
	as, err := kubeadm.Admin(kubeadm.LocalServer(machine.Goal.Address))
	if err != nil {
		return err
	}
	cluster, err := admin.Connect(as, notify)
	if err != nil {
		return err
	}
	if request.Verb == Invite && request.ControlPlane {
		key := make([]byte, 32)
		_, _ = rand.Read(key) // it never fails
		response.CertificateKey = hex.EncodeToString(key)
		if err := machine.ShareKeys(ctx, response.CertificateKey); err != nil {
			return err
		}
	}
	return Administer(ctx, cluster, request, response)
}

// Administer does what a request asks of a cluster.
func Administer(ctx context.Context, cluster *admin.Cluster, request Request, response *Response) (err error) {
	if err := system.Await(ctx, max(request.Timeout, time.Second), func() error { return cluster.Ready(ctx) }); err != nil {
		return fmt.Errorf("the API server is not ready: %w", err)
	}
	switch request.Verb {
	case Await:
	case Invite:
		response.Token, err = cluster.NewToken(ctx)
	case Revoke:
		err = cluster.Revoke(ctx, request.Token, request.ControlPlane)
	case CheckDrain:
		_, err = cluster.CheckDrain(ctx, request.Node, request.Drain)
	case Drain:
		err = cluster.Drain(ctx, request.Node, request.Drain)
	case Uncordon:
		err = cluster.Uncordon(ctx, request.Node)
	default:
		err = fmt.Errorf("there is no request %q", request.Verb)
	}
	return err
}
