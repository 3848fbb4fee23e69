package health

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// StatusGrace is how long an operator has to write the first status of a custom resource. Some never do.
const StatusGrace = 15 * time.Second

// Checker judges objects with the help of their cluster. It is safe for concurrent use.
type Checker struct {
	client        *kube.Client
	hasConditions sync.Map // of kube.Resource to func() bool
}

// NewChecker returns a checker that asks about each kind once.
func NewChecker(client *kube.Client) *Checker { return &Checker{client: client} }

// Check is like [Of], but a custom resource whose CRD declares conditions must have a status first.
// With explain, and for what has failed, it also looks at Pods.
func (c *Checker) Check(ctx context.Context, kind kube.Resource, obj *unstructured.Unstructured, explain bool) Health {
	switch health := Of(obj); {
	case obj != nil && obj.GetAnnotations()[RuleKey] != "":
		return health
	case health.State == Progressing && kind == kube.Claims && c.awaitsFirstPod(ctx, obj):
		return is(Healthy, "it is bound when a Pod first uses it")
	case health.State == Failed, health.State == Progressing && explain:
		return withPods(ctx, c.client, obj, health)
	case health.State != Healthy, health.Reason != "", len(object.Field[map[string]any](obj.Object, "status")) > 0, !c.declaresConditions(ctx, kind):
		return health
	case c.client.ServerTime().Sub(obj.GetCreationTimestamp().Time) < StatusGrace:
		return is(Progressing, "it has no status yet")
	}
	return Presume(fmt.Sprintf("it has no status after %s, so it counts as healthy", StatusGrace))
}

func (c *Checker) declaresConditions(ctx context.Context, kind kube.Resource) bool {
	if !strings.Contains(kind.Group, ".") { // every CRD's group has a dot
		return false
	}
	answer, _ := c.hasConditions.LoadOrStore(kind, sync.OnceValue(func() bool {
		schema, err := c.client.Discover().SchemaOf(ctx, kind)
		return err != nil || object.Field[any](schema, "properties", "status", "properties", "conditions") != nil // doubt costs only a short wait
	}))
	return answer.(func() bool)()
}

var storageClasses = kube.Resource{Group: "storage.k8s.io", Version: "v1", Kind: "StorageClass", Plural: "storageclasses"}

// awaitsFirstPod reports whether a claim is of a class that binds it at first use, and is still unused.
func (c *Checker) awaitsFirstPod(ctx context.Context, claim *unstructured.Unstructured) bool {
	const mode = "WaitForFirstConsumer"
	name := object.Field[string](claim.Object, "spec", "storageClassName")
	if name == "" || object.Field[string](claim.Object, "spec", "volumeName") != "" || claim.GetAnnotations()["volume.kubernetes.io/selected-node"] != "" {
		return false
	}
	class, err := c.client.Get(ctx, storageClasses.Ref("", name))
	if !apierrors.IsForbidden(err) {
		return class != nil && class.Object["volumeBindingMode"] == mode
	}
	events, _ := c.client.Events(ctx, claim.GetNamespace(), claim.GetUID()) // if Events cannot be read either, the claim has to be bound
	return slices.ContainsFunc(events, func(event corev1.Event) bool { return event.Reason == mode })
}
