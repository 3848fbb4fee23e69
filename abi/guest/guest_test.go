package guest

import (
	"errors"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/abi"
)

func TestServe(t *testing.T) {
	const start = `{"apiVersion":"config.kubernetes.io/v1","kind":"ResourceList",`
	const item = `{"big":5746521940354690803,"kind":"A","metadata":{"name":"<a>"}}`
	type settings struct{ Team string }
	label := func(list *abi.ResourceList) error {
		var config settings
		err := list.Config(&config)
		for _, item := range list.Items {
			item.Set(config.Team, "metadata", "labels", "team")
		}
		return err
	}
	for name, c := range map[string]struct {
		input  string
		run    func(*abi.ResourceList) error
		want   string
		status int
	}{
		"config from a spec": {`"items":[` + item + `],"functionConfig":{"spec":{"team":"x"}}}`, label,
			`"items":[{"big":5746521940354690803,"kind":"A","metadata":{"labels":{"team":"x"},"name":"<a>"}}]}`, 0},
		"config from a ConfigMap": {`"items":[{}],"functionConfig":{"kind":"ConfigMap","data":{"team":"y"}}}`, label,
			`"items":[{"metadata":{"labels":{"team":"y"}}}]}`, 0},
		"an unknown key": {`"functionConfig":{"spec":{"teem":"x"}}}`, label,
			`"items":[],"results":[{"message":"config: unknown key \"teem\"\nhint: the keys are Team","severity":"error"}]}`, 1},
		"a warning": {`"items":[` + item + `]}`, func(list *abi.ResourceList) error {
			list.Warnf(list.Items[0], "big", "over %d", 9)
			list.Items = nil
			return nil
		}, `"items":[],"results":[{"message":"over 9","severity":"warning","resourceRef":{"apiVersion":"","kind":"A","name":"<a>"},"field":{"path":"big"}}]}`, 0},
	} {
		var stdout, stderr strings.Builder
		status := serve(strings.NewReader(start+c.input), &stdout, &stderr, decoded(c.run))
		if want := start + c.want + "\n"; status != c.status || stdout.String() != want {
			t.Errorf("%s: status %d, %s\ngot  %swant %s", name, status, &stderr, &stdout, want)
		}
	}
}

func TestBadInputGivesNoList(t *testing.T) {
	var stdout, stderr strings.Builder
	if status := serve(strings.NewReader("kind: x"), &stdout, &stderr, decoded(nil)); status != 1 || stdout.Len() > 0 || stderr.Len() == 0 {
		t.Errorf("status %d, stdout %q, stderr %q", status, &stdout, &stderr)
	}
}

func TestARequestOutsideTheSandboxIsRefused(t *testing.T) {
	_, err := Request([]byte(`{"op":"yaml"}`))
	if refusal, ok := errors.AsType[*abi.Refusal](err); !ok || refusal.Code != abi.CodeUnsupported {
		t.Errorf("got %v", err)
	}
}
