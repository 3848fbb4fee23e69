package check

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Registration brings changed labels and taints to a Node that exists. The kubelet gives them only
// to one that it creates. What is the same in both configs is left as others have made it.
type Registration struct {
	From       *node.Config // nil if this machine has not had that Node before
	To         node.Config
	Kubeconfig []byte
	Started    time.Time // when the run began, to recognize a Node that it has just created
}

// Check returns an error if the kubelet may not make the changes. If the server cannot be asked
// yet, [Registration.Update] finds out.
func (r Registration) Check(ctx context.Context) error {
	if r.From == nil {
		return nil
	}
	if refusal := r.update(ctx, "?dryRun=All"); errors.Is(refusal, system.Final) {
		return refusal
	}
	return nil
}

// Update makes the changes.
func (r Registration) Update(ctx context.Context) error {
	return system.Await(ctx, 30*time.Second, func() error { return r.update(ctx, "") })
}

func (r Registration) update(ctx context.Context, query string) error {
	labels, added, removed := r.changes()
	if len(labels)+len(added)+len(removed) == 0 {
		return nil
	}
	as, err := Access(r.To, r.Kubeconfig)
	if err != nil {
		return err
	}
	var live corev1.Node
	a, err := get(ctx, as, "/api/v1/nodes/"+r.To.NodeName, &live)
	if err = cmp.Or(err, a.err("the Node "+r.To.NodeName)); err != nil {
		return err
	}
	if age := a.date.Sub(live.CreationTimestamp.Time); r.From == nil && age <= time.Since(r.Started)+time.Second {
		return nil // it was registered with them, and a controller may have lifted a taint since
	}
	patch, commands := patchFor(&live, labels, added, removed)
	if commands == nil {
		return nil
	}
	return r.patch(ctx, as, query, patch, commands)
}

func (r Registration) patch(ctx context.Context, as *rest.Config, query string, patch nodePatch, commands []string) error {
	body, _ := json.Marshal(patch) // it is plain data
	a, err := send(ctx, as, http.MethodPatch, "/api/v1/nodes/"+r.To.NodeName+query, bytes.NewReader(body), new(corev1.Node))
	if a.status == http.StatusForbidden || a.status == http.StatusUnprocessableEntity {
		return system.Final.Wrap(problem.New("the Node %s exists, and the server does not let its kubelet make this change to its labels and taints", r.To.NodeName).
			Hint("run this, and then try again:\n  %s", strings.Join(commands, "\n  ")))
	}
	return cmp.Or(err, a.err("a change to the Node "+r.To.NodeName))
}

// changes returns the labels that differ, of which a removed one is nil, and the taints that come and go.
func (r Registration) changes() (labels map[string]*string, added, removed []corev1.Taint) {
	before, after := map[string]string{}, labelsOf(r.To)
	var taintsBefore []corev1.Taint
	if r.From != nil {
		before, taintsBefore = labelsOf(*r.From), taintsOf(*r.From)
	}
	labels = map[string]*string{}
	for key := range before {
		labels[key] = nil
	}
	for key, value := range after {
		if old, had := before[key]; had && old == value {
			delete(labels, key)
		} else {
			labels[key] = &value
		}
	}
	taints := taintsOf(r.To)
	added = slices.DeleteFunc(slices.Clone(taints), func(t corev1.Taint) bool { return slices.Contains(taintsBefore, t) })
	return labels, added, slices.DeleteFunc(taintsBefore, func(t corev1.Taint) bool { return indexOf(taints, t) >= 0 })
}

func labelsOf(c node.Config) map[string]string {
	labels := map[string]string{node.MachineNameLabel: c.MachineName}
	maps.Copy(labels, c.Kubelet.Labels)
	return labels
}

func taintsOf(c node.Config) (taints []corev1.Taint) {
	if merged, set := c.Kubelet.Config["registerWithTaints"]; set {
		encoded, _ := json.Marshal(merged)   // it was JSON
		_ = json.Unmarshal(encoded, &taints) // the kubelet refuses any that do not fit
		return taints
	}
	for _, written := range c.Kubelet.RegisterWithTaints {
		pair, effect, _ := strings.Cut(written, ":")
		key, value, _ := strings.Cut(pair, "=")
		taints = append(taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	return taints
}

// indexOf finds the taint with the same key and effect.
func indexOf(taints []corev1.Taint, wanted corev1.Taint) int {
	return slices.IndexFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) })
}

type nodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Labels          map[string]*string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Taints *[]corev1.Taint `json:"taints,omitempty"`
	} `json:"spec"`
}

// patchFor returns the changes that a Node still lacks, as a patch and as kubectl's commands.
func patchFor(live *corev1.Node, labels map[string]*string, added, removed []corev1.Taint) (patch nodePatch, commands []string) {
	patch.Metadata.ResourceVersion, patch.Metadata.Labels = live.ResourceVersion, map[string]*string{}
	var words []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch value, has := live.Labels[key]; {
		case labels[key] == nil && has:
			patch.Metadata.Labels[key], words = nil, append(words, key+"-")
		case labels[key] != nil && (!has || value != *labels[key]):
			patch.Metadata.Labels[key], words = labels[key], append(words, key+"="+*labels[key])
		}
	}
	if words != nil {
		commands, words = append(commands, "kubectl label node "+live.Name+" --overwrite "+strings.Join(words, " ")), nil
	}
	taints := append([]corev1.Taint{}, live.Spec.Taints...)
	for _, t := range removed {
		if at := indexOf(taints, t); at >= 0 {
			taints, words = slices.Delete(taints, at, at+1), append(words, t.Key+":"+string(t.Effect)+"-")
		}
	}
	for _, t := range added {
		if at := indexOf(taints, t); at < 0 {
			taints, words = append(taints, t), append(words, t.ToString())
		} else if taints[at].Value != t.Value {
			taints[at], words = t, append(words, t.ToString())
		}
	}
	if words != nil {
		patch.Spec.Taints, commands = &taints, append(commands, "kubectl taint node "+live.Name+" --overwrite "+strings.Join(words, " "))
	}
	return patch, commands
}
