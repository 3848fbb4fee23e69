package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// weighObjections fails each member that the server objected to, unless this
// very run may remove the cause. That can be told only once all are examined.
func (r *run) weighObjections(ctx context.Context, p *plan) error {
	all := append(p.earlierInOrder(), p.members...)
	changing := filter(all, func(m *member) bool { return m.Action != Unchanged && m.stage != stageConfig })
	for _, m := range p.members {
		if m.Outcome == Failed || !m.needsWrite {
			continue
		}
		// A dry run does not see that an address is taken, so blockers are looked
		// for even without an objection.
		var blockers []*removal
		if r.opts.PruneFirst {
			blockers = r.blockers(ctx, p, m, m.objection)
		}
		for _, x := range blockers {
			x.inTheWay = true
			m.Unchecked = fmt.Sprintf("%s is in its way until it is pruned", x.id)
		}
		if m.objection == nil || len(blockers) > 0 {
			continue
		}
		if m.Unchecked = p.excuse(m, all, changing); m.Unchecked != "" {
			continue
		}
		switch {
		case immutableFields(m.objection) != nil && m.live != nil:
			if err := r.examineReplacement(ctx, p, m); err != nil {
				return err
			}
		case r.opts.NoValidate:
			m.Unchecked = "validation is off, and the server objects: " + m.objection.Error()
		default:
			m.fail(r.explain(ctx, p, m, m.objection))
		}
	}
	return ctx.Err()
}

// excuse says why an objection to m proves nothing yet, or returns "".
func (p *plan) excuse(m *member, all, changing []*member) string {
	err := m.objection
	after := func(other *member) string { return fmt.Sprintf("it depends on %s, which this run changes", other.id) }
	switch {
	case kube.IsWebhookDown(err):
		return err.Error()
	case strings.Contains(err.Error(), "does not support dry run"):
		return err.Error()
	case m.schemaChanges():
		return after(m.crd)
	case kube.IsSchemaError(err), apierrors.IsInvalid(err) && !byAdmission(err), kube.IsTransient(err):
		return "" // the object is wrong in itself, or the server is unwell
	}
	if namespace := p.expected(namespaceID(m.id.Namespace)); namespace != nil {
		if namespace.Action == Create && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
			return fmt.Sprintf("%s does not exist yet", namespace.id)
		}
		// Its labels choose the Pod security level, and the webhooks.
		if namespace.Action != Unchanged && (byAdmission(err) || strings.Contains(err.Error(), "PodSecurity")) {
			return after(namespace)
		}
	}
	for _, id := range m.dependsOn {
		if dependency := p.expected(id); dependency != nil && dependency.Action != Unchanged {
			return after(dependency)
		}
	}
	if other := namedIn(err, m, all); other != nil {
		return after(other)
	}
	for _, other := range changing {
		if other != m && governs(other, m, err) {
			return after(other)
		}
	}
	return ""
}

// namedIn returns a changing member that the refusal of m names, by its kind
// and its name, such as a ServiceAccount that is not found.
func namedIn(refusal error, m *member, all []*member) *member {
	reason, words := wordsOf(refusal)
	for _, other := range all {
		nearby := other.id.Namespace == m.id.Namespace || other.id.Namespace == "" && groupKind(other.id) != kindNamespace
		if other != m && other.Action != Unchanged && nearby && words[strings.ToLower(other.id.Name)] && strings.Contains(reason, strings.ToLower(other.id.Kind)) {
			return other
		}
	}
	return nil
}

// wordsOf returns the reason that a refusal gives, in lower case, and its words.
func wordsOf(refusal error) (reason string, words map[string]bool) {
	reason, words = strings.ToLower(refusal.Error()), map[string]bool{}
	for _, start := range []string{" is forbidden: ", " denied the request: "} { // what comes before names the object, or the webhook
		if _, rest, found := strings.Cut(reason, start); found {
			reason = rest
		}
	}
	for word := range strings.FieldsFuncSeq(reason, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'/,()[]<>`, r) }) {
		words[strings.TrimRight(word, ":.")] = true
	}
	return reason, words
}

// byAdmission reports whether a policy or a webhook refused, not the API itself.
func byAdmission(err error) bool {
	return strings.Contains(err.Error(), "admission webhook") || strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
}

// governs reports whether rule is among what made the server refuse m, for the
// kinds that a refusal does not name.
func governs(rule, m *member, refusal error) bool {
	text := refusal.Error()
	nearby := rule.id.Namespace == "" || rule.id.Namespace == m.id.Namespace
	switch {
	case rule.id.Group == groupAdmission:
		return hasWebhookIn(rule.body, refusal)
	case !apierrors.IsForbidden(refusal) || !nearby:
		return false
	case rule.id.Group == groupRBAC:
		return (strings.Contains(text, " cannot ") || strings.Contains(text, "attempting to grant")) && mayGrant(rule, text)
	case rule.id.Group == "" && rule.id.Kind == "ResourceQuota":
		return strings.Contains(text, "quota")
	case rule.id.Group == "" && rule.id.Kind == "LimitRange":
		return strings.Contains(text, "quota") || strings.Contains(text, " per ")
	}
	return false
}

// mayGrant reports whether a role or a binding could give more rights to the
// user that a refusal names. A new role gives none until it is bound.
func mayGrant(rule *member, refusal string) bool {
	if rule.stage != stageBinding {
		return rule.Action != Create
	}
	return slices.ContainsFunc(object.Field[[]any](rule.body, "subjects"), func(subject any) bool {
		name := object.Field[string](subject, "name")
		switch object.Field[string](subject, "kind") {
		case "User":
			return strings.Contains(refusal, fmt.Sprintf("%q", name))
		case "ServiceAccount":
			return strings.Contains(refusal, ":"+name+`"`)
		}
		return true // a refusal need not name the user's groups
	})
}

// explain adds the fix to the server's refusal of m, where we know it.
func (r *run) explain(ctx context.Context, p *plan, m *member, err error) error {
	if blockers := r.blockers(ctx, p, m, err); len(blockers) > 0 {
		return problem.Wrap(err).Hint("%s is in the way, and would be pruned only after this apply; %s deletes it first", blockers[0].id, problem.PruneFirst)
	}
	switch {
	case kube.IsSchemaError(err):
		_, cause, found := strings.Cut(err.Error(), "): ")
		if !found {
			cause = err.Error()
		}
		if start, _, unquoted := strings.Cut(cause, "expected string, got &value."); unquoted {
			return problem.New("%sexpected string", strings.Join(strings.Fields(start), " ")+" ").Hint("put the value in quotes")
		}
		return problem.New("%s", strings.Join(strings.Fields(cause), " ")).Hint("check the spelling and the type; `kubectl explain %s` lists the fields", strings.ToLower(m.id.Kind))
	case kube.IsWebhookDown(err):
		return problem.Wrap(err).Hint("repair that webhook's backend; if the webhook blocks its own backend, exempt the backend's namespace with a namespaceSelector")
	case apierrors.IsNotFound(err) && strings.HasPrefix(err.Error(), "namespaces ") && p.member(namespaceID(m.id.Namespace)) == nil:
		return problem.Wrap(err).Hint("add that Namespace to the source, or create it")
	}
	return err
}
