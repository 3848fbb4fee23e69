package cluster

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// webhook is an admission server on loopback, which drops connections until up.
type webhook struct {
	up      atomic.Bool
	refusal func(object string) string // nil, or "", admits
	server  *httptest.Server
}

func startWebhook(t *testing.T, refusal func(object string) string) *webhook {
	h := &webhook{refusal: refusal}
	h.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			Request struct {
				UID    string
				Object json.RawMessage
			}
		}
		if !h.up.Load() || json.NewDecoder(r.Body).Decode(&review) != nil {
			panic(http.ErrAbortHandler)
		}
		message := ""
		if h.refusal != nil {
			message = h.refusal(string(review.Request.Object))
		}
		quoted, _ := json.Marshal(message)
		_, _ = fmt.Fprintf(w, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":%q,"allowed":%t,"status":{"message":%s},"warnings":[%[3]s]}}`,
			review.Request.UID, message == "", quoted)
	}))
	h.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	h.server.StartTLS()
	t.Cleanup(h.server.Close)
	return h
}

func webhookConfiguration(clientConfig, resources string) string {
	return yamlOf(groupAdmission+"/v1", "ValidatingWebhookConfiguration", "$NS", fmt.Sprintf(
		`webhooks: [{name: check.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {%s}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},`+
			` rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: [%s]}]}]`, clientConfig, resources))
}

func (h *webhook) configuration(resources string) string {
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.server.Certificate().Raw})
	return webhookConfiguration(fmt.Sprintf("url: %q, caBundle: %s", h.server.URL, base64.StdEncoding.EncodeToString(bundle)), resources)
}

func TestWebhookThatIsDownDoesNotBlockItsOwnRepair(t *testing.T) {
	t.Parallel()
	f, hook := newFixture(t), startWebhook(t, nil)
	configuration := hook.configuration("configmaps")
	f.apply(configMap("probe"), configMap("old"), configuration)
	f.eventually("the webhook is called", func() bool { return f.denies("UPDATE", "probe") })
	source := []string{configMap("probe"), configuration, configMap("checked"), deployment("backend", "", "")}

	f.within(100*time.Millisecond).refuse("repair that webhook's backend", source...)
	f.wantPresent("Deployment/backend", "ConfigMap/old")

	f, waitsFor := f.waits()
	finish := f.start(source...)
	waitsFor("failed calling webhook")
	hook.up.Store(true)
	_, err := finish()
	f.must(err)
	f.wantPresent("ConfigMap/checked")
	f.wantGone("ConfigMap/old")
}

func TestWebhookComesAfterItsBackendAndIsPrunedFirst(t *testing.T) {
	t.Parallel()
	f, proxy := newFixture(t).through(nil)
	f, waitsFor := f.waits()
	// No request matches the rule, so the server never calls the Service.
	finish := f.start(configMap("stays"), deployment("app", "", ""), webhookConfiguration("service: {namespace: $NS, name: hook}", "nothings"),
		yamlOf("v1", "Service", "hook", "spec: {selector: {app: backend}, ports: [{port: 443}]}"),
		deployment("backend", "", "", dependingOn("apps/namespaces/$NS/Deployment/db")), deployment("db", "", ""))
	waitsFor("Deployment $NS/db")
	f.makeReady("db")
	_, err := finish()
	f.must(err)
	f.wantOrder(proxy, http.MethodPatch, "/services/hook", "/db", "/backend", "/validatingwebhookconfigurations/$NS", "/app")

	f.apply(configMap("stays"))
	f.wantOrder(proxy, http.MethodDelete, "/validatingwebhookconfigurations/$NS", "/backend", "/services/hook")
}

func TestDroppedWebhookThatBlocksTheApplyIsNamed(t *testing.T) {
	t.Parallel()
	f, hook := newFixture(t), startWebhook(t, nil)
	f.apply(configMap("probe"), hook.configuration("configmaps"))
	f.eventually("the webhook is called", func() bool { return f.denies("UPDATE", "probe") })
	f.within(100*time.Millisecond).refuse("ValidatingWebhookConfiguration $NS is in the way", configMap("probe"), configMap("new"))
	f.with(func(o *Options) { o.PruneFirst = true }).apply(configMap("probe"), configMap("new"))
	f.wantRecorded("ConfigMap/probe", "ConfigMap/new")
}

func TestRecordWaitsForAWebhookOnSecrets(t *testing.T) {
	t.Parallel()
	f, hook := newFixture(t), startWebhook(t, nil)
	f.create(configMap("probe"), hook.configuration("configmaps, secrets"))
	f.eventually("the webhook is called", func() bool { return f.denies("UPDATE", "probe") })
	f.within(100*time.Millisecond).refuse("blocks the set's own Secret", job("j", "i"))
	f.wantGone("Job/j")

	f, waitsFor := f.waits()
	finish := f.start(job("j", "i"))
	waitsFor("record the inventory")
	hook.up.Store(true)
	_, err := finish()
	f.must(err)
	f.wantPresent("Job/j")
}
