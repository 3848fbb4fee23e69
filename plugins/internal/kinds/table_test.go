package kinds

import (
	"maps"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

func newCatalog(t *testing.T) *Catalog {
	c, err := NewCatalog()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// The table is read from sources, so reflection is a second opinion.
func TestTheTableHasTheFieldsOfTheGoTypes(t *testing.T) {
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{clientscheme.AddToScheme, apiextensionsv1.AddToScheme, apiregistrationv1.AddToScheme} {
		if err := add(scheme); err != nil {
			t.Fatal(err)
		}
	}
	compared := map[string]bool{}
	for gvk, kind := range newCatalog(t).kinds {
		if goType, ok := scheme.AllKnownTypes()[gvk]; ok {
			compare(t, kind.form.(builtIn).table, kind.form.(builtIn).name, goType, compared)
		}
	}
	if len(compared) < 1000 {
		t.Errorf("compared only %d types", len(compared))
	}
}

func compare(t *testing.T, types *table, name string, want reflect.Type, compared map[string]bool) {
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	got := types.lookup(name)
	if compared[name+want.String()] {
		return
	}
	compared[name+want.String()] = true
	_, decodesItself := reflect.PointerTo(want).MethodByName("UnmarshalJSON")
	switch kind := want.Kind(); {
	case decodesItself && slices.Contains([]string{"any", "quantity", "intOrString", "time", "string"}, got.Is):
	case kind == reflect.Slice && got.Is == "bytes" && want.Elem().Kind() == reflect.Uint8:
	case kind == reflect.Slice && strings.HasPrefix(got.Is, "[]"), kind == reflect.Map && strings.HasPrefix(got.Is, "{}"):
		compare(t, types, got.Is[2:], want.Elem(), compared)
	case kind == reflect.Struct && got.Is == "":
		fields := jsonFields(want)
		if a, b := slices.Sorted(maps.Keys(got.Fields)), slices.Sorted(maps.Keys(fields)); !slices.Equal(a, b) {
			t.Fatalf("%s has the fields %v, want %v", name, a, b)
		}
		for field, goType := range fields {
			compare(t, types, got.Fields[field].Type, goType, compared)
		}
	case got.Is != kind.String() || !slices.Contains([]string{"string", "bool", "int32", "int64", "float64"}, got.Is):
		t.Errorf("%s is %q, and in Go %s", name, got.Is, want)
	}
}

func jsonFields(of reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range of.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
			maps.Copy(fields, jsonFields(field.Type))
		} else if name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}

func TestReleaseIsThatOfTheTypes(t *testing.T) {
	version, err := exec.Command("go", "list", "-m", "-f", "{{.Version}}", "k8s.io/api").Output()
	if !strings.HasPrefix(string(version), "v0"+strings.TrimPrefix(Release, "1")+".") {
		t.Errorf("k8s.io/api is %s (%v), which is not release %s", version, err, Release)
	}
}
