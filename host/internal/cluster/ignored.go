package cluster

import (
	"context"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// keyIgnoreFields lists the fields that are set at creation, and then left to other managers.
const keyIgnoreFields = "bulkhead.dev/ignore-fields"

// parseIgnored returns the steps of each JSON pointer in a value of keyIgnoreFields.
func parseIgnored(value string, body map[string]any) (pointers [][]string, _ error) {
	for written := range strings.SplitSeq(value, ",") {
		if written = strings.TrimSpace(written); written == "" {
			continue
		}
		refuse := func(cause string) error {
			return problem.New("%s: %q %s", keyIgnoreFields, written, cause).Hint("write JSON pointers with commas between them, such as /spec/replicas; in a key, / is ~1 and ~ is ~0")
		}
		steps := strings.Split(written, "/")
		if steps[0] != "" || slices.Contains(steps[1:], "") || strings.ContainsAny(strings.NewReplacer("~0", "", "~1", "").Replace(written), "~ \n") {
			return nil, refuse("is not a JSON pointer")
		}
		steps = steps[1:]
		for i, step := range steps {
			steps[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(step)
		}
		switch first := steps[0]; {
		case first == "stringData" && body["kind"] == "Secret":
			steps[0] = "data"
		case first == "apiVersion" || first == "kind" || first == "metadata" && (len(steps) != 3 || isOurKey(steps[2])):
			return nil, refuse("covers what names the object, or marks it as the set's")
		}
		if !fits(body, steps) {
			return nil, refuse("does not fit the object: a list takes the number of an item, and a plain value has no parts")
		}
		pointers = append(pointers, steps)
	}
	return pointers, nil
}

func isOurKey(key string) bool {
	return key == labelPartOf || key == annotationInventory || strings.HasPrefix(key, "bulkhead.dev/")
}

// fits reports whether a pointer's steps match the shape of node. A key that the source lacks is allowed.
func fits(node any, steps []string) bool {
	if len(steps) == 0 || node == nil {
		return true
	}
	switch node := node.(type) {
	case map[string]any:
		return fits(node[steps[0]], steps[1:])
	case map[string]string:
		return len(steps) == 1
	case []any:
		i, err := strconv.Atoi(steps[0])
		return err == nil && i >= 0 && i < len(node) && fits(node[i], steps[1:])
	}
	return false
}

// ignores reports whether a field, or one above it, is left to others.
func (m *member) ignores(field ...string) bool {
	return slices.ContainsFunc(m.ignored, func(steps []string) bool { return slices.Equal(steps, field[:min(len(steps), len(field))]) })
}

// ignoreToo adds to the member the pointers of another value of keyIgnoreFields, if they fit it.
func (m *member) ignoreToo(value string) {
	for written := range strings.SplitSeq(value, ",") {
		if pointers, _ := parseIgnored(written, m.body); len(pointers) == 1 && !m.ignores(pointers[0]...) {
			m.ignored = append(m.ignored, pointers[0])
			m.annotations[keyIgnoreFields] = strings.TrimPrefix(m.annotations[keyIgnoreFields]+","+strings.TrimSpace(written), ",")
		}
	}
}

// withoutIgnored returns a copy of a body that leaves the ignored fields of the live object as they are.
func (m *member) withoutIgnored(body map[string]any, owners *metav1.ObjectMeta) map[string]any {
	copied, _ := withServersNumbers(body) // the server refuses a number that does not fit
	for _, steps := range m.ignored {
		fields.Leave(owners, m.whole.Object, copied, steps)
	}
	return copied
}

// carryIgnored gives a member that is to be recreated the live values of its ignored fields. Values that tie the old
// object to a volume stay behind, and so do those that the server refuses in a new object.
func (r *run) carryIgnored(ctx context.Context, m *member) {
	if m.whole == nil || stores[groupKind(m.id)] != nil {
		return
	}
	successor := &member{node: m.node, resource: m.resource, body: m.withoutIgnored(m.body, new(metav1.ObjectMeta))}
	if r.dryRunCreate(ctx, successor) == nil {
		m.body = successor.body
	}
}
