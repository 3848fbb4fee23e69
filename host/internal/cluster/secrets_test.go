package cluster

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
)

// everythingSaid plans, applies and asks for status, and returns all the text.
func (f fixture) everythingSaid(documents ...string) string {
	var said strings.Builder
	f.opts.Diff = true
	f.opts.Events = func(e Event) { fmt.Fprintf(&said, "%+v %+v\n", e, e.Change) }
	plan, planErr := Plan(f.ctx, f.client, f.set, f.objects(documents...), f.opts)
	report, err := f.try(documents...)
	status, statusErr := Status(f.ctx, f.client, f.set)
	return fmt.Sprintf("%s %+v %v %+v %v %+v %v", &said, plan, planErr, report, err, status, statusErr)
}

func (f fixture) wantHidden(said string, values ...string) {
	f.t.Helper()
	for _, value := range values {
		if strings.Contains(said, value) || strings.Contains(said, base64.StdEncoding.EncodeToString([]byte(value))) {
			f.t.Errorf("%q shows in:\n%s", value, said)
		}
	}
}

func TestSecretOfTheWrongTypeIsRefusedWithoutItsValues(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	said := f.everythingSaid(secretOf("s", "password: canary-value, pin: 907311"))
	f.wantText(said, "stringData.pin is not a string")
	f.wantHidden(said, "canary-value", "907311")
}

func TestDiffShowsWhichKeysChangedAndNoValue(t *testing.T) {
	t.Parallel()
	f := newFixture(t).adopting()
	f.kubectl(secretOf("s", "same: canary-same, changed: canary-old, removed: canary-gone, tiny: ab"), "apply", "-f", "-")
	f.apply(secretOf("dropped", "k: canary-dropped"))
	said := f.everythingSaid(secretOf("s", "same: canary-same, changed: canary-new, added: canary-added, tiny: cd"))
	f.wantText(said, "-  changed: '*** (before)'", "+  changed: '*** (after)'", "+  added: '***'", "   same: '***'", "+  tiny: '*** (after)'", "-  k: '***'")
	f.wantHidden(said, "canary-same", "canary-old", "canary-new", "canary-gone", "canary-added", "canary-dropped", "YWI=", "Y2Q=")
}

func TestSecretValueIsMaskedInOtherKinds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	source := func(password string) []string {
		long := strings.Repeat("word ", 13) // so that YAML would fold the value
		return []string{secretOf("s", "k: "+password), deployment("web", "", fmt.Sprintf(`env: [{name: DSN, value: "%s%s@db"}]`, long, password))}
	}
	f.apply(source("canary old value")...)
	said := f.everythingSaid(source("canary new value")...)
	f.wantText(said, "***@db", "(after)")
	f.wantHidden(said, "canary")
	f.wantHidden(f.everythingSaid(secretOf("s", `pin: "907311"`), deployment("web", "minReadySeconds: 907311, progressDeadlineSeconds: 999999", "")), "907311")
}

func TestSecretValueIsMaskedInTheServersErrorsAndWarnings(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	hook := startWebhook(t, func(object string) string { return "I refuse " + object })
	hook.up.Store(true)
	f.create(configMap("probe"), hook.configuration("configmaps"))
	f.eventually("the webhook is called", func() bool { return f.denies("UPDATE", "probe") })

	said := f.everythingSaid(secretOf("s", "k: canary/value"), configMapOf("c", "plain: canary/value, encoded: Y2FuYXJ5L3ZhbHVl"),
		deployment("web", "", "", "labels: {leak: canary/value}"))
	f.wantText(said, "I refuse", `Invalid value: "***"`, "Warning:I refuse")
	f.wantHidden(said, "canary/value")
}

func TestValueOfASecretThatWeOnlySeededIsMasked(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	seeded := yamlOf("v1", "Secret", "s", "stringData: {k: placeholder}", annotated(keyMutation, "ignore"))
	f.apply(seeded, configMap("c"))
	f.patch("Secret/s", `{"stringData":{"k":"canary-rotated"}}`)
	f.patch("ConfigMap/c", `{"data":{"k":"canary-rotated"}}`)
	said := f.everythingSaid(seeded, configMap("c"))
	f.wantText(said, "-  k: '***'")
	f.wantHidden(said, "canary-rotated")
}

// decrypting returns the fixture as if its render had decrypted some values.
func (f fixture) decrypting(values ...string) fixture {
	f.opts.Provenance.Secrets, f.opts.Provenance.Decrypted = new(secret.Masker), true
	f.opts.Provenance.Secrets.LearnValues(values...)
	return f
}

func (f fixture) wantMasked(report *Report, shown ...string) {
	f.t.Helper()
	printed := fmt.Sprint(report)
	if f.wantText(printed, shown...); strings.Contains(printed, "canary") {
		f.t.Errorf("a secret is in:\n%s", printed)
	}
}

func TestAValueStaysMaskedOnceTheSourceHasLostIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	source := func(password, level string) []string {
		return []string{
			configMapOf("a", `url: "db://`+password+`@host", level: `+level+`, file: "size: large\npassword: `+password+`\n"`),
			deployment("web", "", "args: [--quiet, --token="+password+"], env: [{name: LEVEL, value: "+level+"}, {name: TOKEN, value: "+password+"}]"),
		}
	}
	f.decrypting("canary-1").apply(source("canary-1", "debug")...)
	f.wantMasked(f.decrypting("canary-2").diff(source("canary-2", "error")...), "-  level: debug", "value: debug", "size: large", "--quiet")
	f.wantMasked(f.diff(source("public", "debug")...), "+  url: db://public@host")
	f.wantMasked(f.diff(configMap("b"), source("public", "debug")[1]), "-  level: debug")
	f.wantMasked(f.named("other").adopting().diff(source("public", "debug")[0]), "+  url: db://public@host")

	// A run that fails, or does not prune, forgets none.
	failing, _ := f.through(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if r.IsMemberWrite() {
			http.Error(w, "no", http.StatusBadRequest)
		} else {
			forward(w)
		}
	})
	failing.refuse("400", source("public", "debug")[0])
	f.wantMasked(f.diff(source("public", "debug")[0]))

	// The first format does not say where they are.
	f.asFormat1()
	f.wantMasked(f.decrypting().diff(source("public", "debug")[0]), "size: large", "imagePullPolicy: Always")
}
