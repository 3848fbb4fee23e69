package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"
)

// A real server lets a token expire only after minutes.
func TestAListStartsOverWhenItsTokenExpires(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Has("continue"):
			http.Error(w, `{"kind": "Status", "status": "Failure", "reason": "Expired"}`, http.StatusGone)
		case query.Has("limit"):
			fmt.Fprint(w, `{"metadata": {"continue": "a"}, "items": [{"metadata": {"name": "gone"}}]}`)
		default:
			fmt.Fprint(w, `{"items": [{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]}`)
		}
	}))
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := client.ListMeta(t.Context(), Namespaces, "", ""); err != nil || len(got) != 2 || got[0].Name != "a" {
		t.Errorf("got %v, %v", got, err)
	}
}
