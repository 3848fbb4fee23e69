package cluster

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// blockers returns the objects that this run would prune, and that stand in
// the way of applying m: a prune waits for the apply, so neither would happen.
// The refusal is the server's, or nil if it has made none yet.
func (r *run) blockers(ctx context.Context, p *plan, m *member, refusal error) []*removal {
	suspects := filter(p.removals, func(x *removal) bool { return x.Action == Remove && x.Outcome == Planned })
	if len(suspects) == 0 {
		return nil
	}
	// An object that cannot be read is not blamed.
	whose := func(among func(x *removal) bool, holds func(live map[string]any) bool) []*removal {
		return filter(filter(suspects, among), func(x *removal) bool {
			live, _ := r.client.Get(ctx, x.ref)
			return live != nil && holds(live.Object)
		})
	}
	sameKind := func(x *removal) bool { return groupKind(x.id) == groupKind(m.id) }
	if wanted := allocations(m.body); groupKind(m.id) == kindService && len(wanted) > 0 && (refusal == nil || strings.Contains(refusal.Error(), "already allocated")) {
		return whose(sameKind, func(live map[string]any) bool {
			return slices.ContainsFunc(allocations(live), func(held string) bool { return slices.Contains(wanted, held) })
		})
	}
	if refusal == nil || kube.IsSchemaError(refusal) || kube.IsDenied(refusal) {
		return nil
	}
	if hooks := whose(func(x *removal) bool { return x.id.Group == groupAdmission }, func(live map[string]any) bool { return hasWebhookIn(live, refusal) }); len(hooks) > 0 {
		return hooks
	}
	if exceedsQuota(refusal) && m.live == nil {
		return makeRoom(m, suspects, quotaRefusal.FindStringSubmatch(refusal.Error())[1])
	}
	if !byAdmission(refusal) && !apierrors.IsForbidden(refusal) {
		return nil
	}
	reason, words := wordsOf(refusal)
	isClash := clashPhrase.MatchString(reason)
	if named := filter(suspects, func(x *removal) bool {
		return words[strings.ToLower(x.id.Name)] && x.id.Name != m.id.Name && (sameKind(x) && isClash || x.id.Group == groupAdmission)
	}); len(named) > 0 || !isClash {
		return named
	}
	// The refusal names no object, so look for one that holds a value which m asks for, such as a host.
	wanted := claimsOf(m.body, words)
	return whose(sameKind, func(live map[string]any) bool {
		return slices.ContainsFunc(claimsOf(live, words), func(held string) bool { return slices.Contains(wanted, held) })
	})
}

// clashPhrase matches how webhooks and policies say that two objects cannot both exist.
var clashPhrase = regexp.MustCompile(`already|duplicat|conflict|collid|collision|overlap|unique|in use|taken|claimed|only one|another`)

// claimsOf returns what an object may want for itself alone: its hosts, and the values that a refusal quotes.
func claimsOf(obj map[string]any, quoted map[string]bool) (claims []string) {
	walk("", obj["spec"], func(key string, value any) {
		text, _ := value.(string)
		isHost := slices.Contains([]string{"host", "hosts", "hostname", "hostnames", "fqdn"}, key)
		if text != "" && (isHost || len(text) > 3 && quoted[strings.ToLower(text)] && !strings.HasSuffix(key, "ClassName")) {
			claims = append(claims, text)
		}
	})
	return claims
}

// makeRoom returns what to prune so that m fits a ResourceQuota: the quota itself, or else one object of m's
// kind and namespace.
func makeRoom(m *member, suspects []*removal, quota string) []*removal {
	for _, fits := range []func(x *removal) bool{
		func(x *removal) bool {
			return x.id == object.ID{Kind: "ResourceQuota", Namespace: m.id.Namespace, Name: quota}
		},
		func(x *removal) bool {
			return groupKind(x.id) == groupKind(m.id) && x.id.Namespace == m.id.Namespace && !x.inTheWay
		},
	} {
		if at := slices.IndexFunc(suspects, fits); at >= 0 {
			return suspects[at : at+1]
		}
	}
	return nil
}

// hasWebhookIn reports whether err names one of a configuration's webhooks.
func hasWebhookIn(configuration map[string]any, err error) bool {
	return slices.ContainsFunc(object.Field[[]any](configuration, "webhooks"), func(webhook any) bool {
		return strings.Contains(err.Error(), fmt.Sprintf("webhook %q", object.Field[string](webhook, "name")))
	})
}

// allocations returns what no two Services can share.
func allocations(service map[string]any) []string {
	values := []any{object.Field[any](service, "spec", "clusterIP"), object.Field[any](service, "spec", "healthCheckNodePort")}
	values = append(values, object.Field[[]any](service, "spec", "clusterIPs")...)
	for _, port := range object.Field[[]any](service, "spec", "ports") {
		values = append(values, object.Field[any](port, "nodePort"))
	}
	var held []string
	for _, value := range values {
		if text := fmt.Sprint(value); value != nil && text != "" && text != "0" && text != "None" {
			held = append(held, text)
		}
	}
	return held
}
