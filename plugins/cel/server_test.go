package main

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/build/testenv"
)

// The bindings warn, since a server that denies names only the first policy.
func TestVerdictsEqualTheServers(t *testing.T) {
	judge := testcluster.NewJudge(t)
	policies := testcluster.ReadObjects(t, "testdata/policies.yaml")
	judge.Create(slices.Concat(testcluster.ReadObjects(t, "testdata/cluster.yaml"), policies)...)

	files := map[string]string{"plugins.toml": "version = 1\n[[pipelines.p.steps]]\nfiles = ['objects.yaml']\n" +
		"[[pipelines.p.steps]]\nuse = 'cel'\nread = ['policies.yaml', 'cluster.yaml']"}
	for _, name := range []string{"objects.yaml", "policies.yaml", "cluster.yaml"} {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		files[name] = string(data)
	}
	rendering, err := testenv.NewRenderer(t).Files(files)
	if err != nil {
		t.Fatal(err)
	}
	var ours []string
	for _, f := range rendering.Findings {
		// The server judges a workload's Pods only once a controller creates them.
		if f.Severity == abi.SeverityWarning && !strings.Contains(f.Message, "only creation was checked") && !strings.HasPrefix(f.Message, "its Pods: ") {
			ours = append(ours, f.Object+": "+f.Message+"\n")
		}
	}
	got := strings.Join(slices.Sorted(slices.Values(ours)), "")
	for _, p := range policies {
		if !strings.Contains(got, "(policy "+p.GetName()+",") {
			t.Errorf("no object fails %s, so it shows nothing", p.GetName())
		}
	}

	// A server takes a moment to load policies and their parameters.
	want, err := verdicts(t, judge)
	for start := time.Now(); (err != nil || want != got) && time.Since(start) < 20*time.Second; time.Sleep(200 * time.Millisecond) {
		want, err = verdicts(t, judge)
	}
	if err != nil || want != got {
		t.Errorf("%v\n%s", err, udiff.Unified("the server's", "ours", want, got))
	}
	t.Logf("%d policies, %d objects, %d findings", len(policies)/2, len(rendering.Objects), len(ours))
}

func verdicts(t *testing.T, judge *testcluster.Judge) (string, error) {
	failed := regexp.MustCompile(`^Validation failed for ValidatingAdmissionPolicy '(.*?)' with binding '(.*?)': (.*)`)
	var lines []string
	for _, o := range testcluster.ReadObjects(t, "testdata/objects.yaml") {
		_, warnings, err := judge.Try(o)
		if err != nil {
			return "", err
		}
		for _, warning := range warnings {
			if m := failed.FindStringSubmatch(warning); m != nil {
				lines = append(lines, fmt.Sprintf("%s %s: %s (policy %s, binding %s)\n", o.GetKind(), path.Join(o.GetNamespace(), o.GetName()), m[3], m[1], m[2]))
			}
		}
	}
	return strings.Join(slices.Sorted(slices.Values(lines)), ""), nil
}
