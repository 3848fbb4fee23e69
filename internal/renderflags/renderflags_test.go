package renderflags

import (
	"maps"
	"testing"
)

func TestALaterVariableReplacesOnlyItsOwnKind(t *testing.T) {
	earlier := Values{ExtStr: Variables{Values: map[string]string{"env": "ext", "zone": "a"}}, TLAStr: Variables{Values: map[string]string{"env": "tla"}}}
	got := Values{ExtCode: Variables{Files: map[string]string{"env": "env.json"}}}.Over(earlier)
	if !maps.Equal(got.ExtStr.Values, map[string]string{"zone": "a"}) || got.ExtCode.Files["env"] != "env.json" || got.TLAStr.Values["env"] != "tla" {
		t.Errorf("got %+v", got)
	}
}
