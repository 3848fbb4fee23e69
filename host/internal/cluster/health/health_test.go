package health

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// deployment has passed its deadline long ago, and was last changed at a time.
func deployment(changed time.Time) string {
	return `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"generation":2,"managedFields":[{"fieldsV1":{"f:spec":{}},"time":"` + changed.UTC().Format(time.RFC3339) + `"}]},
		"spec":{"progressDeadlineSeconds":600},"status":{"observedGeneration":2,
		"conditions":[{"type":"Progressing","status":"False","reason":"ProgressDeadlineExceeded","lastUpdateTime":"2020-01-02T03:04:05Z"}]}}`
}

func TestRulesThatDifferFromKstatus(t *testing.T) {
	const (
		job        = `{"apiVersion":"batch/v1","kind":"Job","status":`
		pod        = `{"apiVersion":"v1","kind":"Pod","status":`
		widget     = `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"generation":2},"status":`
		ruled      = `{"apiVersion":"batch/v1","kind":"Job","metadata":{"generation":2,"annotations":{"bulkhead.dev/ready-when":"jsonpath={.status.state}=up"}},"status":`
		apiService = `{"apiVersion":"apiregistration.k8s.io/v1","kind":"APIService","status":`
	)
	for text, want := range map[string]State{
		job + `{"startTime":"2026-01-02T03:04:05Z","active":1}}`:                                        Progressing,
		job + `{"conditions":[{"type":"Complete","status":"True"}]}}`:                                   Healthy,
		job + `{"conditions":[{"type":"Failed","status":"True"}]}}`:                                     Failed,
		ruled + `{"state":"up","observedGeneration":2}}`:                                                Healthy,
		ruled + `{"state":"up","observedGeneration":1}}`:                                                Progressing,
		ruled + `{"conditions":[{"type":"Failed","status":"True"}]}}`:                                   Failed,
		pod + `{"phase":"Succeeded"}}`:                                                                  Healthy,
		pod + `{"phase":"Failed"}}`:                                                                     Failed,
		widget + `{"observedGeneration":"2","conditions":[{"type":"Ready","status":true,"reason":7}]}}`: Healthy,
		widget + `{"observedGeneration":"1"}}`:                                                          Progressing,
		widget + `{"observedGeneration":"7d9f8b","conditions":"none"}}`:                                 Healthy,
		widget + `"running"}`:                                                                           Healthy,
		widget + `{"conditions":[{"type":"Available","status":"False"}]}}`:                              Progressing,
		widget + `{"conditions":[{"type":"Ready","status":"True","observedGeneration":1}]}}`:            Progressing,
		widget + `{"conditions":[{"type":"Accepted","status":"True","observedGeneration":1}]}}`:         Progressing,
		widget + `{"conditions":[{"type":"Ready","status":"True","observedGeneration":2},{"type":"Created","status":"True","observedGeneration":1}]}}`: Healthy,
		widget + `{"conditions":[{"type":"Stalled","status":"True","observedGeneration":1}]}}`:                                                         Progressing,
		widget + `{"conditions":[{"type":"Stalled","status":"True","observedGeneration":2}]}}`:                                                         Failed,
		deployment(time.Now()):                 Progressing,
		deployment(time.Now().Add(-time.Hour)): Failed,
		apiService + `{}}`:                     Progressing,
		apiService + `{"conditions":[{"type":"Available","status":"True"}]}}`:  Healthy,
		apiService + `{"conditions":[{"type":"Available","status":"False"}]}}`: Progressing,
	} {
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON([]byte(text)); err != nil {
			t.Fatal(err)
		}
		if got := Of(&object); got.State != want || (got.Reason == "") != (want == Healthy) {
			t.Errorf("%s: got %+v, want %s", text, got, want)
		}
	}
}
