package health

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestRulesThatDifferFromKstatus(t *testing.T) {
	const (
		job        = `{"apiVersion":"batch/v1","kind":"Job","status":`
		pod        = `{"apiVersion":"v1","kind":"Pod","status":`
		apiService = `{"apiVersion":"apiregistration.k8s.io/v1","kind":"APIService","status":`
	)
	for text, want := range map[string]State{
		job + `{"startTime":"2026-01-02T03:04:05Z","active":1}}`:               Progressing,
		job + `{"conditions":[{"type":"Complete","status":"True"}]}}`:          Healthy,
		job + `{"conditions":[{"type":"Failed","status":"True"}]}}`:            Failed,
		pod + `{"phase":"Succeeded"}}`:                                         Healthy,
		pod + `{"phase":"Failed"}}`:                                            Failed,
		apiService + `{}}`:                                                     Progressing,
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
