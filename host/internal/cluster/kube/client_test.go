package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// inProcess answers with no connection, so that a test's clock can be a false one.
type inProcess http.HandlerFunc

func (p inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	p(recorder, request)
	return recorder.Result(), nil
}

func TestARetryWaitsAsLongAsTheServerAsks(t *testing.T) {
	for asked, want := range map[string]time.Duration{
		"32":                            32 * time.Second,
		"Sat, 01 Jan 2000 00:00:20 GMT": 20 * time.Second, // the false clock starts at that midnight
		"86400":                         time.Minute,
		"99999999999999999999":          time.Minute,
		"-5":                            0,
		"soon":                          0,
	} {
		synctest.Test(t, func(t *testing.T) {
			var times []time.Time
			client, err := New(&rest.Config{Host: "http://cluster.invalid", Transport: inProcess(func(w http.ResponseWriter, _ *http.Request) {
				if times = append(times, time.Now()); len(times) == 1 {
					w.Header().Set("Retry-After", asked)
					w.WriteHeader(http.StatusTooManyRequests)
				}
				_, _ = w.Write([]byte("{}"))
			})})
			if err == nil {
				_, err = client.GetMeta(t.Context(), Namespaces.Ref("", "shop"))
			}
			if err != nil {
				t.Fatal(err)
			}
			if got := times[1].Sub(times[0]).Truncate(time.Second); got != want {
				t.Errorf("Retry-After: %s waited %s, want %s", asked, got, want)
			}
		})
	}
}

func TestOnlyARefusalOfTheTenantLocksItOut(t *testing.T) {
	const refusal = `configmaps "a" is forbidden: User "tenant" cannot delete resource "configmaps" in API group "" in the namespace "shop"`
	for _, c := range []struct {
		code            int
		message, actsAs string
		lockedOut       bool
	}{
		{403, refusal, "tenant", true},
		{403, refusal, "", true},
		{403, refusal, "another", false},
		{403, `serviceaccounts "tenant" is forbidden: User "controller" cannot impersonate resource "serviceaccounts"`, "tenant", false},
		{403, `admission webhook "a.example" denied the request: ` + refusal, "tenant", false},
		{403, `configmaps "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: ` + refusal, "", false},
		{401, "Unauthorized", "", true},
		{401, "Unauthorized", "tenant", false}, // the credentials are the controller's
	} {
		client, err := New(&rest.Config{Host: "http://in-process", Impersonate: rest.ImpersonationConfig{UserName: c.actsAs}, Transport: inProcess(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.code)
			fmt.Fprintf(w, `{"status": "Failure", "message": %q}`, c.message)
		})})
		if err != nil {
			t.Fatal(err)
		}
		_, own := client.Get(t.Context(), Secrets.Ref("shop", "a"))
		if _, err = client.AsTenant().Get(t.Context(), Secrets.Ref("shop", "a")); errors.Is(err, problem.LockedOut) != c.lockedOut || errors.Is(own, problem.LockedOut) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
