package render

import "testing"

func TestWhatAFailedExportLeavesIsBlank(t *testing.T) {
	for contents, want := range map[string]bool{
		"---\n": true, "null\n": true, "# on purpose\n": false, "{}\n": false,
		"[]": true, "~\n": true, "null\n---\nnull\n": true, "[a]": false, "kind: AllowList\nmetadata: {name: a}\nitems: []\n": false,
		"apiVersion: v1\nkind: List\nitems: []\n": true, `{"kind":"ConfigMapList","apiVersion":"v1","items":null}`: true,
		"apiVersion: v1\nitems: []\nkind: List\nmetadata:\n  resourceVersion: \"\"\n":                                         true,
		"{\n \"apiVersion\": \"v1\",\n \"items\": [],\n \"kind\": \"List\",\n \"metadata\": {\"resourceVersion\": \"\"}\n}\n": true,
		"apiVersion: v1\nitems: [{}]\nkind: List\n":                                                                           false,
	} {
		if isBlank([]byte(contents)) != want {
			t.Errorf("%q is blank: %t", contents, !want)
		}
	}
}
