package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// A Job with a TTL is removed some time after it ends. That is no drift, and to create it again would
// run it again. So its entry remembers how it ended.

// failureEvents are the reasons with which the Job controller reports a failure.
var failureEvents = []string{"BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "MaxFailedIndexesExceeded", "FailedIndexes"}

func ttlOf(id object.ID, job map[string]any) (seconds int64, has bool) {
	if groupKind(id) != kindJob {
		return 0, false
	}
	seconds, err := strconv.ParseInt(fmt.Sprint(object.Field[any](job, "spec", "ttlSecondsAfterFinished")), 10, 64)
	return seconds, err == nil
}

// jobRecord returns what to remember of a member that has just been written or compared.
func (m *member) jobRecord(live *metav1.ObjectMeta) inventory.Job {
	ttl, has := ttlOf(m.id, m.body)
	if groupKind(m.id) != kindJob {
		return inventory.Job{}
	}
	record := inventory.Job{UID: live.UID, Expires: live.CreationTimestamp.Unix() + ttl, Hash: m.digestAnywhere()}
	switch {
	case m.entry.Job.UID == live.UID:
		record.Result = m.entry.Job.Result
	case !has:
		return inventory.Job{}
	}
	return record
}

// digestAnywhere is the member's digest, without the name of its file.
func (m *member) digestAnywhere() string {
	return (&member{body: withoutMarks(copyOf(m.body))}).digest()
}

// noteJob updates the record from a live object, if that is a Job with a TTL. An admission webhook may have
// added the TTL.
func noteJob(id object.ID, record *inventory.Job, live *unstructured.Unstructured) {
	ttl, has := ttlOf(id, live.Object)
	if !has {
		return
	}
	*record = inventory.Job{UID: live.GetUID(), Expires: live.GetCreationTimestamp().Unix() + ttl, Hash: record.Hash}
	if ended, succeeded := health.JobEnded(live); succeeded {
		record.Result = inventory.JobSucceeded
	} else if ended {
		record.Result = inventory.JobFailed
	}
}

// examineJob reports whether the member is a Job that has expired, and is not to run again.
func (r *run) examineJob(ctx context.Context, m *member, recorded inventory.Entry) (expired bool, _ error) {
	if _, has := ttlOf(m.id, m.body); !has && recorded.Job.UID == "" || !m.recorded {
		return false, nil
	}
	if m.live != nil && (recorded.Job.Result == "" || recorded.Job.UID != m.live.UID) {
		live, err := r.client.Get(ctx, m.ref())
		if err != nil {
			return false, err
		} else if m.live = kube.MetaOf(live); live != nil {
			noteJob(m.id, &m.entry.Job, live)
		} else {
			m.Action = Create
		}
	}
	isGoing := m.live != nil && m.live.DeletionTimestamp != nil && m.entry.Job.Result != ""
	isSame := recorded.Hash == m.hash || recorded.State == inventory.Applied && recorded.Job.Hash == m.digestAnywhere() || m.createOnly && recorded.State == inventory.Ignored
	if m.live != nil && !isGoing || !isSame {
		return false, nil
	}
	recorded.Job = m.entry.Job
	if !r.hasExpired(ctx, m.ref(), &recorded) || recorded.Job.Result == inventory.JobFailed && r.opts.Force {
		return false, ctx.Err()
	}
	m.Action, m.needsWrite, m.entry = Unchanged, false, recorded
	if recorded.Job.Result == inventory.JobFailed {
		m.Note = "it has failed and expired; to run it again, change it or pass --force"
	}
	return true, nil
}

// hasExpired reports whether a Job that is gone was removed by its TTL, and not by hand. It then
// sets the entry's result.
func (r *run) hasExpired(ctx context.Context, ref kube.Ref, entry *inventory.Entry) bool {
	record := &entry.Job
	if r.client.ServerTime().Unix()+1 < record.Expires { // both are rounded to seconds
		return false
	} else if record.Result != "" {
		return true
	}
	// Without the rights to ask, or once the server has forgotten, the result stays unknown.
	if entry.ResourceVersion != "" {
		if last, _ := r.client.LastState(ctx, ref, entry.ResourceVersion); last != nil {
			noteJob(ref.ID(), record, last)
			return record.Result != ""
		}
	}
	if record.UID != "" {
		events, _ := r.client.Events(ctx, ref.Namespace, record.UID)
		for _, event := range events {
			if event.Reason == "Completed" {
				record.Result = inventory.JobSucceeded
			} else if slices.Contains(failureEvents, event.Reason) {
				record.Result = inventory.JobFailed
			}
		}
	}
	if ctx.Err() == nil {
		record.Result = cmp.Or(record.Result, inventory.JobUnknown)
	}
	return true
}

// HealthOfExpired returns the health of a Job that has expired.
func HealthOfExpired(record inventory.Job) health.Health {
	switch record.Result {
	case inventory.JobSucceeded:
		return health.Health{State: health.Healthy, Reason: "it has succeeded and expired"}
	case inventory.JobFailed:
		return health.Health{State: health.Failed, Reason: "it has failed and expired"}
	}
	return health.Presume("it has expired and left no trace of its result, so it counts as healthy")
}

// healthOf judges a recorded object, which is nil if it is gone.
func (r *run) healthOf(ctx context.Context, ref kube.Ref, entry *inventory.Entry, live *unstructured.Unstructured, explain bool) health.Health {
	if live != nil {
		noteJob(ref.ID(), &entry.Job, live)
	} else if entry.Job != (inventory.Job{}) && r.hasExpired(ctx, ref, entry) {
		return HealthOfExpired(entry.Job)
	}
	return r.health.Check(ctx, ref.Resource, live, explain)
}
