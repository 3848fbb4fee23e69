package cluster

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

const parentName = "Secret/bulkhead-set-app"

func TestDamagedOrNewerParentIsRefused(t *testing.T) {
	t.Parallel()
	data := func(key, value string) string {
		return fmt.Sprintf(`{"data":{%q:%q}}`, key, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	elsewhere := newFixture(t)
	elsewhere.apply(configMap("a"))
	for patch, want := range map[string]string{
		data("seed", "x"):                   "upgrade bulkhead",
		data("format", "3"):                 "upgrade bulkhead",
		data("format", "one"):               "is damaged",
		data("inventory", "not compressed"): "is damaged",
		`{"data":{"inventory":null}}`:       "is damaged",
		`{"metadata":{"labels":null}}`:      "is damaged",
		`{"metadata":{"annotations":{"applyset.kubernetes.io/tooling":"kubectl/v1.34"}}}`:                                     `"kubectl/v1.34" manages`,
		fmt.Sprintf(`{"data":{"inventory":%q}}`, object.Field[string](elsewhere.get(parentName).Object, "data", "inventory")): "is that of set",
	} {
		f := newFixture(t)
		f.apply(configMap("a"), configMap("b"))
		f.patch(parentName, patch)
		f, proxy := f.allowing(10).through(nil)
		f.refuse(want, configMap("a"))
		_, err := Delete(f.ctx, f.client, f.set, DeleteOptions{})
		f.wantError(err, want)
		f.wantNoWrites(proxy)
	}
}

func TestSomeoneElsesSecretIsNotTakenForTheParent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(secretOf("bulkhead-set-app", "k: v"))
	same := f.untouched(parentName)
	f.refuse("not the parent of a set", configMap("a"))
	same()
}

func TestParentLostDuringARunStopsThePrune(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("old"))
	racing, _ := f.through(before(http.MethodPatch, "/configmaps/new", func() { f.remove(parentName) }))
	racing.refuse("changed or deleted the parent", configMap("new"))
	f.wantPresent("ConfigMap/old")
}

// longNames returns ConfigMaps whose names have some random bytes.
func longNames(n, randomBytes int) []string {
	documents := make([]string, n)
	for i := range documents {
		name := "c"
		for part := 0; len(name) <= 2*randomBytes; part++ {
			name += fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i, part)))
		}
		documents[i] = configMap(name[:1+2*randomBytes])
	}
	return documents
}

func TestSetTooLargeForItsParentIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	f, proxy := newFixture(t).with(func(o *Options) { o.NoValidate = true }).through(nil)
	f.refuse("split it into several sets", longNames(10_000, 120)...)
	f.wantNoWrites(proxy)
}

func TestTenThousandLongNamesFitInOneParent(t *testing.T) {
	t.Parallel()
	f := newFixture(t).with(func(o *Options) { o.NoValidate = true })
	documents := make([]string, 10_000)
	for i := range documents {
		documents[i] = configMap(fmt.Sprintf("%s-%x", strings.Repeat("long-name-", 18), sha256.Sum256(fmt.Append(nil, i))))
	}
	f.apply(documents...)
	if n := len(f.recorded()); n != len(documents) {
		t.Errorf("%d objects are recorded", n)
	}
	f.wantIdle(documents...)
}

func TestUnchangedSetCostsRequestsByKindAndStillRepairsDrift(t *testing.T) {
	t.Parallel()
	f := newFixture(t).with(func(o *Options) { o.NoValidate = true })
	source := list(configMaps(1500), namespace("$NS-b"), configMap("far", inB))
	f.apply(source...)

	f, proxy := f.with(func(o *Options) { o.NoValidate = false }).through(nil)
	f.apply(source...)
	// The Lease, the parent, one API version and two kinds.
	if requests := proxy.Requests(); len(requests) != 5 {
		t.Errorf("got %+v", requests)
	}
	f.wantNoWrites(proxy)

	f.patch("ConfigMap/c700", `{"data":{"k":"edited"}}`)
	f.apply(source...)
	f.wantField("ConfigMap/c700", "v", "data", "k")
	if writes := filter(proxy.Requests(), testcluster.Request.IsMemberWrite); len(writes) != 1 {
		t.Errorf("got %+v", writes)
	}
}
