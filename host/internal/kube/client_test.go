package kube

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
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
