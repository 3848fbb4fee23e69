package cluster

import (
	"strings"
	"testing"
)

func TestRenamedIngressGetsPastAWebhookWithPruneFirst(t *testing.T) {
	t.Parallel()
	ingress := func(name, host string) string {
		return yamlOf("networking.k8s.io/v1", "Ingress", name, "spec: {rules: [{host: "+host+"}]}")
	}
	for _, message := range []string{`host and path are already defined in ingress $NS/old`, `"shop.example.com" is in use`, `hosts must be unique`, `the label team is missing`} {
		f := newFixture(t)
		f.apply(ingress("old", "shop.example.com"), ingress("other", "other.example.com"), configMap("a"))
		hook := startWebhook(t, func(object string) string {
			if strings.Contains(object, `"name":"new"`) && f.live("Ingress/old") != nil {
				return f.expand(message)
			}
			return ""
		})
		hook.up.Store(true)
		f.create(hook.configuration("ingresses"))
		source := []string{ingress("new", "shop.example.com"), configMap("a")}
		f.eventually("the webhook is called", func() bool {
			_, err := Plan(f.ctx, f.client, f.set, f.objects(source...), f.opts)
			return err != nil
		})

		first, proxy := f.with(func(o *Options) { o.PruneFirst = true }).through(nil)
		if strings.Contains(message, "label") { // the old one is not the cause
			first.refuse(message, source...)
			f.wantPresent("Ingress/old")
			continue
		}
		f.refuse("Ingress $NS/old is in the way", source...)
		first.apply(source...)
		var order []string
		for _, r := range proxy.Requests() {
			if r.IsMemberWrite() {
				order = append(order, r.Path[strings.LastIndex(r.Path, "/")+1:])
			}
		}
		f.wantText(strings.Join(order, " "), "old new other")
	}
}
