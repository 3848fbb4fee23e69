package cluster

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/cluster/lease"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// The kinds of error that only a run on a cluster has. A run also returns the kinds of package problem.
const (
	ErrPrune  problem.Kind = "the prune failed"
	ErrRecord problem.Kind = "the set's record cannot be read or written"
)

const runAgain = "the set's record covers whatever was done; run again to finish"

// finalError adds the kind and the hint to an error that ends a run, and masks it.
func (r *run) finalError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return problem.Wrap(problem.Reword("interrupted", context.Canceled)).Hint(runAgain)
	case kube.IsTransient(err) && !kube.IsWebhookDown(err), errors.Is(err, lease.ErrLost):
		err = problem.Transient.Wrap(err)
	}
	switch cause := problem.Wrap(err); {
	case kube.IsUnreachable(err):
		err = cause.Hint("check the network, the kubeconfig and its context")
	case apierrors.IsUnauthorized(err):
		err = cause.Hint("the server does not accept the credentials; log in again")
	case apierrors.IsForbidden(err):
		err = cause.Hint("docs/rbac.md lists the rights that a set needs")
	case kube.IsWebhookDown(err):
		err = cause.Hint("that webhook blocks the set's own Secret or Lease; repair it, or exempt the set's namespace from it")
	case errors.Is(err, lease.ErrLost):
		err = cause.Hint(runAgain)
	}
	return problem.Mask(err, r.masker.Mask)
}

// fatal reports whether an error ends the run, and not just one object's part.
func fatal(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || errors.Is(err, lease.ErrLost) || kube.IsUnreachable(err))
}
