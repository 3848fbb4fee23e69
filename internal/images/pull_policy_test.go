package images

import "testing"

func TestAlwaysPulled(t *testing.T) {
	const digest = "@sha256:0000000000000000000000000000000000000000000000000000000000000000"
	for spec, want := range map[string]bool{
		`{"containers": [{"image": "web:1"}]}`:                                                          false,
		`{"containers": [{"image": "web"}]}`:                                                            true,
		`{"containers": [{"image": "registry:5000/web"}]}`:                                              true,
		`{"containers": [{"image": "web` + digest + `"}]}`:                                              false,
		`{"containers": [{"image": "web:latest` + digest + `"}]}`:                                       true,
		`{"containers": [{"image": "web:latest", "imagePullPolicy": "IfNotPresent"}]}`:                  false,
		`{"template": {"spec": {"initContainers": [{"image": "web:1", "imagePullPolicy": "Always"}]}}}`: true,
		`{"volumes": [{"image": {"reference": "data:1", "pullPolicy": "Always"}}]}`:                     true,
		`{"image": "operand:1", "imagePullPolicy": "Always"}`:                                           true,
		`{"image": "operand"}`: false, // its operator may add a tag
	} {
		got := AlwaysPulled([]byte(`{"kind": "Thing", "metadata": {"name": "a"}, "spec": ` + spec + `}`))
		if (len(got) == 1) != want || want && got[0].Object != "Thing a" {
			t.Errorf("%s: got %v", spec, got)
		}
	}
}
