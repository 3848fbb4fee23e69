package source

import "testing"

func TestAnotherVersionOfAChartIsTheSameTarget(t *testing.T) {
	for name, want := range map[string]string{
		"web-1.2.3.tgz":                                      "web",
		"charts/k8s-web-v1.2.3-rc.1.tar.gz":                  "charts/k8s-web",
		"https://example.com/download/web-1.2/web-1.2.0.tgz": "https://example.com/download/web",
		"https://example.com/download/v1.2/web-1.2.0.tgz":    "https://example.com/download/web",
		"oci://registry.example:5000/charts/web:1.2.3":       "oci://registry.example:5000/charts/web",
		"oci://registry.example/web@sha256:0123abc":          "oci://registry.example/web",
		"charts/web": "charts/web",
	} {
		if got := withoutVersion(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
